apiVersion: v1
kind: Secret
metadata:
  name: nova-api-proxy-etc
type: Opaque
data:
  api-proxy.conf: {{ include "toolkit.ini" .Values.conf | b64enc }}
