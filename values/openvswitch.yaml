images:
  tags:
    openvswitch: registry.example/compute-kit/openvswitch:2026.1-@OS@

logLevel: warn
