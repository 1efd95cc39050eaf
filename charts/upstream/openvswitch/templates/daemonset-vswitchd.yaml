apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: openvswitch-vswitchd
  labels:
    {{- include "toolkit.labels" (list . "vswitchd") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "vswitchd") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "vswitchd") | nindent 8 }}
    spec:
      serviceAccountName: openvswitch
      hostNetwork: true
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.vswitchd) | nindent 8 }}
      containers:
        - name: openvswitch-vswitchd
          image: {{ .Values.images.tags.openvswitch }}
          command: [ovs-vswitchd, "--verbose={{ .Values.logLevel }}"]
          securityContext:
            privileged: true
          volumeMounts:
            - name: run
              mountPath: /run/openvswitch
      volumes:
        - name: run
          hostPath:
            path: /run/openvswitch
