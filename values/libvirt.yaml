images:
  tags:
    libvirt: registry.example/compute-kit/libvirt:2026.1-@OS@

conf:
  log_level: 2
