apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nova-compute
  labels:
    {{- include "toolkit.labels" (list . "compute") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "compute") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "compute") | nindent 8 }}
      annotations:
        {{- include "toolkit.checksum" . | nindent 8 }}
    spec:
      serviceAccountName: nova
      hostNetwork: true
      nodeSelector:
        {{- toYaml .Values.nodeSelector.compute | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.compute) | nindent 8 }}
      containers:
        - name: nova-compute
          image: {{ .Values.images.tags.nova }}
          command: [nova-compute]
          securityContext:
            privileged: true
          volumeMounts:
            - name: etc
              mountPath: /etc/nova
              readOnly: true
            - name: libvirt
              mountPath: /run/libvirt
      volumes:
        - name: etc
          secret:
            secretName: nova-etc
        - name: libvirt
          hostPath:
            path: /run/libvirt
