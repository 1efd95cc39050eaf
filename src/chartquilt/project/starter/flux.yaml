# Build with: chartquilt build-helm-charts
# `chartquilt schema` prints every setting, as a JSON Schema for your editor.
format: 1
output: flux
# Where `chartquilt publish` puts the charts, and where the manifests look for them.
repository: oci://registry.example/charts

app:
  name: hello
  # The tag of the published manifests. Raise it whenever they change.
  version: 0.1.0

sources:
  upstream:
    # Or one of: git and ref; archive and sha256; helm, chart and chartVersion.
    path: charts/upstream
    # Change the charts with `chartquilt patch.edit` and `chartquilt patch.save`.
    patches: patches/series

releases:
  hello:
    values: values/hello.yaml
