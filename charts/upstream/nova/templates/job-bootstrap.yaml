{{- $job := dict "root" . "component" "bootstrap" "image" .Values.images.tags.nova }}
{{- $_ := set $job "command" "openstack flavor create m1.tiny" }}
{{- $_ := set $job "needs" .Values.dependencies.bootstrap }}
apiVersion: batch/v1
kind: Job
metadata:
  name: nova-bootstrap
  labels:
    {{- include "toolkit.labels" (list . "bootstrap") | nindent 4 }}
  annotations:
    kubernetes.io/description: Creates the default flavor
spec:
  {{- include "toolkit.jobSpec" $job | nindent 2 }}
