apiVersion: v2
name: hello
description: A web server that stands in for an upstream chart
version: 0.1.0
appVersion: "1.0.0"
