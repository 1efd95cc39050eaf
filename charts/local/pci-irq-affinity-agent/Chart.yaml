apiVersion: v1
name: pci-irq-affinity-agent
description: Pins the interrupts of a guest's PCI devices to its CPUs
version: 0.1.0
appVersion: "1.0"
