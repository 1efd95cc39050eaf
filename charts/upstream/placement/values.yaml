images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    placement: registry.example/openstack/placement:2025.1

port: 8778

replicas:
  api: 1

nodeSelector:
  control:
    openstack-control-plane: enabled

database:
  host: mariadb
  user: placement
  password: password

dependencies:
  api:
    jobs: [placement-db-sync]

conf:
  DEFAULT:
    debug: false
  placement:
    randomize_allocation_candidates: false
