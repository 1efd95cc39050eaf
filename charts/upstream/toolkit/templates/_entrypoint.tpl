{{/*
An init container that ends once the pod's dependencies hold. Takes (list $ NEEDS), where NEEDS
may have jobs (names), services (names) and pods (label sets).
*/}}
{{- define "toolkit.entrypoint" -}}
{{- $root := first . }}
{{- $needs := last . }}
{{- $services := list }}
{{- range $needs.services }}
{{- $services = append $services (printf "%s:%s" $root.Release.Namespace .) }}
{{- end -}}
- name: init
  image: {{ $root.Values.images.tags.dep_check }}
  command: [kubernetes-entrypoint]
  env:
    - name: NAMESPACE
      valueFrom:
        fieldRef:
          fieldPath: metadata.namespace
    - name: DEPENDENCY_JOBS
      value: {{ join "," $needs.jobs | quote }}
    - name: DEPENDENCY_SERVICE
      value: {{ join "," $services | quote }}
    {{- with $needs.pods }}
    - name: DEPENDENCY_POD_JSON
      value: {{ toJson . | quote }}
    {{- end }}
    - name: COMMAND
      value: echo done
{{- end }}

{{/* The account under which kubernetes-entrypoint looks for those dependencies. Takes $. */}}
{{- define "toolkit.rbac" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Chart.Name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Chart.Name }}
rules:
  - apiGroups: ["", batch]
    resources: [endpoints, jobs, pods, services]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Chart.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Chart.Name }}
subjects:
  - kind: ServiceAccount
    name: {{ .Chart.Name }}
    namespace: {{ .Release.Namespace }}
{{- end }}
