apiVersion: apps/v1
kind: Deployment
metadata:
  name: placement-api
  labels:
    {{- include "toolkit.labels" (list . "api") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas.api }}
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "api") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "api") | nindent 8 }}
      annotations:
        {{- include "toolkit.checksum" . | nindent 8 }}
    spec:
      serviceAccountName: placement
      nodeSelector:
        {{- toYaml .Values.nodeSelector.control | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.api) | nindent 8 }}
      containers:
        - name: placement-api
          image: {{ .Values.images.tags.placement }}
          command: [placement-api]
          ports:
            - name: api
              containerPort: {{ .Values.port }}
          readinessProbe:
            tcpSocket:
              port: api
          volumeMounts:
            - name: etc
              mountPath: /etc/placement
              readOnly: true
      volumes:
        - name: etc
          secret:
            secretName: placement-etc
