"""Run real Helm on charts alone: no cluster, no network, and none of the user's Helm settings."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from chartquilt.base import process, tools
from chartquilt.base.tree import Tree

SHORT_LIVED = {"GOGC": "800", "GOMEMLIMIT": "1GiB"}
"""Helm runs for under a second, and by default spends a third of that collecting garbage."""

_FOREIGN = re.compile(
    rb'"\$(ref|dynamicRef|recursiveRef)"\s*:\s*"(?!#)'
    rb'|"\$schema"\s*:\s*"(?!https?://json-schema\.org/(draft-0[467]/|draft/20[\d-]+/)?schema#?")'
    # A key may also spell $ref with escapes.
    rb'|"[^"\n]*\\u00[2-7][^"\n]*"\s*:\s*"(?!#)'
)


def run_helm(major: int, arguments: Sequence[str], folder: Path) -> process.Result:
    """Run Helm in the scratch `folder`."""
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("HELM_")}
    env |= dict.fromkeys(("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"), str(folder))
    env |= {"KUBECONFIG": str(folder / "no-cluster"), "TMPDIR": str(folder), "TZ": "UTC"}
    env |= SHORT_LIVED
    # Our own work cannot be spread over cores, so it goes first; nothing waits for a lint.
    nice = 10 if arguments[0] == "lint" else 5
    command = [str(tools.helm(major).path), *arguments]
    return process.run(command, cwd=folder, env=env, check=False, nice=nice)


def without_schemas(files: Tree, *, all: bool = False) -> Tree:
    """`files` less each values schema that would send Helm to an address or a file, or `all`.

    Helm 3's lint follows such a reference even under ``--skip-schema-validation``.
    """
    schemas = [path for path in files if path.rpartition("/")[2] == "values.schema.json"]
    unwanted = [path for path in schemas if all or _FOREIGN.search(files[path].data)]
    return files.changed({}, removed=unwanted) if unwanted else files
