"""An upgrade from one version of an application to the next, as Flux carries it out.

Flux leaves a release alone if nothing about it changes. It upgrades one that does change, unless
the change gives it another identity: then it uninstalls the release and installs it anew. This
module alone decides which. It follows ``ReleaseTargetChanged`` in helm-controller's
internal/action/verify.go, and its caller ``reconcileRelease``.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from chartquilt.base.once import lazy
from chartquilt.install.applying import is_kept
from chartquilt.install.manifests import ManifestChanges, Removal
from chartquilt.install.model import Model, model_of
from chartquilt.install.parts import ReleaseKey, key_of
from chartquilt.kube.hooks import hook_events
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import FieldPath, Key, Objects, shape_object
from chartquilt.render.installation import Installation, Rendered, render_release
from chartquilt.render.noise import is_fresh
from chartquilt.render.release import Action, Release
from chartquilt.yaml.data import dig


class ChangedField(NamedTuple):
    """A field that differs between the versions. The empty path stands for the whole object."""

    release: str
    """The release's label."""
    key: Key
    path: FieldPath


@dataclass(frozen=True)
class Publication:
    """What is known of whether the old version's charts were published."""

    revision: str | None = None
    """The git revision that has them, and may not have been released. None for a tarball."""
    is_between_tarballs: bool = False
    """Whether both versions are tarballs, which may then be two trial builds."""


@dataclass(frozen=True, eq=False)
class ReleaseUpgrade:
    """One release's objects before and after, in the comparable form of `kube.shape`."""

    release: str
    """The release's label."""
    old: Objects
    new: Objects
    disabled: bool = False
    before: Rendered | None = None
    after: Rendered | None = None
    """The renders that `old` and `new` were shaped from."""
    failure: Rendered | None = None
    """The upgrade's own render, where only that fails. `after` is then an install's."""
    drawn_anew: Collection[tuple[Key, FieldPath]] = ()
    """The fields of `new` that chance or the clock make others in every upgrade."""

    @lazy
    def reinstall_cause(self) -> str:
        """The setting whose change makes Flux install the release anew; empty if none does."""
        if self.before is None or self.after is None:
            return ""
        return _changed_identity(self.before.release, self.after.release)

    def was_ordinary(self, key: Key) -> bool:
        """Return whether the old release records the object: it is no hook, nor from ``crds/``."""
        return key in self.old and not _is_hook(self.old[key]) and key not in self._old_crds

    def is_ordinary(self, key: Key) -> bool:
        """Return whether the new release records the object: it is no hook, nor from ``crds/``."""
        return key in self.new and not _is_hook(self.new[key]) and key not in self._new_crds

    def updated_in_place(self) -> Iterator[tuple[Key, Any, Any]]:
        """Yield the key, old body and new body of each object that Helm updates.

        Helm makes a hook anew, and so it does a Job whose name differs at every upgrade.
        """
        for key, new in self.new.items():
            old = self.old.get(key)
            if old is None or _is_hook(old) or _is_hook(new):
                continue
            if key.kind == "Job" and is_fresh(key.name):
                continue
            if not self.reinstall_cause or is_kept(old):
                yield key, old, new

    def changes(self, key: Key, paths: Iterable[FieldPath]) -> tuple[ChangedField, ...]:
        """Return the fields at `paths` of one of this release's objects."""
        return tuple(ChangedField(self.release, key, path) for path in paths)

    @lazy
    def _old_crds(self) -> set[Key]:
        return _only_in_crds(self.before)

    @lazy
    def _new_crds(self) -> set[Key]:
        return _only_in_crds(self.after)


@dataclass(frozen=True, eq=False)
class ManifestUpgrade(ReleaseUpgrade):
    """The objects of the manifests before and after. Helm's annotations mean nothing on them."""

    fate: ManifestChanges = field(kw_only=True)
    app: Installation = field(kw_only=True)
    """The new version."""

    def updated_in_place(self) -> Iterator[tuple[Key, Any, Any]]:
        """Yield the key, old body and new body of each object that is applied over the old one."""
        for key, new in self.new.items():
            if key not in self.old or self.fate.new[key].is_encrypted:
                continue
            removal = self.fate.removal(key)
            if removal is None or removal.unless:
                yield key, self.old[key], new

    def changes(self, key: Key, paths: Iterable[FieldPath]) -> tuple[ChangedField, ...]:
        """Return no field, as no patch reaches the manifests."""
        return ()


