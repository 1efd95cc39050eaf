apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: neutron-ovs-agent
  labels:
    {{- include "toolkit.labels" (list . "ovs-agent") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "toolkit.selector" (list . "ovs-agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolkit.podLabels" (list . "ovs-agent") | nindent 8 }}
      annotations:
        {{- include "toolkit.checksum" . | nindent 8 }}
    spec:
      serviceAccountName: neutron
      hostNetwork: true
      nodeSelector:
        {{- toYaml .Values.nodeSelector.compute | nindent 8 }}
      initContainers:
        {{- include "toolkit.entrypoint" (list . .Values.dependencies.ovs_agent) | nindent 8 }}
      containers:
        - name: neutron-ovs-agent
          image: {{ .Values.images.tags.neutron }}
          command: [neutron-openvswitch-agent]
          securityContext:
            privileged: true
          volumeMounts:
            - name: etc
              mountPath: /etc/neutron
              readOnly: true
            - name: openvswitch
              mountPath: /run/openvswitch
      volumes:
        - name: etc
          secret:
            secretName: neutron-etc
        - name: openvswitch
          hostPath:
            path: /run/openvswitch
