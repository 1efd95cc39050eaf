apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: libvirt
  labels:
    {{- include "toolkit.labels" (list . "libvirt") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "libvirt") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "libvirt") | nindent 8 }}
    spec:
      serviceAccountName: libvirt
      hostNetwork: true
      nodeSelector:
        {{- toYaml .Values.nodeSelector.compute | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.libvirt) | nindent 8 }}
      containers:
        - name: libvirt
          image: {{ .Values.images.tags.libvirt }}
          command: [libvirtd]
          securityContext:
            privileged: true
          volumeMounts:
            - name: etc
              mountPath: /etc/libvirt
              readOnly: true
            - name: libvirt
              mountPath: /run/libvirt
      volumes:
        - name: etc
          secret:
            secretName: libvirt-etc
        - name: libvirt
          hostPath:
            path: /run/libvirt
