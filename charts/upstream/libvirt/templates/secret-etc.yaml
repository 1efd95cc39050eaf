{{- $lines := list }}
{{- range $key, $value := .Values.conf }}
{{- $lines = append $lines (printf "%s = %s\n" $key (toJson $value)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: libvirt-etc
type: Opaque
data:
  libvirtd.conf: {{ join "" $lines | b64enc }}
