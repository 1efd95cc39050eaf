{{- if .Values.tls.enabled }}
apiVersion: v1
kind: Secret
metadata:
  name: nova-tls
type: kubernetes.io/tls
data:
  tls.crt: {{ .Values.tls.certificate | b64enc | quote }}
  tls.key: {{ .Values.tls.key | b64enc | quote }}
{{- end }}
