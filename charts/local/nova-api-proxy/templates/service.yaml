apiVersion: v1
kind: Service
metadata:
  name: nova-api-proxy
  labels:
    {{- include "toolkit.labels" (list . "proxy") | nindent 4 }}
spec:
  selector:
    {{- include "toolkit.selector" (list . "proxy") | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.port }}
      targetPort: api
