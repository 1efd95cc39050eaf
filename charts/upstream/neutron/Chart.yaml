apiVersion: v2
name: neutron
description: OpenStack networking service
version: 0.3.2
appVersion: "26.0.0"
dependencies:
  - name: toolkit
    repository: file://../toolkit
    version: ">= 0.1.0"
