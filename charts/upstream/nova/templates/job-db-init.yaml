{{- $job := dict "root" . "component" "db-init" "image" .Values.images.tags.nova }}
{{- $_ := set $job "command" "nova-manage api_db sync" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: nova-db-init
  labels:
    {{- include "toolkit.labels" (list . "db-init") | nindent 4 }}
  annotations:
    kubernetes.io/description: Creates the API database
    {{- if .Values.helm3_hook }}
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "-5"
    {{- end }}
spec:
  {{- include "toolkit.jobSpec" $job | nindent 2 }}
