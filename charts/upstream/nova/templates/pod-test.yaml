apiVersion: v1
kind: Pod
metadata:
  name: nova-test
  labels:
    {{- include "toolkit.podLabels" (list . "api") | nindent 4 }}
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  containers:
    - name: test
      image: {{ .Values.images.tags.nova }}
      command: [openstack, compute, service, list]
