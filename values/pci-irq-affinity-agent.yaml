conf:
  parameters:
    pci_affine_interval: 30
