{{- $database := dict "database" (dict "connection" (include "toolkit.database" .)) }}
{{- $conf := merge (deepCopy .Values.conf) $database }}
apiVersion: v1
kind: Secret
metadata:
  name: nova-etc
type: Opaque
data:
  nova.conf: {{ include "toolkit.ini" $conf | b64enc }}
