apiVersion: v2
name: libvirt
description: The virtualization daemon of a compute node
version: 0.1.9
appVersion: "10.0.0"
dependencies:
  - name: toolkit
    repository: file://../toolkit
    version: ">= 0.1.0"