@dataclass(frozen=True)
class Uninstall:
    """A release that Helm uninstalls in the course of the upgrade."""

    release: Release
    """As the old version has it."""
    objects: ReleaseUpgrade
    """It has no `before` where the old version does not render."""
    removal: Removal
    successor: Release | None
    """The release that is then installed in its place."""


@dataclass(frozen=True, eq=False)
class Upgrade:
    """The upgrade of a cluster that runs `old` to `new`.

    Each side needs the renders of the releases that differ, with fixed random and clock functions.
    A release without a render is taken to be unchanged.
    """

    old: Installation
    new: Installation
    compared: Sequence[ReleaseUpgrade] | None = None
    """The releases that differ, where the caller has shaped their objects already."""
    unchanged: Sequence[ReleaseUpgrade] = ()
    """Releases that stay as they are, but may read a ConfigMap or Secret that another changes."""
    rehashed: bool = False
    """Whether both sides carry one build's config hashes, which a real build would make anew."""
    publication: Publication | None = None
    """None where the old side was never a version of its own, such as a state in mid-series."""

    def reinstall_cause(self, release: Release) -> str:
        """Return the setting whose change makes Flux install a release of `new` anew, if any."""
        earlier = self._installed_before(release)
        return _changed_identity(earlier, release) if earlier else ""

    def action(self, release: Release) -> Action:
        """Return whether Helm upgrades a release of `new`, or installs it."""
        if self._installed_before(release) and not self.reinstall_cause(release):
            return "upgrade"
        return "install"

    @lazy
    def releases(self) -> Sequence[ReleaseUpgrade]:
        """The objects of each release that differs. One that fails to render is left out."""
        if self.compared is not None:
            return self.compared
        before, after = _by_key(self.old.renders), _by_key(self.new.renders)
        found = []
        for key, latest in (before | after).items():
            old, new = before.get(key), after.get(key)
            if (old and old.error) or (new and new.error) or (old and new and _is_same(old, new)):
                continue
            label, disabled = latest.release.label, latest.release.disabled
            found.append(
                ReleaseUpgrade(label, _shaped(old), _shaped(new), disabled, before=old, after=new)
            )
        return found

    @lazy
    def manifests(self) -> ManifestUpgrade:
        """The objects that no chart renders."""
        return manifest_upgrade(self.old, self.new)

    @lazy
    def deployed(self) -> Sequence[ReleaseUpgrade]:
        """`releases` as they reach the cluster: with the old chart, where Flux keeps that."""
        return [self._with_old_chart(one) if _keeps_chart(one) else one for one in self.releases]

    @lazy
    def uninstalls(self) -> list[Uninstall]:
        """The releases that go, and those that are installed anew."""
        compared = {key_of(one.before.release): one for one in self.releases if one.before}
        later = {key_of(one): one for one in self.new.releases}
        found = []
        for key, release in self._old_releases.items():
            objects, successor = compared.get(key), later.get(key)
            removal = self.manifests.fate.uninstall(release)
            if removal and successor and successor.disabled:
                successor = None
            if successor and (removal is None or removal.unless):
                # A release that differs is known by its renders, which may lie in mid-series.
                cause = objects.reinstall_cause if objects else self.reinstall_cause(successor)
                removal = Removal(f"its {cause} changes") if cause else removal
            if removal:
                objects = objects or self._unchanged(release, successor)
                found.append(Uninstall(release, objects, removal, successor))
        return found

    @lazy
    def model(self) -> Model:
        """The order model of the releases that Flux acts on, started from the old objects."""
        before = _by_key(self.old.renders)
        renders, upgraded, uninstalled = [], set(), set()
        for one in self.new.renders:
            key = key_of(one.release)
            old = before.get(key)
            # Without the old objects, nothing can be said of a release's upgrade.
            is_switched = old is not None and old.release.disabled != one.release.disabled
            if old and not is_switched and (old.error or _is_same(old, one)):
                continue
            renders.append(one)
            if old and self.action(one.release) == "upgrade":
                upgraded.add(key)
            elif old and self.reinstall_cause(one.release):
                uninstalled.add(key)
        dropped = (one for one in self.uninstalls if not one.successor and not one.removal.unless)
        uninstalled |= {key_of(one.release) for one in dropped}
        new = replace(self.new, renders=tuple(renders))
        return Model(new, model_of(self.old), upgraded, uninstalled)

    @lazy
    def _old_releases(self) -> dict[ReleaseKey, Release]:
        return {key_of(release): release for release in self.old.releases}

    def _unchanged(self, release: Release, successor: Release | None) -> ReleaseUpgrade:
        """Return the objects of an old release that was not compared."""
        rendered = render_release(self.old, release, fixed=True)
        objects = _shaped(rendered)
        before = None if rendered.error else rendered
        new, after = (objects, before) if successor else ({}, None)
        return ReleaseUpgrade(
            release.label, objects, new, release.disabled, before=before, after=after
        )

    def _with_old_chart(self, one: ReleaseUpgrade) -> ReleaseUpgrade:
        assert one.before is not None
        assert one.after is not None
        old, new = one.before.release, one.after.release
        if (old.values.data, old.spec) != (new.values.data, new.spec):
            rendered = render_release(self.new, replace(new, chart=old.chart), fixed=True)
            if not rendered.error:
                return replace(one, new=_shaped(rendered), after=rendered)
        return replace(one, new=one.old, after=one.before)

    def _installed_before(self, release: Release) -> Release | None:
        """Return the old version of `release`; None if there is none, or it is turned on only now.

        One that is disabled on both sides is judged as on a cluster where a user has turned it on.
        """
        earlier = self._old_releases.get(key_of(release))
        if earlier is None or (earlier.disabled and not release.disabled):
            return None
        return earlier


