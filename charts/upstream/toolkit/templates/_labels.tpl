{{/* Each template here takes (list $ COMPONENT). */}}

{{- define "toolkit.selector" -}}
application: {{ (first .).Chart.Name }}
component: {{ last . }}
{{- end }}

{{/* No version goes on a pod: a Job's pod template cannot change in an upgrade. */}}
{{- define "toolkit.podLabels" -}}
{{ include "toolkit.selector" . }}
app.kubernetes.io/instance: {{ (first .).Release.Name }}
{{- end }}

{{- define "toolkit.labels" -}}
{{- $chart := (first .).Chart -}}
{{ include "toolkit.selector" . }}
app.kubernetes.io/version: {{ $chart.AppVersion | quote }}
helm.sh/chart: {{ printf "%s-%s" $chart.Name $chart.Version | replace "+" "_" }}
{{- end }}
