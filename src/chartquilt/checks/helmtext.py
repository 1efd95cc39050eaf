"""The places that a message of Helm's names."""

from __future__ import annotations

import difflib
import re

from chartquilt.bundle.chart import BundledChart, all_files
from chartquilt.checks.finding import Spot
from chartquilt.render.template import EXCERPT

_FILE = re.compile(r"((?:charts/[^/\s]+/)*(?:templates|crds)/[^\s:()\"]+)(?::(\d+))?")


def spots_in(message: str, chart: BundledChart, prefix: str = "") -> tuple[Spot, ...]:
    """The templates of `chart` that `message` names, innermost first.

    `prefix` is the folder of the subchart that Helm was run on.
    """
    files = all_files(chart.loaded)
    lines: dict[str, int | None] = {}
    for path, line in _FILE.findall(message):
        if prefix + path in files:
            lines[prefix + path] = int(line) if line else lines.get(prefix + path)
    excerpt = message.partition(EXCERPT)[2].strip()
    for path in (path for path, line in lines.items() if line is None and excerpt):
        written = [line.strip() for line in files[path].data.decode(errors="replace").split("\n")]
        for match in difflib.get_close_matches(excerpt, written, n=1, cutoff=0.75):
            lines[path] = written.index(match) + 1 if written.count(match) == 1 else None
    return tuple(Spot(chart.member, line, path) for path, line in reversed(lines.items()))
