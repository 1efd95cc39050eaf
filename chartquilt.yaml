# The example application: an OpenStack compute kit. See docs/getting-started.md.
format: 1

app:
  name: compute-kit
  version: 1.0-0
  namespace: openstack
  metadata: metadata.yaml

tokens:
  "@OS@": debian

sources:
  upstream:
    path: charts/upstream
    patches: patches/series
    version: 2026.1.0
  local:
    path: charts/local

releases:
  openvswitch:
    values: values/openvswitch.yaml
    nodeSelector: {openstack-compute-node: enabled}
  placement:
    values: values/placement.yaml
  neutron:
    values: values/neutron.yaml
    dependsOn: [openvswitch]
  libvirt:
    values: values/libvirt.yaml
    dependsOn: [neutron]
    configHash: true
  nova:
    values: values/nova.yaml
    dependsOn: [libvirt, neutron, placement]
    spec: {timeout: 30m}
  nova-api-proxy:
    values: values/nova-api-proxy.yaml
    dependsOn: [nova]
    nodeSelector: {openstack-control-plane: enabled}
    podLabels: {team: compute}
    configHash: true
  pci-irq-affinity-agent:
    values: values/pci-irq-affinity-agent.yaml
    dependsOn: [nova]

profiles:
  tls: {nova: values/nova-tls.yaml}
