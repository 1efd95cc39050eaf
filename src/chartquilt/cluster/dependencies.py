"""Which releases Flux makes a release wait for, and the names that tell releases apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig, dig_list, dig_text

_Name = tuple[str, str]


def by_label(releases: Sequence[Release]) -> dict[str, Release]:
    """By name; by ``namespace/name`` where two share one."""
    names = Counter(release.name for release in releases)
    return {r.name if names[r.name] == 1 else f"{r.namespace}/{r.name}": r for r in releases}


def awaited_releases(releases: Sequence[Release], app: Installation | None) -> dict[str, list[str]]:
    """By label: those that come first, by its own ``dependsOn`` or its Kustomization's."""
    labelled = by_label(releases)
    labels = {(r.namespace, r.name): label for label, r in labelled.items()}
    applied: dict[_Name | None, list[str]] = {}
    for label, release in labelled.items():
        applied.setdefault(release.manifest.applied_by, []).append(label)
    first = _Kustomizations(app)
    return {
        label: [
            *(labels[name] for name in release.depends_on if name in labels),
            *(
                other
                for name in sorted(first.before(release.manifest.applied_by))
                for other in applied.get(name, ())
                if other != label
            ),
        ]
        for label, release in labelled.items()
    }


def awaited_in_vain(release: Release, app: Installation) -> list[str]:
    """What its ``dependsOn`` names that is neither installed here nor external."""
    disabled = {(r.namespace, r.name): r.disabled for r in app.releases}
    return [
        f"{name} (disabled)"
        if (namespace, name) in disabled
        else f"{name} (not in the application's namespace {namespace})"
        for namespace, name in release.depends_on
        if disabled.get((namespace, name), not app.flux.skipped)
        and f"HelmRelease/{name}" not in app.external
    ]


class _Kustomizations:
    """The Flux Kustomizations of a repository."""

    def __init__(self, app: Installation | None) -> None:
        objects = app.flux.objects if app else ()
        self._all = {(o.namespace, o.name): o for o in objects if o.kind == "Kustomization"}

    def before(self, name: _Name | None) -> set[_Name]:
        """Those whose releases are ready before this one is applied."""
        own = self._reached(name, parents_only=True)
        return {one for one in self._reached(name) - own if self._waits(one)}

    def _waits(self, name: _Name) -> bool:
        """Without a health check, a Kustomization is ready as soon as it is applied."""
        spec = dig(self._all[name].body, "spec")
        return bool(dig(spec, "wait") or dig(spec, "healthChecks"))

    def _reached(self, start: _Name | None, *, parents_only: bool = False) -> set[_Name]:
        found: set[_Name] = set()
        todo = [start]
        while todo:
            if (name := todo.pop()) in self._all and name not in found:
                found.add(name)
                one = self._all[name]
                todo.append(one.applied_by)
                for entry in () if parents_only else dig_list(one.body, "spec", "dependsOn"):
                    namespace = dig_text(entry, "namespace") or one.namespace
                    todo.append((namespace, dig_text(entry, "name")))
        return found
