{{/* The spec of a Job that runs one command. Takes root, component, needs, image and command. */}}
{{- define "toolkit.jobSpec" -}}
backoffLimit: 6
template:
  metadata:
    labels:
      {{- include "toolkit.podLabels" (list .root .component) | nindent 6 }}
  spec:
    serviceAccountName: {{ .root.Chart.Name }}
    restartPolicy: OnFailure
    {{- if .needs }}
    initContainers:
      {{- include "toolkit.entrypoint" (list .root .needs) | nindent 6 }}
    {{- end }}
    containers:
      - name: {{ .component }}
        image: {{ .image }}
        command: {{ splitList " " .command | toJson }}
        volumeMounts:
          - name: etc
            mountPath: /etc/{{ .root.Chart.Name }}
            readOnly: true
    volumes:
      - name: etc
        secret:
          secretName: {{ .root.Chart.Name }}-etc
{{- end }}
