"""Have a real API server judge each object that an upgrade creates or changes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chartquilt.base import progress
from chartquilt.base.once import kept_with
from chartquilt.checks.findings import UpgradeFinding
from chartquilt.install.applying import is_applied, updates_crds
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade, object_key
from chartquilt.kube.fields import differences, reordered
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import FieldPath, Key
from chartquilt.render.installation import Installation, Rendered, render_app
from chartquilt.render.target import Target
from chartquilt.render.template import mentions_crds
from chartquilt.rules.shared.upgrade_findings import about_change
from chartquilt.rules.shared.verdicts import (
    about_objection,
    is_conclusive,
    other_version,
    submission,
    surroundings,
)
from chartquilt.server.judge import judge
from chartquilt.server.programs import server_note
from chartquilt.server.submission import Submission
from chartquilt.server.surroundings import CRD, Surroundings, by_name, defines, group_and_kind
from chartquilt.server.verdict import Objection, ServerVerdict
from chartquilt.yaml.data import KeyPath, dig

_IMMUTABLE = re.compile(
    r"immutable|may not change|may not be changed|cannot change|updates .* forbidden"
    r"|can not be less than"
)


Judged = dict[Key, tuple[Resource, ServerVerdict]]
"""The objects of one release that the server has judged."""


def upgrade_verdicts(upgrade: Upgrade) -> list[tuple[ReleaseUpgrade, Judged]]:
    """Return each release that differs with its verdicts. Without ``--server`` there are none."""
    if not upgrade.new.server:
        return [(release, {}) for release in upgrade.releases]
    return list(zip(upgrade.releases, kept_with(upgrade, _ask_server), strict=True))


def is_about_change(objection: Objection, verdict: ServerVerdict) -> bool:
    """Return whether the server refuses that a field changes, and not what it holds."""
    return verdict.is_update and _IMMUTABLE.search(objection.message) is not None


def about_refused_update(
    release: ReleaseUpgrade, resource: Resource, objection: Objection
) -> UpgradeFinding:
    """Return the finding for one of the server's objections, at the line of the new template."""
    assert release.after is not None
    key, located = object_key(resource), about_objection(release.after, resource, objection)
    changes = release.changes(key, _changes_at(release, key, objection.path))
    found = about_change(release, key, located.message, located.severity, changes)
    finding = replace(found.finding, locations=located.locations, path=located.path)
    return replace(found, finding=finding)


def _ask_server(upgrade: Upgrade) -> list[Judged]:
    old, new = upgrade.old, upgrade.new
    kubernetes = new.target.kubernetes
    progress.say(server_note(kubernetes))
    around = _surroundings(upgrade.releases, old, new)
    redefined = set(map(defines, around.updated_crds))
    batches = [list(_submissions(one, old, new, redefined)) for one in upgrade.releases]
    found = judge(kubernetes, around, [[one for _, one in batch] for batch in batches])
    version = other_version(kubernetes)
    results = []
    for batch, verdicts in zip(batches, found, strict=True):
        judged: Judged = {}
        for (resource, _), verdict in zip(batch, verdicts, strict=True):
            if verdict and is_conclusive(verdict, version):
                judged[object_key(resource)] = resource, verdict
        results.append(judged)
    return results


def _changes_at(release: ReleaseUpgrade, key: Key, path: KeyPath) -> list[FieldPath]:
    """The changed fields at or below `path`; if there are none, all that changed."""
    if key not in release.old or key not in release.new:
        return [()]
    changed = list(differences(release.old[key], release.new[key]))
    names = [step for step in path if isinstance(step, str)]
    within = [p for p in changed if [s for s in p if isinstance(s, str)][: len(names)] == names]
    return within or changed


def _submissions(
    release: ReleaseUpgrade, old: Installation, new: Installation, redefined: set[tuple[str, str]]
) -> Iterator[tuple[Resource, Submission]]:
    """Each object that is new, has changed, or whose CRD has, with the object that it updates."""
    before, after = release.before, release.after
    if after is None:
        return
    earlier = {object_key(resource): resource for resource in before.resources} if before else {}
    in_place = {key for key, *_ in release.updated_in_place()}
    is_install = before is None or bool(release.reinstall_cause)
    for resource in after.resources:
        key = object_key(resource)
        was, now = release.old.get(key), release.new.get(key)
        same = was is not None and was == now and not reordered(was, now)
        if same and group_and_kind(resource.body) not in redefined:
            continue
        if not is_applied(after.release, resource) or _is_skipped(release, resource, new.target):
            continue
        one = submission(after, resource, new.target, "install" if is_install else "upgrade")
        if before and key in in_place and key in earlier:
            # Helm hands the fields of a client-side install over to server-side apply.
            made = replace(
                submission(before, earlier[key], old.target), server_side=one.server_side
            )
            forced = dig(after.release.spec, "upgrade", "force") is True
            one = replace(one, old=made, replaces=forced and not one.server_side)
        yield resource, one


def _is_skipped(release: ReleaseUpgrade, resource: Resource, target: Target) -> bool:
    """Whether the object lies in ``crds/``, and the release's policy leaves it out."""
    assert release.after is not None
    helm_release = release.after.release
    if resource.is_templated:
        return False
    if release.before is None or release.reinstall_cause:
        return helm_release.crds_policy("install") == "Skip"
    if object_key(resource) in release.old:
        return not updates_crds(helm_release, target)
    return helm_release.crds_policy("upgrade") == "Skip"


def _surroundings(
    releases: Sequence[ReleaseUpgrade], old: Installation, new: Installation
) -> Surroundings:
    """Return what the server holds while it judges the upgrade.

    That is the old CRDs until the old objects are made, and the new Namespaces and limits.
    """
    steady = _steady_renders(releases, new)
    before = [one.before for one in releases if one.before]
    after = [
        replace(
            one.after,
            resources=(*(r for r in one.after.resources if not _is_skipped(one, r, new.target)),),
        )
        for one in releases
        if one.after
    ]
    first = surroundings(replace(old, renders=(*steady, *before)))
    then = surroundings(replace(new, renders=(*steady, *after)))
    crds = by_name(one.body for one in first.of_kind(CRD))
    updated = [
        crd
        for name, crd in by_name(one.body for one in then.of_kind(CRD)).items()
        if crd.get("spec") != dig(crds, name, "spec")
    ]
    others = [one for one in then.objects if one.body.get("kind") != CRD]
    return Surroundings((*first.of_kind(CRD), *others), tuple(updated))


def _steady_renders(releases: Sequence[ReleaseUpgrade], new: Installation) -> tuple[Rendered, ...]:
    """The releases that do not differ, and may bring CRDs for those that do."""
    differing = {side.release.name for u in releases for side in (u.before, u.after) if side}
    names = [
        release.name
        for release in new.releases
        if release.name not in differing
        and release.chart is not None
        and release.chart.cached(mentions_crds, bool)
    ]
    return render_app(new, names, fixed=True).renders if names and differing else ()
