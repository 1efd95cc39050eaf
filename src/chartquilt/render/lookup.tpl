{{/* Stands in for lookup. It takes a list: apiVersion, kind, namespace and name. */}}
{{- define "chartquilt.lookup" -}}
{{- $api := index . 0 }}{{ $kind := index . 1 }}{{ $namespace := index . 2 }}{{ $name := index . 3 -}}
{{- $found := list -}}
{{- range include "chartquilt.objects" . | fromJsonArray -}}
{{- $group := regexReplaceAll "/?[^/]*$" (.apiVersion | default $api) "" -}}
{{- $home := .metadata.namespace | default $namespace -}}
{{- if and (eq .kind $kind) (eq $group (regexReplaceAll "/?[^/]*$" $api "")) -}}
{{- if and (or (not $namespace) (eq $home $namespace)) (or (not $name) (eq .metadata.name $name)) -}}
{{- if and $home (hasKey .metadata "namespace") }}{{ $_ := set .metadata "namespace" $home }}{{ end -}}
{{- $found = append $found (set . "apiVersion" $api) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- if not $found }}{}
{{- else if $name }}{{ first $found | toJson }}
{{- else }}{{ dict "apiVersion" $api "kind" (print $kind "List") "items" $found | toJson }}
{{- end -}}
{{- end -}}
