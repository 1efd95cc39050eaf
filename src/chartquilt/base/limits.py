"""Bounds on input, so that a hostile or broken file is refused quickly. See docs/limits.md."""

MIB = 1024 * 1024

ARCHIVE_BYTES = 512 * MIB
"""An archive's size, packed or unpacked."""

INDEX_BYTES = 64 * MIB
"""A Helm repository's index.yaml, which takes many times its size in memory."""

ARCHIVE_MEMBERS = 100_000

FILE_BYTES = 512 * MIB
"""One local file."""

FOLDER_BYTES = 2048 * MIB
"""All the files of a local folder."""

YAML_DEPTH = 200

YAML_ALIAS_NODES = 1_000_000
"""The nodes that aliases may add to one YAML stream."""

YAML_ALIAS_BYTES = 16 * MIB
"""The text that aliases may add to one YAML stream."""

TOOL_SECONDS = 120.0
"""The CPU time of one run of Helm, kustomize or flux on one chart or release."""

TOOL_WALL_SECONDS = 1800.0
"""The time on the clock for such a run. It ends one that hangs, not one on a busy machine."""

TOOL_MEMORY_BYTES = 2048 * MIB

TOOL_OUTPUT_BYTES = 64 * MIB

REGISTRY_SECONDS = 300.0
"""One pull from, or push to, an OCI registry."""

RETRY_AFTER_SECONDS = 60.0
"""The longest that one download waits, in all, because a server asks it to."""

CACHE_BYTES = 1024 * MIB
"""The cache, unless CHARTQUILT_CACHE_MIB says otherwise."""


def in_mib(size: int) -> str:
    """Return a number of bytes as ``512 MiB``."""
    return f"{size // MIB} MiB"
