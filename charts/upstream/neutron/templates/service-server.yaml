apiVersion: v1
kind: Service
metadata:
  name: neutron-server
  labels:
    {{- include "toolkit.labels" (list . "server") | nindent 4 }}
spec:
  selector:
    {{- include "toolkit.selector" (list . "server") | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.port }}
      targetPort: api
