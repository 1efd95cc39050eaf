"""What goes wrong only because the cluster already holds the old version."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.base.text import count
from chartquilt.install.applying import applies_server_side, updates_crds
from chartquilt.install.conflicts import exclusives
from chartquilt.install.kinds import CRD
from chartquilt.install.messages import listed, waiting
from chartquilt.install.missing import find_missing
from chartquilt.install.model import Model, model_of
from chartquilt.install.parts import Part, PartFault, key_of
from chartquilt.install.placement import exclusion, may_spread, node_limit
from chartquilt.install.startup import spec_path
from chartquilt.install.volumes import CLAIM, claims_of
from chartquilt.install.waiter import replicas, surges_first
from chartquilt.install.webhooks import blocks_own_pods, closed_webhooks
from chartquilt.kube import apis, schemas
from chartquilt.kube.hooks import DELETE_POLICY, delete_policies
from chartquilt.kube.workloads import pod_spec
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import dig, dig_text

_IN_PLACE = "cure: set strategy.type: Recreate, or allow maxUnavailable: 1"


def upgrade_model(old: Installation, new: Installation) -> Model:
    """The model of the upgrade. Flux leaves a release alone if nothing about it has changed."""
    before = {key_of(one.release): one for one in old.renders}

    def changes(one: Rendered) -> bool:
        earlier = before.get(key_of(one.release))
        if earlier is None or earlier.release.disabled != one.release.disabled:
            return True
        same = one.key and (earlier.key, earlier.release.spec) == (one.key, one.release.spec)
        # Without the old objects, nothing can be said of the upgrade.
        return not same and not earlier.error

    return Model(replace(new, renders=tuple(filter(changes, new.renders))), model_of(old))


def lost_needs(model: Model) -> Iterator[PartFault]:
    """Pods that need an object which one of the versions has, but not when they start."""
    assert model.old is not None
    for wait, *others in find_missing(model):
        part, need = wait.part, wait.sought
        old = [one for one in model.old.providers.find(need) if one.key == part.key]
        new = [one for one in model.providers.find(need) if one.key == part.key and one.is_hook]
        gone = [one for one in model.old.providers.find(need) if model.deletes(one)]
        if part.action != "upgrade" or not need.name or not (gone or new):
            continue
        if gone:
            why = "which the upgrade deletes"
        else:
            events = ",".join(new[0].resource.hooks or ())
            past = "Helm deleted after the install" if old else "the old version did not make"
            why = f"which {past}, and as a {events} hook the upgrade does not make it"
        lines = [f"{waiting(wait)}, {why}"]
        lines += [f"the same holds up {listed(w.part.label for w in others)}"] if others else []
        if new and not gone:
            lines.append(f"cure: make {need.label} a pre-upgrade hook as well")
        yield PartFault(part, (*spec_path(part), *wait.dependency.path), "\n".join(lines))


def leftover_hooks(model: Model) -> Iterator[PartFault]:
    """Hooks that Helm creates while the install's own still exists."""
    for part in model.all_parts():
        policies = delete_policies(part.body)
        if not part.is_hook or not part.timing.phases or not policies or part.kind == CRD:
            continue
        old = model.before(part)
        if "before-hook-creation" in policies or not old or not old.timing.phases:
            continue
        if old.timing.deleted or dig(old.body, "spec", "ttlSecondsAfterFinished") is not None:
            continue
        applies = applies_server_side(part.release, model.app.target, "upgrade")
        changed = pod_spec(old.body) != pod_spec(part.body)
        if applies and not part.holds_hooks:
            continue
        fails = not applies or changed
        effect = "the upgrade fails" if fails else "it does not run again"
        message = (
            f"this hook is still there from the install, so {effect}\n"
            "cure: add before-hook-creation to its delete policy"
        )
        yield PartFault(part, ("metadata", "annotations", DELETE_POLICY), message, fails)


def stuck_rollouts(model: Model) -> Iterator[PartFault]:
    """Rollouts in which the new pod needs something that the old one holds or gives."""
    for part in model.of_kind("Deployment", "DaemonSet"):
        if (old := _rolled(model, part)) and surges_first(part.body):
            yield from _held_by_old_pod(model, part, old)
    for webhook in closed_webhooks(model):
        server, *others = webhook.servers
        if others or not _rolled(model, server) or not blocks_own_pods(model, webhook):
            continue
        recreates = dig(server.body, "spec", "strategy", "type") == "Recreate"
        alone = server.kind == "StatefulSet" and replicas(server.body) == 1
        if (recreates or alone) and model.before(webhook.configuration):
            message = (
                f"the old pods stop first, and the webhook {webhook.name}, which they serve, "
                "then refuses the new ones\ncure: exempt these pods from the webhook"
            )
            yield PartFault(server, ("spec", "strategy"), message)


