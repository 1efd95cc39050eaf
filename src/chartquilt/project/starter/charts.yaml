# Build with: chartquilt build-helm-charts
# `chartquilt schema` prints every setting, as a JSON Schema for your editor.
format: 1
output: charts

sources:
  upstream:
    # Or one of: git and ref; archive and sha256; helm, chart and chartVersion.
    path: charts/upstream
    # Change the charts with `chartquilt patch.edit` and `chartquilt patch.save`.
    patches: patches/series
