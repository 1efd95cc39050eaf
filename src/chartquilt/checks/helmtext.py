"""The places that a message of Helm's names."""

from __future__ import annotations

import difflib
import re

from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.checks.findings import Location
from chartquilt.checks.locator import roots_of
from chartquilt.gotemplate.outline import passages
from chartquilt.render.template import EXCERPT

_FILE = re.compile(r"((?:charts/[^/\s]+/)*(?:templates|crds)/[^\s:()\"]+)(?::(\d+))?")
_VALUES = re.compile(r"cannot load values\.yaml: (?:.*yaml: line (\d+))?")
_CHART_KEYS = {
    **{key: key for key in ("apiVersion", "appVersion", "icon", "name", "type", "version")},
    **dict.fromkeys(("maintainer", "email", "url"), "maintainers"),
    "dependencies": "dependencies",
    "source": "sources",
}
_SUBCHART = re.compile(r"error unpacking subchart (\S+) in ")


def locations_in(message: str, chart: PackagedChart, prefix: str = "") -> tuple[Location, ...]:
    """The files of `chart` that `message` names, innermost first.

    `prefix` is the folder of the subchart that Helm was run on.
    """
    files = all_files(chart.loaded)
    if unloadable := _VALUES.search(message):
        folders = "".join(f"charts/{name}/" for name in _SUBCHART.findall(message))
        if (values := f"{prefix}{folders}values.yaml") in files:
            return (Location(chart.member, int(unloadable[1]) if unloadable[1] else None, values),)
    lines: dict[str, int | None] = {}
    for path, line in _FILE.findall(message):
        if prefix + path in files:
            lines[prefix + path] = int(line) if line else lines.get(prefix + path)
    excerpt = message.partition(EXCERPT)[2].strip()
    return tuple(
        Location(chart.member, line or _line_giving(excerpt, files, path), path)
        for path, line in reversed(lines.items())
    )


def setting_line(message: str, chart: PackagedChart, path: str) -> int | None:
    """The line of the Chart.yaml or values file at `path` that a lint `message` is about."""
    if line := re.search(r"yaml: line (\d+)", message):
        return int(line[1]) if message.startswith(path.rpartition("/")[2]) else None
    file = all_files(chart.loaded).get(path)
    if pointer := re.search(r"at '/([^']+)'", message):
        keys = pointer[1].split("/")
    else:
        if not path.endswith("Chart.yaml"):
            return None
        # Helm names the key of Chart.yaml within the first few words of its complaint.
        words = re.findall(r"\w+", message.partition(": ")[2])[:4]
        keys = [_CHART_KEYS[word] for word in words if word in _CHART_KEYS][:1]
    roots = roots_of(file.data) if file and keys else []
    return roots[0].line_of(*keys) if roots and roots[0].find(*keys) else None


def _line_giving(excerpt: str, files: Tree, path: str) -> int | None:
    """Return the one line of a template that spells `excerpt`, or includes the block that does."""
    if not excerpt:
        return None
    own, *blocks = passages(files, path)
    lines = [line.strip() for line in own.text.split("\n")]
    near = difflib.get_close_matches(excerpt, lines, n=1, cutoff=0.75)
    found = [number for number, line in enumerate(lines, 1) if line in near]
    if not found:
        # A block's text begins with its define, so its name is the first text in quotes.
        spelling = [one for one in blocks if excerpt in map(str.strip, one.text.split("\n"))]
        names = [one.text.split('"')[1] for one in spelling]
        for number, line in enumerate(lines, 1):
            if any(f'"{name}"' in line for name in names):
                found.append(number)
    return found[0] if len(found) == 1 else None
