{{- $job := dict "root" . "component" "db-sync" "image" .Values.images.tags.nova }}
{{- $_ := set $job "command" "nova-manage db sync" }}
{{- $_ := set $job "needs" .Values.dependencies.db_sync }}
apiVersion: batch/v1
kind: Job
metadata:
  name: nova-db-sync
  labels:
    {{- include "toolkit.labels" (list . "db-sync") | nindent 4 }}
  annotations:
    kubernetes.io/description: Brings the database schema up to date
    {{- if .Values.helm3_hook }}
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "-4"
    {{- end }}
spec:
  {{- include "toolkit.jobSpec" $job | nindent 2 }}
