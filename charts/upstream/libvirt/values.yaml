images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    libvirt: registry.example/openstack/libvirt:2025.1

nodeSelector:
  compute:
    openstack-compute-node: enabled

dependencies:
  libvirt:
    pods:
      - requireSameNode: true
        labels:
          application: neutron
          component: ovs-agent

conf:
  listen_tcp: 0
  log_level: 3
