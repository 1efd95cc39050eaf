apiVersion: apps/v1
kind: Deployment
metadata:
  name: nova-api-proxy
  labels:
    {{- include "toolkit.labels" (list . "proxy") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas.proxy }}
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "proxy") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "proxy") | nindent 8 }}
    spec:
      serviceAccountName: nova-api-proxy
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.proxy) | nindent 8 }}
      containers:
        - name: nova-api-proxy
          image: {{ .Values.images.tags.proxy }}
          command: [nova-api-proxy]
          ports:
            - name: api
              containerPort: {{ .Values.port }}
          readinessProbe:
            tcpSocket:
              port: api
          volumeMounts:
            - name: etc
              mountPath: /etc/proxy
              readOnly: true
      volumes:
        - name: etc
          secret:
            secretName: nova-api-proxy-etc
