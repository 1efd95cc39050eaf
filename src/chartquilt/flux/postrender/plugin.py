"""Hand the filter to Helm: version 3 runs an executable, version 4 only a plugin."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

from chartquilt import __version__
from chartquilt.base import disk
from chartquilt.base.cache import sha256
from chartquilt.base.tree import EXECUTABLE, File, Tree
from chartquilt.tools import binaries
from chartquilt.yaml import write as yamlwrite

NAME = "chartquilt"

_SCRIPT = "post-render"


def plugin_folder() -> Path:
    """Return a Helm 4 plugin that runs this very installation. Its script also serves Helm 3."""
    # Helm links to a plugin's folder, so it lies with the tools and not in the cache.
    parent = binaries.folder() / f"helm-plugin-{sha256(sys.executable.encode())[:12]}"
    folder, files = parent / NAME, _files()
    with disk.changing(parent):
        if not folder.is_dir() or disk.read_folder(folder).digest != files.digest:
            disk.replace_folder(files, folder)
    return folder


def plugin_manifest(command: str) -> dict[str, Any]:
    """Return the plugin.yaml of a Helm 4 post-renderer that runs `command`."""
    return {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": NAME,
        "version": ".".join(map(str, (*binaries.numbers(__version__), 0, 0)[:3])),
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": command}]},
    }


def _files() -> Tree:
    plugin = plugin_manifest(f"${{HELM_PLUGIN_DIR}}/{_SCRIPT}")
    # -P keeps the folder that Helm runs in, which may be a chart, off Python's path.
    command = shlex.join([sys.executable, "-P", "-m", NAME, "post-render"])
    script = f'#!/bin/sh\nexec {command} "$@"\n'
    return Tree(
        {
            "plugin.yaml": File(yamlwrite.dump(plugin).encode()),
            _SCRIPT: File(script.encode(), EXECUTABLE),
        }
    )
