images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    proxy: registry.example/compute-kit/nova-api-proxy:1.0-@OS@

port: 8774

replicas:
  proxy: 1

dependencies:
  proxy:
    services: [nova-api]

conf:
  DEFAULT:
    debug: false
    osapi_compute_listen: nova-api
