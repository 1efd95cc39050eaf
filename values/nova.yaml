images:
  tags:
    nova: registry.example/compute-kit/nova:2026.1-@OS@

replicas:
  api: 2

database:
  password: example-nova-db-password

conf:
  DEFAULT:
    cpu_allocation_ratio: 16
  keystone_authtoken:
    password: example-nova-service-password
