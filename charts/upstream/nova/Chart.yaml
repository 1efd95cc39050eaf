apiVersion: v2
name: nova
description: OpenStack compute service
version: 0.3.4
appVersion: "31.0.0"
dependencies:
  - name: toolkit
    repository: file://../toolkit
    version: ">= 0.1.0"
