{{- $database := dict "database" (dict "connection" (include "toolkit.database" .)) }}
{{- $conf := merge (deepCopy .Values.conf) $database }}
apiVersion: v1
kind: Secret
metadata:
  name: neutron-etc
type: Opaque
data:
  neutron.conf: {{ include "toolkit.ini" $conf | b64enc }}
