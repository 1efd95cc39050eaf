images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    nova: registry.example/openstack/nova:2025.1

# Run the database Jobs as Helm hooks.
helm3_hook: true

port: 8774

replicas:
  api: 1
  conductor: 1

resources:
  api:
    requests:
      cpu: 100m
      memory: 128Mi

nodeSelector:
  control:
    openstack-control-plane: enabled
  compute:
    openstack-compute-node: enabled

database:
  host: mariadb
  user: nova
  password: password

tls:
  enabled: false
  certificate: ""
  key: ""

dependencies:
  api:
    services: [placement-api]
  conductor:
    services: [placement-api]
  compute:
    services: [nova-api, neutron-server]
    pods:
      - requireSameNode: true
        labels:
          application: libvirt
          component: libvirt
  db_sync:
    jobs: [nova-db-init]
  cell_setup:
    jobs: [nova-db-sync]
    pods:
      - requireSameNode: false
        labels:
          application: nova
          component: compute
  bootstrap:
    jobs: [nova-db-sync]
    services: [nova-api]

conf:
  DEFAULT:
    debug: false
    compute_driver: libvirt.LibvirtDriver
    cpu_allocation_ratio: 4
  libvirt:
    virt_type: kvm
    connection_uri: qemu+unix:///system
  keystone_authtoken:
    auth_type: password
    username: nova
    password: password
