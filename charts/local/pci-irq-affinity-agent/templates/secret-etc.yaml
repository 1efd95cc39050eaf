apiVersion: v1
kind: Secret
metadata:
  name: pci-irq-affinity-agent-etc
type: Opaque
data:
  config.ini: {{ include "toolkit.ini" .Values.conf | b64enc }}
