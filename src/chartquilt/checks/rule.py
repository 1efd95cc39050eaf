"""A rule is a function from the rendered application to findings, with a stable id."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chartquilt.base import cache
from chartquilt.base.yamlread import KeyPath
from chartquilt.checks import locate
from chartquilt.checks.finding import Finding, Severity, Spot
from chartquilt.render.app import App, Rendered
from chartquilt.render.release import Release
from chartquilt.render.resource import Resource

Check = Callable[[App], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    id: str
    summary: str
    check: Check
    renders: bool
    profiles_quiet: bool
    prepare: Callable[[App], object] | None


def rule(
    id: str,
    *,
    renders: bool = True,
    profiles_quiet: bool = False,
    prepare: Callable[[App], object] | None = None,
) -> Callable[[Check], Rule]:
    """Declare a rule in a module of `checks.rules`. Its docstring's first line is its summary.

    One that needs no `renders` runs once, while Helm works; the others run for each profile.
    With `profiles_quiet`, a finding under the plain values is dropped if some profile cures it.
    `prepare` fills the cache, while Helm works, with what needs no render.
    """

    def declare(check: Check) -> Rule:
        summary = (inspect.getdoc(check) or "").partition("\n")[0]
        return Rule(id, summary, check, renders, profiles_quiet, prepare)

    return declare


def all_rules() -> list[Rule]:
    package = importlib.import_module("chartquilt.checks.rules")
    modules = [
        importlib.import_module(f"{package.__name__}.{module.name}")
        for module in pkgutil.iter_modules(package.__path__)
    ]
    found = {r.id: r for module in modules for r in vars(module).values() if isinstance(r, Rule)}
    return [found[id] for id in sorted(found)]


def about_object(
    rendered: Rendered,
    resource: Resource,
    path: KeyPath,
    message: str,
    severity: Severity = "error",
    *,
    value: bool = True,
) -> Finding:
    """A finding at `path` in an object. Without `value`, the key is at fault, not what it holds."""
    return Finding(
        message,
        severity=severity,
        release=rendered.release.name,
        namespace=resource.namespace,
        object=resource.label,
        spots=locate.in_templates(rendered.release, resource, path, value=value)[:1],
    )


def about_release(
    release: Release, spot: Spot, message: str, severity: Severity = "error"
) -> Finding:
    return Finding(
        message, severity=severity, release=release.name, namespace=release.namespace, spots=(spot,)
    )


def about_manifest(
    app: App, release: Release, path: KeyPath, message: str, severity: Severity = "error"
) -> Finding:
    """A finding at `path` in a HelmRelease."""
    return Finding(
        message,
        severity=severity,
        release=release.name,
        namespace=release.namespace,
        object=f"HelmRelease/{release.name}",
        spots=(locate.in_manifests(app.bundle, release.manifest, path),),
    )


def releases_beside(app: App, member: str) -> list[Release]:
    """The releases whose HelmRelease lies in the folder of `member`."""
    folder = member.rpartition("/")[0]
    return [r for r in app.releases if r.manifest.member.rpartition("/")[0] == folder]


def each_release(
    app: App, check: Callable[[Rendered], Iterable[Finding]], *inputs: object
) -> list[Finding]:
    """Run `check` on every release that rendered, through the cache.

    It may read the release, its resources and `inputs`, and nothing else of the application.
    """
    findings: list[Finding] = []
    for rendered in app.renders:
        if not rendered.error:
            about = rendered.key, locate.searched(rendered.release)
            key = cache.key(check.__module__, check.__qualname__, about, inputs)
            known = cache.recall(key, list[Finding])
            if known is None:
                cache.remember(key, known := list(check(rendered)))
            findings += known
    return findings
