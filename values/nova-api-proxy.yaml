replicas:
  proxy: 2
