# These lie over the chart's own values.
replicas: 2
image:
  repository: registry.example/hello
  tag: "1.0.0"
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
