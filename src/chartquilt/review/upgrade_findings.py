"""What will go wrong in an upgrade: changes that the API server refuses, and what Helm deletes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chartquilt.base import progress
from chartquilt.checks.findings import Finding, Severity
from chartquilt.checks.rules.server import about_objection
from chartquilt.checks.runs import is_applied
from chartquilt.checks.verdicts import is_conclusive, other_version, submission, surroundings
from chartquilt.install.applying import updates_crds
from chartquilt.kube.fields import differences, reordered
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import FieldPath, Key
from chartquilt.render.installation import Installation, Rendered, render_app
from chartquilt.render.target import Target
from chartquilt.render.template import mentions_crds
from chartquilt.review.upgrade import Upgrade, immutable_changes, key_of
from chartquilt.review.upgrade_deletions import deletions
from chartquilt.server.judge import judge
from chartquilt.server.programs import server_note
from chartquilt.server.submission import Submission
from chartquilt.server.surroundings import CRD, Surroundings, by_name, defines, group_and_kind
from chartquilt.server.verdict import Objection, ServerVerdict
from chartquilt.yaml.data import KeyPath, dig

_IMMUTABLE = re.compile(
    r"immutable|may not change|may not be changed|cannot change|updates .* forbidden"
)

_Judged = dict[Key, tuple[Resource, ServerVerdict]]


def upgrade_findings(
    upgrades: Sequence[Upgrade], old: Installation, new: Installation, *, server: bool = False
) -> list[Finding]:
    """For the releases that differ. With `server`, a real API server judges each change."""
    judged = _ask_server(upgrades, old, new) if server else [{} for _ in upgrades]
    refused = [
        f for pair in zip(upgrades, judged, strict=True) for f in _refusals(*pair, new.target)
    ]
    return [*deletions(upgrades), *refused]


def _refusals(upgrade: Upgrade, judged: _Judged, target: Target) -> Iterator[Finding]:
    """Our own finding stands where the server agrees with it, or has not judged the update."""
    named: dict[Key, list[KeyPath]] = {}
    for key, path, finding in immutable_changes(upgrade, target.kubernetes):
        verdict = judged[key][1] if key in judged else None
        # Only the target knows its default StorageClass.
        is_open = path[-1] == "storageClassName"
        if is_open or not (verdict and verdict.is_update and verdict.clears(path)):
            named.setdefault(key, []).append(path)
            yield finding
    for key, (resource, verdict) in judged.items():
        for one in verdict.objections:
            if not (_is_about_change(one, verdict) and any(map(one.concerns, named.get(key, ())))):
                yield _finding(upgrade, key, resource, one, verdict)


def _is_about_change(objection: Objection, verdict: ServerVerdict) -> bool:
    return verdict.is_update and _IMMUTABLE.search(objection.message) is not None


def _finding(
    upgrade: Upgrade, key: Key, resource: Resource, objection: Objection, verdict: ServerVerdict
) -> Finding:
    assert upgrade.after is not None
    located = about_objection(upgrade.after, resource, objection)
    rule, message = "server", located.message
    severity: Severity = located.severity
    if _is_about_change(objection, verdict):
        rule = "immutable-field"
        message = (
            f"the API server refuses the change, so the upgrade will fail: {objection.message}"
        )
        message += f"\nundo the change, rename the {key.kind}, or delete it before the upgrade"
        if dig(upgrade.old[key], "spec", "ttlSecondsAfterFinished") is not None:
            severity = "warning"
    causes = upgrade.causes(key, _changes_at(upgrade, key, objection.path))
    found = upgrade.finding(rule, severity, key, message, causes)
    return replace(found, locations=located.locations, path=located.path)


def _changes_at(upgrade: Upgrade, key: Key, path: KeyPath) -> list[FieldPath]:
    """The changed fields at or below `path`; if there are none, all that changed."""
    if key not in upgrade.old or key not in upgrade.new:
        return [()]
    changed = list(differences(upgrade.old[key], upgrade.new[key]))
    names = [step for step in path if isinstance(step, str)]
    within = [p for p in changed if [s for s in p if isinstance(s, str)][: len(names)] == names]
    return within or changed


def _ask_server(upgrades: Sequence[Upgrade], old: Installation, new: Installation) -> list[_Judged]:
    kubernetes = new.target.kubernetes
    progress.say(server_note(kubernetes))
    around = _surroundings(upgrades, old, new)
    redefined = set(map(defines, around.updated_crds))
    batches = [list(_submissions(one, old, new, redefined)) for one in upgrades]
    found = judge(kubernetes, around, [[one for _, one in batch] for batch in batches])
    version = other_version(kubernetes)
    return [
        {
            key_of(resource): (resource, verdict)
            for (resource, _), verdict in zip(batch, verdicts, strict=True)
            if verdict and is_conclusive(verdict, version)
        }
        for batch, verdicts in zip(batches, found, strict=True)
    ]


def _submissions(
    upgrade: Upgrade, old: Installation, new: Installation, redefined: set[tuple[str, str]]
) -> Iterator[tuple[Resource, Submission]]:
    """Each object that is new, has changed, or whose CRD has, with the object that it updates."""
    before, after = upgrade.before, upgrade.after
    if after is None:
        return
    earlier = {key_of(resource): resource for resource in before.resources} if before else {}
    in_place = {key for key, *_ in upgrade.kept()}
    is_install = before is None or bool(upgrade.reinstalls)
    for resource in after.resources:
        key = key_of(resource)
        was, now = upgrade.old.get(key), upgrade.new.get(key)
        same = was is not None and was == now and not reordered(was, now)
        if same and group_and_kind(resource.body) not in redefined:
            continue
        if not is_applied(after.release, resource) or _is_skipped(upgrade, resource, new.target):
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


def _is_skipped(upgrade: Upgrade, resource: Resource, target: Target) -> bool:
    """Whether the object lies in ``crds/``, and the release's policy leaves it out."""
    assert upgrade.after is not None
    release = upgrade.after.release
    if resource.is_templated:
        return False
    if upgrade.before is None or upgrade.reinstalls:
        return release.crds_policy("install") == "Skip"
    if key_of(resource) in upgrade.old:
        return not updates_crds(release, target)
    return release.crds_policy("upgrade") == "Skip"


def _surroundings(
    upgrades: Sequence[Upgrade], old: Installation, new: Installation
) -> Surroundings:
    """The old CRDs until the old objects are made, and the new Namespaces and limits."""
    steady = _steady_renders(upgrades, new)
    before = [one.before for one in upgrades if one.before]
    after = [
        replace(
            one.after,
            resources=(*(r for r in one.after.resources if not _is_skipped(one, r, new.target)),),
        )
        for one in upgrades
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


def _steady_renders(upgrades: Sequence[Upgrade], new: Installation) -> tuple[Rendered, ...]:
    """The releases that do not differ, and may bring CRDs for those that do."""
    differing = {side.release.name for u in upgrades for side in (u.before, u.after) if side}
    names = [
        release.name
        for release in new.releases
        if release.name not in differing
        and release.chart is not None
        and release.chart.cached(mentions_crds, bool)
    ]
    return render_app(new, names, fixed=True).renders if names and differing else ()
