{{- $job := dict "root" . "component" "db-sync" "image" .Values.images.tags.placement }}
{{- $_ := set $job "command" "placement-manage db sync" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: placement-db-sync
  labels:
    {{- include "toolkit.labels" (list . "db-sync") | nindent 4 }}
  annotations:
    kubernetes.io/description: Brings the database schema up to date
spec:
  {{- include "toolkit.jobSpec" $job | nindent 2 }}
