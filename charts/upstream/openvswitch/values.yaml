images:
  tags:
    dep_check: registry.example/airship/kubernetes-entrypoint:v1.0.0
    openvswitch: registry.example/openstack/openvswitch:2025.1

logLevel: info

dependencies:
  vswitchd:
    pods:
      - requireSameNode: true
        labels:
          application: openvswitch
          component: db
