replicas: 1
image:
  repository: registry.example/hello
  tag: "1.0.0"
