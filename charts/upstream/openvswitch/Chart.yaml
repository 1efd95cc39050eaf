apiVersion: v2
name: openvswitch
description: The virtual switch of a compute node
version: 0.1.7
appVersion: "3.3.0"
dependencies:
  - name: toolkit
    repository: file://../toolkit
    version: ">= 0.1.0"
