apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pci-irq-affinity-agent
  labels:
    {{- include "toolkit.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "agent") | nindent 8 }}
      annotations:
        {{- include "toolkit.checksum" . | nindent 8 }}
    spec:
      serviceAccountName: pci-irq-affinity-agent
      hostNetwork: true
      nodeSelector:
        {{- toYaml .Values.nodeSelector.compute | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.agent) | nindent 8 }}
      containers:
        - name: pci-irq-affinity-agent
          image: {{ .Values.images.tags.agent }}
          command: [pci-interrupt-affinity]
          securityContext:
            privileged: true
          volumeMounts:
            - name: etc
              mountPath: /etc/pci_irq_affinity
              readOnly: true
            - name: libvirt
              mountPath: /run/libvirt
      volumes:
        - name: etc
          secret:
            secretName: pci-irq-affinity-agent-etc
        - name: libvirt
          hostPath:
            path: /run/libvirt
