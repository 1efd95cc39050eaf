apiVersion: apps/v1
kind: Deployment
metadata:
  name: nova-conductor
  labels:
    {{- include "toolkit.labels" (list . "conductor") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas.conductor }}
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "conductor") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "conductor") | nindent 8 }}
      annotations:
        {{- include "toolkit.checksum" . | nindent 8 }}
    spec:
      serviceAccountName: nova
      nodeSelector:
        {{- toYaml .Values.nodeSelector.control | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.conductor) | nindent 8 }}
      containers:
        - name: nova-conductor
          image: {{ .Values.images.tags.nova }}
          command: [nova-conductor]
          volumeMounts:
            - name: etc
              mountPath: /etc/nova
              readOnly: true
      volumes:
        - name: etc
          secret:
            secretName: nova-etc
