apiVersion: apps/v1
kind: Deployment
metadata:
  name: nova-api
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
      serviceAccountName: nova
      nodeSelector:
        {{- toYaml .Values.nodeSelector.control | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.api) | nindent 8 }}
      containers:
        - name: nova-api
          image: {{ .Values.images.tags.nova }}
          command: [nova-api]
          ports:
            - name: api
              containerPort: {{ .Values.port }}
          readinessProbe:
            tcpSocket:
              port: api
          resources:
            {{- toYaml .Values.resources.api | nindent 12 }}
          volumeMounts:
            - name: etc
              mountPath: /etc/nova
              readOnly: true
            {{- if .Values.tls.enabled }}
            - name: tls
              mountPath: /etc/ssl/nova
              readOnly: true
            {{- end }}
      volumes:
        - name: etc
          secret:
            secretName: nova-etc
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: nova-tls
        {{- end }}
