apiVersion: apps/v1
kind: Deployment
metadata:
  name: neutron-server
  labels:
    {{- include "toolkit.labels" (list . "server") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas.server }}
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "server") | nindent 8 }}
      annotations:
        {{- include "toolkit.checksum" . | nindent 8 }}
    spec:
      serviceAccountName: neutron
      nodeSelector:
        {{- toYaml .Values.nodeSelector.control | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.server) | nindent 8 }}
      containers:
        - name: neutron-server
          image: {{ .Values.images.tags.neutron }}
          command: [neutron-server]
          ports:
            - name: api
              containerPort: {{ .Values.port }}
          readinessProbe:
            tcpSocket:
              port: api
          volumeMounts:
            - name: etc
              mountPath: /etc/neutron
              readOnly: true
      volumes:
        - name: etc
          secret:
            secretName: neutron-etc
