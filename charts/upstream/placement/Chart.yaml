apiVersion: v2
name: placement
description: OpenStack resource inventory service
version: 0.3.1
appVersion: "13.0.0"
dependencies:
  - name: toolkit
    repository: file://../toolkit
    version: ">= 0.1.0"
