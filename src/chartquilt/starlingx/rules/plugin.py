"""A plugin is missing or bundled twice, or does not fit the application and its releases.

**Warning.** StarlingX would go on without a plugin, or without a part of it. The repository holds a
plugin that `app.plugins` does not name; two wheels overwrite each other; a wheel has the version
0.0.0; an entry point does not fit the application's name, its HelmReleases or the wheel's modules;
or `disabled_charts` has no effect.

```text
the plugin has no entry point for nova-api; did you mean 'nova_api'?
```

Cure: name the plugin's folder under [`app.plugins`](starlingx.md#bundle-plugins), or correct the
entry point in its `setup.cfg`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

from chartquilt.application import METADATA, PLUGINS
from chartquilt.base.errors import did_you_mean
from chartquilt.checks import locator
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation
from chartquilt.starlingx.plugin_contents import (
    UNBUILT,
    EntryPoints,
    PluginContents,
    distribution_name,
    plugins_in,
)
from chartquilt.starlingx.plugins import unlisted_plugins
from chartquilt.yaml.data import dig_list, dig_text

_APPLICATIONS = "systemconfig.helm_applications"
_OPERATORS = ("systemconfig.fluxcd.kustomize_ops", "systemconfig.app_lifecycle")


@rule("plugin", __doc__, renders=False)
def plugin(app: Installation) -> Iterator[Finding]:
    found = plugins_in(app.application.plugins)
    plugins = {file: one for file, one in found.items() if one}
    if not found:
        yield from _without_plugin(app)
        return
    clashes = list(_clashes(plugins))
    yield from clashes
    for file, one in plugins.items():
        yield from (_about(file, problem) for problem in _own_problems(one))
    # The bundle rule reports a wheel that cannot be read, and it may hold the entry points.
    if all(one and one.entry_points is not None for one in found.values()) and not clashes:
        groups: EntryPoints = {}
        for one in plugins.values():
            for group, points in (one.entry_points or {}).items():
                groups.setdefault(group, {}).update(points)
        first = max(plugins, key=lambda file: _APPLICATIONS in (plugins[file].entry_points or ()))
        yield from _entry_point_findings(app, first, groups)


def _label(file: str) -> str:
    return file.removesuffix(UNBUILT).partition("-")[2] if file.endswith(UNBUILT) else file


def _about(file: str, problem: str) -> Finding:
    member = f"{PLUGINS}/{_label(file)}"
    return Finding(f"{_label(file)} {problem}", severity="warning", locations=(Location(member),))


def _without_plugin(app: Installation) -> Iterator[Finding]:
    if app.provenance and (folders := unlisted_plugins(app.provenance.project)):
        project = app.provenance.project
        yield Finding(
            f"the tarball has no plugin, though the repository holds one in {folders[0]}\n"
            "name that folder under app.plugins",
            severity="warning",
            locations=(Location(project.file.name, project.nodes.line_of("app"), in_project=True),),
        )
    elif app.application.disabled:
        yield Finding(
            "without a plugin, StarlingX ignores disabled_charts and installs every release",
            severity="warning",
            locations=(locator.in_member(app.application, METADATA, ("disabled_charts",)),),
        )


def _clashes(plugins: Mapping[str, PluginContents]) -> Iterator[Finding]:
    for (file, one), (other_file, other) in combinations(plugins.items(), 2):
        differ = [p for p, digest in one.modules.items() if other.modules.get(p, digest) != digest]
        if one.name and one.name == other.name:
            what = f"are two versions of {one.name}"
        elif differ and one.version and other.version:
            what = f"both hold {differ[0]}"
        else:
            continue
        order = "StarlingX unpacks one over the other, in no fixed order"
        yield _about(other_file, f"and {_label(file)} {what}\n{order}")


def _own_problems(one: PluginContents) -> Iterator[str]:
    if re.fullmatch(r"0(\.0)*", one.version):
        yield f"has the stand-in version {one.version}"
    if one.entry_points is None:
        yield "has entry points that only a build can read, so they are not checked"
    targets = {
        target.partition(":")[0].strip(): name
        for group, points in (one.entry_points or {}).items()
        if group.startswith("systemconfig.") and group != _APPLICATIONS
        for name, target in points.items()
    }
    own = {module: name for module, name in targets.items() if not module.startswith("sysinv.")}
    for module, name in own.items():
        if not _has_module(one, module):
            yield f"lacks the module {module} of its entry point {name}"
    for package in sorted({module.partition(".")[0] for module in own if _has_module(one, module)}):
        if distribution_name(package) != one.name:
            yield (
                f"is called {one.name}, but its package {package}\n"
                "StarlingX looks the wheel up by the package's name, and drops the plugin"
            )


def _has_module(one: PluginContents, module: str) -> bool:
    files = [f"{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py")]
    # A project's folder may keep its packages below src/.
    below = () if one.version else tuple(f"/{file}" for file in files)
    return any(path in files or path.endswith(below) for path in one.modules)


def _without_order_number(entry: str) -> str:
    """An entry point's name without the numbers that order it: nova of 013_nova."""
    return re.sub(r"^\d{3}_|_\d{3}$", "", entry)


def _plugin_name(application: str) -> str:
    return "openstack" if application.endswith("openstack") else application


def _entry_point_findings(app: Installation, file: str, groups: EntryPoints) -> Iterator[Finding]:
    """Yield each way in which the entry points do not fit the application's name or releases."""
    name = _plugin_name(dig_text(app.application.metadata, "app_name"))
    declared = groups.get(_APPLICATIONS, {})
    chosen = [group for entry, group in declared.items() if _plugin_name(entry) == name]
    if not chosen:
        others = f", only {', '.join(declared)}" if declared else ""
        yield _about(file, f"has no entry point {name} in {_APPLICATIONS}{others}")
        return
    for group in _OPERATORS:
        if (entries := groups.get(group)) and name not in map(_without_order_number, entries):
            yield _about(file, f"has no entry point {name} in {group}, only {', '.join(entries)}")
    served = [_without_order_number(entry) for group in chosen for entry in groups.get(group, ())]
    if not served:
        yield _about(file, f"names the entry point group {chosen[0]}, which is empty")
    elif not app.flux.failures:
        yield from _releases(app, file, served)


def _releases(app: Installation, file: str, served: list[str]) -> Iterator[Finding]:
    names = [release.name for release in app.releases]
    # A library chart has no release, and may still have an entry point.
    libraries = {c.name for c in app.application.charts} - {r.chart_name for r in app.releases}
    spare = [one for one in served if one not in names and not one.endswith(tuple(libraries))]
    lacking = [release for release in app.releases if release.name not in served]
    for release in lacking:
        message = (
            f"the plugin has no entry point for {release.name}{did_you_mean(release.name, spare)}\n"
            "StarlingX writes no overrides for the release, and does not wait for it"
        )
        yield about_manifest(app, release, ("metadata", "name"), message, "warning")
    if not lacking:  # Otherwise a spare entry point is likely the misspelt one.
        for one in spare:
            yield _about(file, f"has an entry point for {one}, but no HelmRelease has that name")
    for index, one in enumerate(dig_list(app.application.metadata, "disabled_charts")):
        if one not in (*served, *names):
            yield Finding(
                f"disabled_charts names {one}, but StarlingX goes by the names of HelmReleases"
                + did_you_mean(str(one), names),
                severity="warning",
                locations=(
                    locator.in_member(app.application, METADATA, ("disabled_charts", index)),
                ),
            )
