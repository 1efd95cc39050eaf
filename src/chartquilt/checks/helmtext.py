"""The places that a message of Helm's names."""

from __future__ import annotations

import re
from dataclasses import replace

from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.checks.findings import Location
from chartquilt.checks.locator import of_origin, roots_of, template_file
from chartquilt.render.installation import Rendered
from chartquilt.render.sourcemap.traced import source_map

_FILE = re.compile(r"((?:charts/[^/\s]+/)*(?:templates|crds)/[^\s:()\"]+)(?::(\d+))?")
_VALUES = re.compile(r"cannot load values\.yaml: (?:.*yaml: line (\d+))?")
_CHART_KEYS = {
    **{key: key for key in ("apiVersion", "appVersion", "icon", "name", "type", "version")},
    **dict.fromkeys(("maintainer", "email", "url"), "maintainers"),
    "dependencies": "dependencies",
    "source": "sources",
}
_NOT_YAML = re.compile(r"(?:YAML parse error on|the output of) [^/\s]+/([^\s:]+)")
_SUBCHART = re.compile(r"error unpacking subchart (\S+) in ")


def locations_in(message: str, chart: PackagedChart, prefix: str = "") -> tuple[Location, ...]:
    """Return the innermost place in `chart` that `message` names, with those that led to it.

    `prefix` is the folder of the subchart that Helm was run on.
    """
    files = all_files(chart.loaded)
    if unloadable := _VALUES.search(message):
        folders = "".join(f"charts/{name}/" for name in _SUBCHART.findall(message))
        if (values := f"{prefix}{folders}values.yaml") in files:
            return (Location(chart.member, int(unloadable[1]) if unloadable[1] else None, values),)
    frames = [
        Location(chart.member, int(line) if line else None, prefix + path)
        for path, line in reversed(_FILE.findall(message))
        if prefix + path in files
    ]
    # Helm also quotes a template's name without a line, as in: executing "a/templates/b.yaml".
    frames = list(dict.fromkeys([one for one in frames if one.line] or frames))
    return (replace(frames[0], callers=tuple(frames[1:])),) if frames else ()


def locations_of_failure(rendered: Rendered) -> tuple[Location, ...]:
    """Return the line at which a release fails to render, or else the file, where one is known."""
    release, error = rendered.release, rendered.error or ""
    assert release.chart is not None
    broken = _NOT_YAML.search(error)
    if broken is None:
        return locations_in(error, release.chart)
    if rendered.request and (origin := source_map(release, rendered.request).break_in(broken[1])):
        # The line that prints a value is at fault if that breaks the YAML, and not the value.
        return (of_origin(release, replace(origin, key=None)),)
    return (Location(release.chart.member, None, template_file(release, broken[1])),)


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
