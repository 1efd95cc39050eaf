{{/* A map of sections as an INI file. */}}
{{- define "toolkit.ini" -}}
{{- range $section, $options := . -}}
[{{ $section }}]
{{- range $key, $value := $options }}
{{ $key }} = {{ $value }}
{{- end }}
{{ end -}}
{{- end }}

{{/* A pod annotation that changes with the chart's Secret, so that its pods restart. Takes $. */}}
{{- define "toolkit.checksum" -}}
checksum/etc: {{ include (print .Template.BasePath "/secret-etc.yaml") . | sha256sum | quote }}
{{- end }}

{{/* The URL of the chart's database. Takes $. */}}
{{- define "toolkit.database" -}}
{{- $db := .Values.database -}}
mysql+pymysql://{{ $db.user }}:{{ $db.password }}@{{ $db.host }}/{{ .Chart.Name }}
{{- end }}
