"""Leave out the findings that only come of rendering into ``default``, which nobody chose.

A chart may be made for one namespace, and spell that out in places. Where a rule finds fault, the
releases are rendered into each namespace that their objects name. What the best of these cures is
no fault of the chart.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from chartquilt.base import progress
from chartquilt.checks.findings import Finding
from chartquilt.checks.repeats import some_of
from chartquilt.checks.rule import Rule
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.release import Release
from chartquilt.yaml.data import children, merge

_DEFAULT = "default"
_BETWEEN_NAMESPACES = "missing-dependency", "missing-namespace", "reference", "webhook"
_STAND_INS = "not-default", "kube-system"
"""The namespaces that are tried for a chart which does not render, and so names none."""
_MOST_TRIES = 4


def in_any_namespace(rule: Rule) -> Rule:
    """Return `rule` for a project that names no namespace."""
    if rule.id == "render":
        return replace(rule, check=lambda app: _render_findings(rule, app))
    if rule.id in _BETWEEN_NAMESPACES:
        return replace(rule, check=lambda app: _standing_findings(rule, app))
    return rule


def _render_findings(rule: Rule, app: Installation) -> Iterator[Finding]:
    """Yield the findings; that of a chart which only refuses ``default`` as a warning."""
    for finding in rule.check(app):
        failed = tuple(one for one in app.releases if one.name == finding.release)
        tries = (_moved(replace(app, releases=failed), name) for name in _STAND_INS)
        if finding.symptom == "runaway" or not any(map(_renders, tries)):
            yield finding
            continue
        lead = "not checked, as in the namespace default it"
        message = f"{lead} {finding.message}\nset app.namespace"
        yield replace(finding, message=message, severity="warning")


def _standing_findings(rule: Rule, app: Installation) -> list[Finding]:
    """Return the findings that the namespace with the fewest has too."""
    found = list(rule.check(app))
    if not found:
        return []
    best, fewest = _DEFAULT, found
    for namespace in _named_namespaces(app)[:_MOST_TRIES]:
        moved = _moved(app, namespace)
        if _failing(moved) != _failing(app):
            continue
        there = list(rule.check(moved))
        if len(there) < len(fewest):
            best, fewest = namespace, there
    subjects = {_subject(one, best) for one in fewest}
    if cured := [one for one in found if _subject(one, best) not in subjects]:
        names = some_of(one.release or app.application.name for one in cured)
        progress.warn(
            f"{names} is taken to be meant for the namespace {best}, which it names; "
            "to check it in another, set app.namespace"
        )
    return [one for one in found if one not in cured]


def _subject(finding: Finding, namespace: str) -> tuple[object, ...]:
    """Return what a finding is about. An object's name may hold its release's namespace."""
    name = (finding.object or "").replace(namespace, _DEFAULT)
    return finding.release, name, finding.path


def _named_namespaces(app: Installation) -> list[str]:
    """Return the other namespaces that the objects lie in or refer to."""
    names: set[str] = set()
    for rendered, resource in app.resources():
        if _lacks_namespace(rendered.release):
            names.update(_namespaces_in(resource.body))
    return sorted(names - {_DEFAULT, ""})


def _namespaces_in(data: Any) -> Iterator[str]:
    for key, value in children(data):
        if key == "namespace" and isinstance(value, str):
            yield value
        else:
            yield from _namespaces_in(value)


def _lacks_namespace(release: Release) -> bool:
    return "targetNamespace" not in release.spec


def _moved(app: Installation, namespace: str) -> Installation:
    """Return `app`, with the releases that name no namespace rendered into `namespace`."""

    def move(release: Release) -> Release:
        if not _lacks_namespace(release):
            return release
        body = merge(release.manifest.body, {"spec": {"targetNamespace": namespace}})
        return replace(release, manifest=replace(release.manifest, body=body))

    return render_app(replace(app, releases=tuple(map(move, app.releases))))


def _failing(app: Installation) -> set[str]:
    return {one.release.label for one in app.renders if one.error}


def _renders(app: Installation) -> bool:
    return bool(app.renders) and not _failing(app)
