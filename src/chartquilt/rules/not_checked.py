"""A release, its values or a part of the repository is not at hand, and was not checked.

**Warning.** Flux would install something that is not at hand: a chart that could not be fetched, a
remote base, another repository, or values and variables that only the cluster can read. A
HelmRelease that lies in a Kustomization's folder, but that nothing includes, is listed too, and so
is a `lookup` in a value that `target.objects` would answer. A report without errors says nothing of
these parts. `--since` adds each upgrade that it cannot check.

```text
HelmRelease/podinfo: checked without the values in Secret/podinfo, which only the cluster can read
```

Cure: supply what is missing, as [Flux](flux.md#your-own-flux-repository) lists.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from chartquilt.charts.packaged import all_files
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Alike, Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.gotemplate.lexer import is_template
from chartquilt.render.chart_uses import values_with_defaults
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.lookup import may_look_up

_TPL = re.compile(rb"[\s({|]tpl\s")


@rule("not-checked", __doc__)
def not_checked(app: Installation) -> Iterator[Finding]:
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
    repository = app.application.repository
    if repository and not app.flux.objects and not app.flux.is_partial:
        yield Finding(f"not checked: {repository.cluster} holds no manifest", severity="warning")
    for rendered in app.renders:
        yield from _release(app, rendered)
        yield from _lookups_in_values(app, rendered)
    for found in app.flux.objects:
        if found.applied_by and found.unknown and found.kind != "HelmRelease":
            yield Finding(
                _guessed(found.unknown),
                severity="warning",
                namespace=found.namespace or None,
                object=f"{found.kind}/{found.name}",
                locations=(Location(found.member),),
            )


def _release(app: Installation, rendered: Rendered) -> Iterator[Finding]:
    release = rendered.release
    hidden = [name for name in release.values.hidden if name not in app.external]
    if rendered.unchecked:
        at = release.source.path[:2] if release.unavailable else ("spec", "valuesFrom")
        finding = about_manifest(app, release, at, f"not checked: {rendered.error}", "warning")
        if release.is_offline:
            said = "not checked, as --offline forbids a download of the chart"
            alike = Alike(
                release.label, "release", f"{said}\nrun chartquilt lock with a connection"
            )
            finding = replace(finding, alike=alike)
        yield finding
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


def _lookups_in_values(app: Installation, rendered: Rendered) -> Iterator[Finding]:
    """Warn where the cluster may have an answer that the render lacks. Only templates get one."""
    release = rendered.release
    if not app.target.objects or rendered.error or release.chart is None:
        return
    if not may_look_up(values_with_defaults(release), app.target.objects):
        return
    files = all_files(release.chart.loaded)
    if any(is_template(path) and _TPL.search(file.data) for path, file in files.items()):
        message = (
            "checked as if a lookup in its values found nothing\n"
            "only a lookup in a template is answered from target.objects"
        )
        yield about_manifest(app, release, ("spec", "values"), message, "warning")


def _guessed(names: tuple[str, ...]) -> str:
    listed = ", ".join(f"${{{name}}}" for name in names)
    return f"checked with a stand-in for {listed}\nset a value under target.variables"
