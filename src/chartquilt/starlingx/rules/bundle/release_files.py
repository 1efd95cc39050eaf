"""The files of a release that StarlingX reads as they stand, or changes before Flux sees them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from chartquilt.charts.read import LoadedChart
from chartquilt.checks import locator
from chartquilt.checks.about import about_manifest, about_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.starlingx import images
from chartquilt.starlingx.rules.bundle.python_yaml import YamlProblem, python_yaml_problems
from chartquilt.yaml.data import dig, spell_path

_OCTAL = re.compile(r"[-+]?0[0-7]+")


def release_file_findings(app: Installation) -> Iterator[Finding]:
    for release in app.releases:
        yield from _unreadable(app, release)
        yield from _inline_values(app, release)
        yield from _system_overrides(app, release)


def _unreadable(app: Installation, release: Release) -> Iterator[Finding]:
    """Yield what StarlingX's YAML library refuses in the static overrides and values.yaml."""
    if static := images.static_overrides(release):
        for line, what, severity in python_yaml_problems(static.text):
            message = f"StarlingX cannot read the static overrides: it refuses {what}"
            yield about_release(release, Location(static.file, line), message, severity)
    if chart := images.searched_chart(app, release):
        for line, what, severity in chart.cached(_in_defaults, list[YamlProblem]):
            message = f"StarlingX cannot read the values.yaml of {chart.name}: it refuses {what}"
            location = Location(chart.member, line, "values.yaml")
            # Upload reads it whether or not the release is disabled.
            yield Finding(message, severity=severity, locations=(location,))


def _in_defaults(chart: LoadedChart) -> list[YamlProblem]:
    file = chart.files.get("values.yaml")
    return python_yaml_problems(file.data) if file else []


def _inline_values(app: Installation, release: Release) -> Iterator[Finding]:
    if release.chart is None or not release.spec.get("values"):
        return
    lower = [release.chart.defaults, *(x.data for x in release.values.layers if x.kind != "inline")]
    for root in locator.roots_of(release.text)[:1]:
        values = root.find("spec", "values")
        for path, node in values.walk() if values else ():
            if node.kind != "scalar" or node.style or not path:
                continue
            if _OCTAL.fullmatch(node.text) and int(node.text) != int(node.text, 8):
                problem = (
                    f"StarlingX rewrites helmrelease.yaml with {node.text} as {int(node.text)}, "
                    f"where Flux would read {int(node.text, 8)}; write {int(node.text, 8)}"
                )
            elif (
                all(isinstance(step, str) for step in path)
                and dig(release.spec, "values", *path) is None
                and any(dig(data, *path) is not None for data in lower)
            ):
                problem = (
                    "StarlingX's kubectl apply drops a null, so the earlier value stays; "
                    "set it in the static overrides"
                )
            else:
                continue
            message = f"{spell_path(path)}: {problem}"
            yield about_manifest(app, release, ("spec", "values", *path), message, "warning")


def _system_overrides(app: Installation, release: Release) -> Iterator[Finding]:
    folder = posixpath.dirname(release.manifest.member)
    for layer in release.values.layers:
        is_system = layer.kind == "file" and layer.file.endswith("-system-overrides.yaml")
        if is_system and layer.data and posixpath.dirname(layer.file) == folder:
            message = (
                f"StarlingX overwrites {posixpath.basename(layer.file)}, so its values are lost\n"
                "move them to the static overrides"
            )
            location = locator.in_layer(layer, (next(iter(layer.data)),))
            yield about_release(release, location, message, "warning")
