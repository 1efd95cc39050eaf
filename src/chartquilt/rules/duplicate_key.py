"""A key stands twice in one map.

**Error.** A key stands twice in one map of manifests or rendered output, which Flux refuses. In
values Helm takes the last, so there it is a warning, but for the files that StarlingX reads and
refuses: overrides, metadata and a chart's own `values.yaml`. Under `output: charts`, where no Flux
reads the objects, it is one warning for each object.

```text
templates/deployment-api.yaml writes metadata.labels.app twice: Helm accepts that, Flux does not
```

Cure: delete one. Often upstream has gained the key that a patch adds, and the hunk can go.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.packaged import read_values
from chartquilt.checks import locator
from chartquilt.checks.about import each_release
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.checks.repeats import some_of
from chartquilt.checks.rule import rule
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Release
from chartquilt.rules.shared.yaml_files import (
    TextFault,
    about_member,
    in_chart_values,
    yaml_members,
)
from chartquilt.yaml.data import KeyPath, spell_path


@rule("duplicate-key", __doc__, per_release=True)
def duplicate_key(app: Installation) -> Iterator[Finding]:
    # Helm accepts a repeated key in overrides and in a chart's values. A platform may not.
    in_values: Severity = "error" if app.platform.refuses_duplicate_values else "warning"
    yield from _in_members(app, in_values)
    for finding in in_chart_values(app, _duplicates):
        is_subchart = finding.locations[0].path != "values.yaml"
        yield replace(finding, severity="warning" if is_subchart else in_values)
    for release in app.releases:
        yield from _in_other_overrides(release, in_values)
    yield from each_release(app, rendered_duplicates)


def _in_members(app: Installation, in_values: Severity) -> Iterator[Finding]:
    """Check the manifests, the files of overrides among them, and the metadata."""
    layers = [layer for release in app.releases for layer in release.values.layers]
    overrides = {layer.file for layer in layers if layer.kind == "file"}
    texts = {member: app.application.files[member].data for member in yaml_members(app)}

    def search() -> dict[str, list[TextFault]]:
        return {member: list(_duplicates(data)) for member, data in texts.items()}

    found = cache.memo(cache.key("duplicate keys", texts), dict[str, list[TextFault]], search)
    for member, faults in found.items():
        severity = in_values if member in overrides else "error"
        for fault in faults:
            yield replace(about_member(app, member, fault), severity=severity)


def _in_other_overrides(release: Release, severity: Severity) -> Iterator[Finding]:
    """Check a profile's values, and those that a Secret or ConfigMap holds as text."""
    for layer in release.values.layers:
        if layer.kind not in ("profile", "embedded"):
            continue
        for fault in _duplicates(layer.text):
            if layer.kind == "profile":
                location = Location(layer.file, fault.line, in_project=True)
            else:
                location = Location(layer.file)  # The text's lines are not those of its file.
            yield Finding(
                fault.message, severity=severity, release=release.name, locations=(location,)
            )


def rendered_duplicates(rendered: Rendered) -> Iterator[Finding]:
    """Yield the findings for the keys that a template writes twice in one map."""
    for resource in rendered.resources:
        if resource.duplicates and rendered.release.is_plain:
            keys = some_of(map(spell_path, resource.duplicates))
            message = f"{resource.template} writes {keys} twice: Helm takes the last"
            finding = _about_key(rendered, resource, resource.duplicates[0], message)
            yield replace(finding, severity="warning")
            continue
        for path in resource.duplicates:
            message = f"{resource.template} writes {spell_path(path)} twice: "
            yield _about_key(rendered, resource, path, f"{message}Helm accepts that, Flux does not")


def _about_key(rendered: Rendered, resource: Resource, path: KeyPath, message: str) -> Finding:
    """Return a finding that is located at both lines which write the key."""
    lines = locator.in_templates(rendered.release, rendered.request, resource, path, value=False)
    return Finding(
        message,
        release=rendered.release.name,
        namespace=resource.namespace,
        object=resource.label,
        locations=lines[:2],
        path=path,
        of_value=False,
    )


def _duplicates(data: bytes) -> Iterator[TextFault]:
    try:
        documents = read_values(data)
    except ChartquiltError:
        return  # Whichever program reads the file reports that.
    for document in documents:
        for duplicate in document.duplicates:
            earlier = _earlier_line(data, duplicate.path, duplicate.line)
            also = f", first at line {earlier}" if earlier else ""
            message = f"{spell_path(duplicate.path)} stands twice{also}"
            yield TextFault(message, duplicate.line, earlier)


def _earlier_line(data: bytes, path: KeyPath, line: int) -> int | None:
    """Return the last line before `line` on which the key at `path` stands."""
    lines = []
    for root in locator.roots_of(data):
        if parent := root.find(*path[:-1]):
            lines += [key.line for key, _ in parent.pairs if key.text == path[-1]]
    return max((one for one in lines if one < line), default=None)
