apiVersion: v1
name: nova-api-proxy
description: Passes compute requests to nova or to the platform
version: 0.1.0
appVersion: "1.0"
