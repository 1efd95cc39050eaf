apiVersion: v1
kind: Service
metadata:
  name: placement-api
  labels:
    {{- include "toolkit.labels" (list . "api") | nindent 4 }}
spec:
  selector:
    {{- include "toolkit.selector" (list . "api") | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.port }}
      targetPort: api
