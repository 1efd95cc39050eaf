images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    agent: registry.example/compute-kit/pci-irq-affinity-agent:1.0-@OS@

nodeSelector:
  compute:
    openstack-compute-node: enabled

dependencies:
  agent:
    pods:
      - requireSameNode: true
        labels:
          application: nova
          component: compute

conf:
  parameters:
    pci_affine_interval: 60
