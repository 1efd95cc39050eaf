"""Bounds on input, so that a hostile or broken file is refused quickly. See docs/limits.md."""

MIB = 1024 * 1024

ARCHIVE_BYTES = 512 * MIB
"""An archive's size, packed or unpacked."""

ARCHIVE_MEMBERS = 100_000

YAML_DEPTH = 200

YAML_ALIAS_NODES = 1_000_000
"""The nodes that aliases may add to one YAML stream."""

TOOL_SECONDS = 120.0
"""One run of Helm, kustomize or flux on one chart or release."""

CACHE_BYTES = 1024 * MIB
"""The cache, unless CHARTQUILT_CACHE_MIB says otherwise."""
