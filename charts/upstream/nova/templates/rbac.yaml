{{ include "toolkit.rbac" . }}
