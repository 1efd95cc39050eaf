"""What Flux would install, but no rule could see."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from chartquilt.base import progress
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import all_files
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.flux.read.variables import stand_in
from chartquilt.kube import apis
from chartquilt.render.installation import Installation, Rendered

# Where they name no object, these judge a chart's own text. A render that a value could cure gives
# no `render` finding.
_WHATEVER_THE_VALUES = ("render", "lint", "conflict-marker", "duplicate-key", "undefined-template")
_UNKNOWN_FIELD = re.compile(r"([\w-]+) is an unknown field")


@rule("not-checked")
def not_checked(app: Installation) -> Iterator[Finding]:
    """A release, its values or a part of the repository is not at hand, and was not checked."""
    for skipped in app.flux.skipped:
        location = Location(skipped.member, skipped.line)
        yield Finding(f"not checked: {skipped.message}", severity="warning", locations=(location,))
    for found in app.flux.unapplied:
        yield Finding(
            "not checked: no kustomization of this cluster includes it, so Flux leaves it out",
            severity="warning",
            release=found.name,
            object=f"HelmRelease/{found.name}",
            locations=(Location(found.member),),
        )
    if app.application.repository:
        yield from _repository(app, app.application.repository.cluster)
    for rendered in app.renders:
        yield from _release(app, rendered)
    for found in app.flux.objects:
        if found.applied_by and found.unknown and found.kind != "HelmRelease":
            yield Finding(
                _guessed(found.unknown),
                severity="warning",
                namespace=found.namespace or None,
                object=f"{found.kind}/{found.name}",
                locations=(Location(found.member),),
            )


def _repository(app: Installation, cluster: str) -> Iterator[Finding]:
    if not app.flux.objects and not app.flux.is_partial:
        yield Finding(f"not checked: {cluster} holds no manifest", severity="warning")
    bodies = [*app.target.objects, *(found.body for found in app.flux.objects)]
    crds = [body for body in bodies if body.get("kind") == "CustomResourceDefinition"]
    known = {*apis.builtin(app.target.kubernetes), *dict(apis.defined_by(crds))}
    groups = {api.partition("/")[0] for api, _ in known}
    kinds = {
        found.kind
        for found in app.flux.objects
        for group in [found.api.partition("/")[0]]
        if "." in group and group not in groups and not group.endswith(".toolkit.fluxcd.io")
    }
    if kinds:
        progress.warn(
            f"the repository's {', '.join(sorted(kinds))} objects are checked against no schema; "
            "give their CRDs under target.objects"
        )


def softened(finding: Finding, app: Installation) -> Finding:
    """`finding` as a warning, where it may come from a variable or value that is not known."""
    doubt = finding.severity == "error" and (_variable(finding, app) or _values(finding, app))
    if not doubt:
        return finding
    return replace(finding, severity="warning", message=f"{finding.message}\n{doubt}")


def _variable(finding: Finding, app: Installation) -> str | None:
    names = sorted({name for found in app.flux.objects for name in found.unknown})
    manifests = (one for one in finding.locations if names and one.path is None)
    texts = [finding.message, *(_line(app.application.files, one.member, one) for one in manifests)]
    for name in names:
        if any(re.search(rf"\$\{{{name}\b", text) or stand_in(name) in text for text in texts):
            return f"the value of ${{{name}}} is not known; set it under target.variables"
    return None


def _values(finding: Finding, app: Installation) -> str | None:
    """Hidden values may replace a chart's default, or reach a template's line that reads one."""
    if finding.rule in _WHATEVER_THE_VALUES and not finding.object:
        return None
    unknown = _UNKNOWN_FIELD.search(finding.message)
    for release in app.releases:
        places = release.namespace, release.target_namespace
        is_other = release.shares_name and finding.namespace not in (None, *places)
        if (
            release.name == finding.release
            and release.values.hidden
            and release.chart
            and not is_other
        ):
            files = all_files(release.chart.loaded)
            for one in (one for one in finding.locations if one.member == release.chart.member):
                path = one.path or ""
                line = _line(files, path, one)
                # No value renames a key that the template spells out.
                is_spelt_out = unknown and line.lstrip(" -").startswith(f"{unknown[1]}:")
                if path.endswith("values.yaml") or (".Values" in line and not is_spelt_out):
                    return f"the values in {', '.join(release.values.hidden)} may change this"
    return None


def _line(files: Tree, path: str, location: Location) -> str:
    lines = files[path].data.split(b"\n") if path in files and location.line else []
    return b"".join(lines[(location.line or 0) - 1 : location.line]).decode(errors="replace")


def _release(app: Installation, rendered: Rendered) -> Iterator[Finding]:
    release = rendered.release
    hidden = [name for name in release.values.hidden if name not in app.external]
    if rendered.unchecked:
        at = release.source.path[:2] if release.unavailable else ("spec", "valuesFrom")
        yield about_manifest(app, release, at, f"not checked: {rendered.error}", "warning")
        return
    if hidden:
        message = (
            f"checked without the values in {', '.join(hidden)}, which only the cluster can read\n"
            "give a stand-in under target.objects, or list it under external"
        )
        yield about_manifest(app, release, ("spec", "valuesFrom"), message, "warning")
    if release.manifest.applied_by and release.manifest.unknown:
        message = _guessed(release.manifest.unknown)
        yield about_manifest(app, release, ("spec", "values"), message, "warning")


def _guessed(names: tuple[str, ...]) -> str:
    listed = ", ".join(f"${{{name}}}" for name in names)
    return f"checked with a stand-in for {listed}\nset a value under target.variables"
