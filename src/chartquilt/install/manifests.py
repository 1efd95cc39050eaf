"""What an upgrade does to the objects of the manifests, which no chart renders.

Under Flux each has a Kustomization. This follows ``apply``, ``prune``, ``deleteObjects`` and
``finalizerShouldDeleteResources`` in kustomize-controller's
internal/controller/kustomization_controller.go. Where the manifests do not hold the Kustomization
that applies them, it is taken to prune, as that of ``flux bootstrap`` does.

StarlingX runs ``kubectl apply``, which prunes nothing. It then uninstalls each release whose name
the new version lacks, and deletes what lay in its folder: see ``_cleanup_post_update`` in sysinv's
conductor/kube_app.py.
"""

from __future__ import annotations

import posixpath
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.install import graph
from chartquilt.kube.resource import namespace_of
from chartquilt.kube.shape import Key
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig, dig_map, dig_text

_GROUP = "kustomize.toolkit.fluxcd.io"
NO_PRUNE = f"{_GROUP}/prune: disabled"

_Applier = tuple[str, str] | None
"""A Kustomization's namespace and name. None is the one at which Flux starts."""


@dataclass(frozen=True)
class Removal:
    """Why an object or a release is deleted."""

    cause: str
    """A clause, such as ``Kustomization/apps prunes it``."""
    unless: str = ""
    """A clause that says what would save it; empty where nothing does."""


class _Side:
    """The objects of one version's manifests, and the Kustomizations that apply them."""

    def __init__(self, app: Installation) -> None:
        self.objects = {manifest_key(found): found for found in app.flux.objects}
        self.kustomizations: dict[_Applier, FluxObject] = {}
        self._root: _Applier = None
        for found in app.flux.kustomizations:
            if found.applied_by == (found.namespace, found.name):
                self._root = found.applied_by
                self.kustomizations[None] = found
            else:
                self.kustomizations[found.namespace, found.name] = found

    def applier(self, found: FluxObject) -> _Applier:
        return None if found.applied_by == self._root else found.applied_by

    def spec(self, applier: _Applier) -> dict[str, Any]:
        found = self.kustomizations.get(applier)
        return dig_map(found.body, "spec") if found else {"prune": True}

    def label(self, applier: _Applier) -> str:
        found = self.kustomizations.get(applier)
        return f"Kustomization/{found.name}" if found else "the cluster's Kustomization"

    def depends_on(self, applier: _Applier, other: _Applier) -> bool:
        """Return whether `applier` takes up a revision only after `other` has applied it."""

        def needs(one: _Applier) -> list[_Applier]:
            found = self.kustomizations.get(one)
            named = found.depends_on if found else ()
            return [None if key == self._root else key for key in named]

        return other in graph.walk([applier], needs)


