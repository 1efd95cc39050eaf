images:
  tags:
    neutron: registry.example/compute-kit/neutron:2026.1-@OS@

database:
  password: example-neutron-db-password

conf:
  ml2:
    tenant_network_types: vlan,vxlan
