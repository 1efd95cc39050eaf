"""Whether a file that a person resolved still parses: a template by Helm, data by its format."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.series import keys
from chartquilt.tools import helm

# Helm parses a file whose name starts with an underscore, and does not run it.
_TEMPLATE = "templates/_resolved.tpl"
_CHART = "apiVersion: v2\nname: resolved\nversion: 1.0.0\n"
_PARSE_ERROR = re.compile(r"parse error at \([^)]*?:(\d+)\): (.*)")


def new_syntax_fault(path: str, data: bytes, sides: Sequence[bytes], major: int) -> str | None:
    """Return why `data` does not parse, if all the `sides` that it was made from do.

    `major` is the version of Helm that parses a template.
    """
    if keys.is_values_file(path):
        return keys.new_fault(data, *sides)
    if "templates" in path.split("/")[:-1]:
        faults = (_template_fault(path, version, major) for version in (data, *sides))
    elif path.endswith(".json"):
        faults = (_json_fault(version) for version in (data, *sides))
    else:
        return None
    fault = next(faults)
    return fault if fault and not any(faults) else None


def _json_fault(data: bytes) -> str | None:
    try:
        json.loads(data)
    except (ValueError, RecursionError) as error:
        return f"it is not valid JSON: {error}"
    return None


def _template_fault(path: str, data: bytes, major: int) -> str | None:
    if b"{{" not in data:
        return None
    with disk.scratch() as folder:
        disk.write_tree(Tree.of({"Chart.yaml": _CHART, _TEMPLATE: data}), folder / "chart")
        try:
            result = helm.run_helm(major, ["template", "chart"], folder)
        except ChartquiltError as error:
            progress.warn(f"{path} is not parsed, as {error.message}")
            return None
    found = _PARSE_ERROR.search(result.stderr)
    return f"line {found[1]} does not parse: {found[2]}" if found else None
