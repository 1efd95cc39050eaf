{{/* Stand-ins for Helm's varying functions. Each takes a list: the name, then the arguments. */}}

{{- define "chartquilt.random" -}}
{{- $size := int (index . 1) -}}
{{- $units := dict "randAlphaNum" "x0" "randAlpha" "x" "randAscii" "xZ" "randNumeric" "1" "randBytes" "b" -}}
{{- $text := get $units (first .) | repeat $size | trunc $size -}}
{{- ternary (b64enc $text) $text (eq (first .) "randBytes") -}}
{{- end -}}

{{- define "chartquilt.number" }}{{ div (add (index . 1) (index . 2) -1) 2 }}{{ end -}}

{{- define "chartquilt.ago" }}0s{{ end -}}

{{- define "chartquilt.derived" -}}
{{- if eq (first .) "htpasswd" }}{{ index . 1 }}:{{ end -}}
{{- first . }}-{{ toJson . | sha256sum -}}
{{- end -}}

{{- define "chartquilt.certificate" -}}
{{- $digest := toJson . | sha256sum -}}
{{- $pem := "-----BEGIN %s-----\n%s\n-----END %s-----\n" -}}
{{- $cert := printf $pem "CERTIFICATE" $digest "CERTIFICATE" -}}
{{- $key := printf $pem "RSA PRIVATE KEY" $digest "RSA PRIVATE KEY" -}}
{{- dict "Cert" $cert "Key" $key | toJson -}}
{{- end -}}

{{- define "chartquilt.custom" -}}
{{- dict "Cert" (index . 1 | b64dec) "Key" (index . 2 | b64dec) | toJson -}}
{{- end -}}

{{- define "chartquilt.values" -}}
{{- $sorted := list -}}
{{- range index . 1 }}{{ $sorted = append $sorted . }}{{ end -}}
{{- toJson $sorted -}}
{{- end -}}

{{/* Text that reaches tpl from values or files exists only while Helm runs. */}}
{{- define "chartquilt.tpl" -}}
{{- $text := index . 1 -}}
{{- $before := `(\{\{(?:[^}]*[^\w.$"}])?)` -}}
{{- $random := `${1}include "chartquilt.${2}"` -}}
{{- range until 4 -}}
{{- $text = regexReplaceAll (print $before `(rand(?:AlphaNum|Alpha|Ascii|Numeric|Bytes))\b`) $text $random -}}
{{- $text = regexReplaceAll (print $before `uuidv4\b`) $text `${1}(print "00000000-0000-4000-8000-000000000000")` -}}
{{- $text = regexReplaceAll (print $before `now\b`) $text `${1}(toDate "2006-01-02" "2000-01-01")` -}}
{{- end -}}
{{- tpl $text (index . 2) -}}
{{- end -}}
{{- define "chartquilt.randAlphaNum" }}{{ list "randAlphaNum" . | include "chartquilt.random" }}{{ end -}}
{{- define "chartquilt.randAlpha" }}{{ list "randAlpha" . | include "chartquilt.random" }}{{ end -}}
{{- define "chartquilt.randAscii" }}{{ list "randAscii" . | include "chartquilt.random" }}{{ end -}}
{{- define "chartquilt.randNumeric" }}{{ list "randNumeric" . | include "chartquilt.random" }}{{ end -}}
{{- define "chartquilt.randBytes" }}{{ list "randBytes" . | include "chartquilt.random" }}{{ end -}}