def manifest_upgrade(old: Installation, new: Installation) -> ManifestUpgrade:
    """Return the objects of both versions' manifests. One that Flux leaves alone stays as it is."""
    fate = ManifestChanges(old, new)
    before = {key: shape_object(found.body) for key, found in fate.old.items()}
    after = {}
    for key, found in fate.new.items():
        stays = key in before and (found.body == fate.old[key].body or fate.is_left_alone(key))
        after[key] = before[key] if stays else shape_object(found.body)
    return ManifestUpgrade("(manifests)", before, after, fate=fate, app=new)


def object_key(resource: Resource) -> Key:
    """Return what identifies an object within its release."""
    return Key(resource.kind, resource.namespace, resource.name)


def _changed_identity(old: Release, new: Release) -> str:
    """Return the first setting that makes `new` another Helm release than `old`, if any."""
    if old.target_namespace != new.target_namespace:
        return "targetNamespace"
    if old.storage_namespace != new.storage_namespace:
        return "storageNamespace"
    if old.helm_name != new.helm_name:
        return "release name"
    in_place = dig(new.spec, "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate"
    if old.chart and new.chart and old.chart.name != new.chart.name and not in_place:
        return "chart's name"
    return ""


def _keeps_chart(one: ReleaseUpgrade) -> bool:
    """Return whether a chart in the Flux repository changes, and Flux does not package it anew.

    Under ``reconcileStrategy: ChartVersion`` it does so only for another version or HelmChart. This
    follows ``Build`` in source-controller's internal/helm/chart/builder_local.go.
    """
    if one.before is None or one.after is None:
        return False
    old, new = one.before.release, one.after.release
    if not (old.chart and new.chart and new.is_fetched and new.source.folder):
        return False
    if new.source.by_revision or old.source != new.source or key_of(old) != key_of(new):
        return False
    is_same_version = (old.chart.name, old.chart.version) == (new.chart.name, new.chart.version)
    return is_same_version and old.chart.digest != new.chart.digest


def _is_same(old: Rendered, new: Rendered) -> bool:
    """Return whether all that decides a release's objects is equal in the two renders."""
    return bool(new.key) and (old.key, old.release.spec) == (new.key, new.release.spec)


def _by_key(renders: Iterable[Rendered]) -> dict[ReleaseKey, Rendered]:
    return {key_of(one.release): one for one in renders}


def _shaped(rendered: Rendered | None) -> Objects:
    if rendered is None:
        return {}
    return {object_key(one): shape_object(one.body) for one in rendered.resources}


def _only_in_crds(rendered: Rendered | None) -> set[Key]:
    """Return the objects that ``crds/`` holds and no template makes."""
    resources = rendered.resources if rendered else ()
    templated = {object_key(one) for one in resources if one.is_templated}
    return {object_key(one) for one in resources} - templated


def _is_hook(body: Any) -> bool:
    return hook_events(body) is not None
