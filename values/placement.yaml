images:
  tags:
    placement: registry.example/compute-kit/placement:2026.1-@OS@

replicas:
  api: 2

database:
  password: example-placement-db-password
