apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: openvswitch-db
  labels:
    {{- include "toolkit.labels" (list . "db") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "db") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "db") | nindent 8 }}
    spec:
      serviceAccountName: openvswitch
      hostNetwork: true
      containers:
        - name: openvswitch-db
          image: {{ .Values.images.tags.openvswitch }}
          command: [ovsdb-server, "--verbose={{ .Values.logLevel }}"]
          volumeMounts:
            - name: run
              mountPath: /run/openvswitch
      volumes:
        - name: run
          hostPath:
            path: /run/openvswitch