class ManifestChanges:
    """The fate of each object of the manifests, from `old` to `new`."""

    def __init__(self, old: Installation, new: Installation) -> None:
        self._old_app, self._new_app = old, new
        self._installer = new.application.installer
        self._old, self._new = _Side(old), _Side(new)
        self.old, self.new = self._old.objects, self._new.objects
        if self._installer == "user":
            self.old, self.new = {}, {}

    def is_left_alone(self, key: Key) -> bool:
        """Return whether Flux is told not to update an object that both versions have."""
        old, new = self.old[key], self.new[key]
        is_skipped = _is_ignored(old) or _is_ignored(new) or _is_marked(new, "ssa", "ifnotpresent")
        return self._installer == "flux" and is_skipped

    def is_forced(self, key: Key) -> bool:
        """Return whether Flux deletes the object and makes it anew, if an update is refused."""
        old, new = self.old[key], self.new[key]
        is_marked = _is_marked(old, "force", "enabled") or _is_marked(new, "force", "enabled")
        forces = self._new.spec(self._new.applier(new)).get("force") is True
        return self._installer == "flux" and (forces or is_marked)

    def removal(self, key: Key) -> Removal | None:
        """Return why an old object is deleted; None if it is not."""
        if self._installer == "flux":
            return self._pruning(key)
        if key not in self.new and posixpath.dirname(self.old[key].member) in self._dropped_folders:
            return Removal("StarlingX deletes the manifests of a release that it uninstalls")
        return None

    def uninstall(self, release: Release) -> Removal | None:
        """Return why an old release is uninstalled along with its HelmRelease; None if it is not.

        Flux leaves a suspended one installed: see ``reconcileDelete`` in helm-controller.
        """
        if self._installer == "starlingx" and self._is_dropped(release):
            return Removal("the new version does not install it")
        if self._installer != "flux" or release.spec.get("suspend") is True:
            return None
        return self._pruning(manifest_key(release.manifest), "its HelmRelease")

    def _is_dropped(self, release: Release) -> bool:
        """Return whether StarlingX uninstalls it. One that stays disabled may be turned on."""
        twins = self._new_releases.get(release.helm_name)
        if twins:
            return not release.disabled and all(one.disabled for one in twins)
        # Where only the release's name changes, Flux has uninstalled it already.
        return manifest_key(release.manifest) not in self.new

    @lazy
    def _new_releases(self) -> dict[str, list[Release]]:
        """The new version's releases, by their names in Helm."""
        found = defaultdict(list)
        for release in self._new_app.releases:
            found[release.helm_name].append(release)
        return found

    @lazy
    def _dropped_folders(self) -> set[str]:
        dropped, kept = set(), set()
        for release in self._old_app.releases:
            folder = posixpath.dirname(release.manifest.member)
            if self._is_dropped(release):
                dropped.add(folder)
            else:
                kept.add(folder)
        return dropped - kept

    def _pruning(self, key: Key, what: str = "it", seen: tuple[Key, ...] = ()) -> Removal | None:
        """Return why Flux deletes an old object, which the cause calls `what`."""
        found = self.old[key]
        # The marks that count are those in the cluster, and so the old ones.
        if key in seen or _is_ignored(found) or _is_marked(found, "prune", "disabled"):
            return None
        owner = self._old.applier(found)
        removal = self._with_owner(owner, what, (*seen, key))
        if key in self.new and self._new.applier(self.new[key]) == owner:
            return removal
        is_owner_left = owner is None or owner in self._new.kustomizations
        if removal is None and is_owner_left:
            removal = self._by_owner(owner, what)
        if removal is None:
            return None
        if key in self.new:
            return self._moved(removal, owner, self._new.applier(self.new[key]))
        if self._has_new_gaps:
            return replace(removal, unless="it now lies in a part that was not read")
        return removal

    def _with_owner(self, owner: _Applier, what: str, seen: tuple[Key, ...]) -> Removal | None:
        """Return the removal of all that a Kustomization applied, if it is itself deleted."""
        if owner is None or owner not in self._old.kustomizations:
            return None
        spec = self._old.spec(owner)
        policy = dig_text(spec, "deletionPolicy") or "MirrorPrune"
        deletes = spec.get("prune") is True if policy == "MirrorPrune" else policy != "Orphan"
        if not deletes or spec.get("suspend") is True:
            return None
        own = self._pruning(manifest_key(self._old.kustomizations[owner]), seen=seen)
        if own is None:
            return None
        return Removal(f"{self._old.label(owner)} is pruned, and takes {what} along", own.unless)

    def _by_owner(self, owner: _Applier, what: str) -> Removal | None:
        """Return the removal of an object that a Kustomization no longer has."""
        before, after = (side.spec(owner).get("prune") is True for side in (self._old, self._new))
        cause = f"{self._old.label(owner)} prunes {what}"
        if before and after:
            return Removal(cause)
        # A Kustomization may see the new revision before its own new spec, or after it.
        if before or after:
            return Removal(cause, "its prune, which changes too, is off at that moment")
        return None

    def _moved(self, removal: Removal, owner: _Applier, heir: _Applier) -> Removal | None:
        """Return the removal of an object that moves. It is spared once `heir` has it."""
        if owner in self._new.kustomizations and self._new.depends_on(owner, heir):
            if self._old.depends_on(owner, heir):
                return None
            is_race = True
        elif owner is not None and owner not in self._new.kustomizations:
            # A Kustomization applies all that it has before it prunes the owner.
            if self._old.applier(self._old.kustomizations[owner]) == heir:
                return None
            is_race = heir is None or heir in self._old.kustomizations
        else:
            exists = heir is None or heir in self._old.kustomizations
            is_race = exists and not self._new.depends_on(heir, owner)
        label = self._new.label(heir)
        unless = removal.unless or (f"{label} applies it first" if is_race else "")
        return Removal(f"{removal.cause}, as it moves to {label}", unless)

    @lazy
    def _has_new_gaps(self) -> bool:
        known = {one.message for one in self._old_app.flux.skipped}
        new = self._new_app.flux
        return bool(new.failures) or any(one.message not in known for one in new.skipped)


def manifest_key(found: FluxObject) -> Key:
    """Return what identifies an object of the manifests."""
    return Key(found.kind, namespace_of(found.body, "default"), found.name)


def _is_ignored(found: FluxObject) -> bool:
    return _is_marked(found, "reconcile", "disabled") or _is_marked(found, "ssa", "ignore")


def _is_marked(found: FluxObject, name: str, value: str) -> bool:
    """Return whether a label or an annotation has the value, in any case."""
    key = f"{_GROUP}/{name}"
    marks = (dig(found.body, "metadata", field, key) for field in ("labels", "annotations"))
    return any(str(mark).lower() == value for mark in marks)
