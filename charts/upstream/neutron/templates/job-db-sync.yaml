{{- $job := dict "root" . "component" "db-sync" "image" .Values.images.tags.neutron }}
{{- $_ := set $job "command" "neutron-db-manage upgrade heads" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: neutron-db-sync
  labels:
    {{- include "toolkit.labels" (list . "db-sync") | nindent 4 }}
  annotations:
    kubernetes.io/description: Brings the database schema up to date
spec:
  {{- include "toolkit.jobSpec" $job | nindent 2 }}
