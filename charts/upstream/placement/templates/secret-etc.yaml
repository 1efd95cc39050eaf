{{- $database := dict "database" (dict "connection" (include "toolkit.database" .)) }}
{{- $conf := merge (deepCopy .Values.conf) $database }}
apiVersion: v1
kind: Secret
metadata:
  name: placement-etc
type: Opaque
data:
  placement.conf: {{ include "toolkit.ini" $conf | b64enc }}
