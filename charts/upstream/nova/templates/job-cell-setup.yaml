{{- $job := dict "root" . "component" "cell-setup" "image" .Values.images.tags.nova }}
{{- $_ := set $job "command" "nova-manage cell_v2 discover_hosts" }}
{{- $_ := set $job "needs" .Values.dependencies.cell_setup }}
apiVersion: batch/v1
kind: Job
metadata:
  name: nova-cell-setup
  labels:
    {{- include "toolkit.labels" (list . "cell-setup") | nindent 4 }}
  annotations:
    kubernetes.io/description: Maps the compute hosts to a cell
spec:
  {{- include "toolkit.jobSpec" $job | nindent 2 }}
