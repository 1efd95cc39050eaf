"""The FluxCD manifests of an application: generated, hand-written, and post-rendered."""
