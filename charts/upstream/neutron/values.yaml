images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    neutron: registry.example/openstack/neutron:2025.1

port: 9696

replicas:
  server: 1

nodeSelector:
  control:
    openstack-control-plane: enabled
  compute:
    openstack-compute-node: enabled

database:
  host: mariadb
  user: neutron
  password: password

dependencies:
  server:
    jobs: [neutron-db-sync]
  ovs_agent:
    services: [neutron-server]
    pods:
      - requireSameNode: true
        labels:
          application: openvswitch
          component: vswitchd

conf:
  DEFAULT:
    debug: false
    core_plugin: ml2
  ml2:
    mechanism_drivers: openvswitch
    tenant_network_types: vxlan