def _rolled(model: Model, part: Part) -> Part | None:
    """The old workload, if the upgrade replaces its pods."""
    old = model.before(part)
    manual = dig(part.body, "spec", "updateStrategy", "type") == "OnDelete"
    if old is None or not (old.has_pods and part.has_pods) or part.is_hook or manual:
        return None
    return old if dig(old.body, "spec", "template") != dig(part.body, "spec", "template") else None


def _held_by_old_pod(model: Model, part: Part, old: Part) -> Iterator[PartFault]:
    assert model.old is not None
    first = "the new pod must be ready before the old one stops, but"
    at = exclusion(part, old) or exclusion(old, part)
    if part.kind == "DaemonSet":
        if at:
            message = f"{first} {at.reason} keeps it off the old one's node"
            yield PartFault(part, at.path, f"{message}\ncure: set maxSurge: 0")
        return
    held = {claim.name for claim in claims_of(model.old, old)}
    for claim in (one for one in claims_of(model, part) if one.name in held):
        name = f"{CLAIM}/{claim.name}"
        if claim.has_only("ReadWriteOncePod"):
            yield PartFault(part, claim.path, f"{first} only one pod can use {name}\n{_IN_PLACE}")
            return
        if claim.has_only("ReadWriteOnce") and may_spread(model, part):
            effect = (
                f"and {at.reason} puts it on another" if at else "so on another it never starts"
            )
            message = f"{first} only one node can mount {name}, {effect}\n{_IN_PLACE}"
            yield PartFault(part, claim.path, message, certain=at is not None)
            return
    limit = node_limit(model, part)
    nodes = model.app.target.nodes if limit is None else limit
    # Fewer replicas free a node. More than the default number of nodes show that it is too low.
    full = min(replicas(old.body), replicas(part.body)) >= nodes
    if at and full and (limit is not None or replicas(old.body) == nodes):
        message = f"{first} {at.reason} leaves it no room on {count(nodes, 'node')}\n{_IN_PLACE}"
        if limit is None:
            message += "; if the cluster has more nodes, set target.nodes"
        yield PartFault(part, at.path, message, certain=limit is not None)


def held_addresses(model: Model) -> Iterator[PartFault]:
    """Node ports and cluster IPs that move from one Service to another.

    Helm creates and changes objects, in the order of their templates, before it deletes any.
    """
    assert model.old is not None
    holders = {
        one.what: old
        for old in model.old.of_kind("Service")
        for one in exclusives(old.body, old.namespace)
        if one.certain and not old.release.disabled and not old.timing.deleted
    }
    done: set[tuple[str, str]] = set()
    for part in model.of_kind("Service"):
        done.add((part.namespace, part.label))
        for one in exclusives(part.body, part.namespace):
            old = holders.get(one.what)
            if old is None or (old.namespace, old.label) in done:
                continue
            message = f"the old {old.label} may still have {one.what} when Helm gets to this one"
            if old.key == part.key:
                message = (
                    f"the old {old.label} still has {one.what}, so the API server refuses this one"
                )
            cure = "cure: free it in one upgrade, and take it in the next"
            yield PartFault(part, one.path, f"{message}\n{cure}", certain=old.key == part.key)


def stale_crds(model: Model) -> Iterator[PartFault]:
    """Changes to ``crds/`` that the release's policy does not apply. One fault for a release."""
    for key, parts in model.parts.items():
        policy = model.releases[key].crds_policy("upgrade")
        if model.actions[key] != "upgrade" or updates_crds(model.releases[key], model.app.target):
            continue
        if model.releases[key].crds_policy("install") == "Skip":
            continue
        pairs = [
            (p, model.before(p)) for p in parts if p.kind == CRD and not p.resource.is_templated
        ]
        stale = [
            (new, old)
            for new, old in pairs
            if (dig(old.body, "spec") != dig(new.body, "spec") if old else policy == "Skip")
        ]
        if stale:
            names = listed(dig_text(new.body, "metadata", "name") for new, _ in stale)
            lines = [f"crds/ changes {names}, but upgrade.crds is {policy}, so that is not applied"]
            lines += _unknown_to_old(model, parts, [old for _, old in stale if old])
            lines.append("cure: set upgrade.crds: CreateReplace in the HelmRelease")
            yield PartFault(stale[0][0], ("metadata", "name"), "\n".join(lines), certain=False)


def _unknown_to_old(model: Model, parts: tuple[Part, ...], crds: list[Part]) -> list[str]:
    """A line for the first object of the release that the old schemas do not allow."""
    known = dict(apis.defined_by(crd.body for crd in crds))
    for part in parts:
        if (schema := known.get((part.resource.api_version, part.kind))) is not None:
            for one in schemas.check_custom(part.body, schema, model.app.target.kubernetes):
                return [f"under the old CRD, in {part.label}, {one.message}"]
    return []
