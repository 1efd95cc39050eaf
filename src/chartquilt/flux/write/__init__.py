"""The manifests that an output writes: generated from `releases`, or written by hand."""
