"""Reading, writing and editing YAML, in the dialects of Helm, kustomize and Python."""
