"""A custom resource's CRD is not in the cluster when Helm needs it.

**Error.** The application has a custom resource's CRD, but the cluster does not serve the kind when
Helm needs it. Helm loads `crds/`, and then looks up the kind of every ordinary object before it
runs a hook or creates anything. It fails on a kind that it cannot find.

- The CRD is a template or hook of the object's own release. Error, unless the object is a later
  hook.
- The CRD is in a release that waits for the object's. Error.
- The CRD is in a release that the object's does not wait for. Warning: Flux tries again. The
  `dependsOn` of a Flux Kustomization counts [where the other awaits the
  release](install-order.md#flux-kustomizations).
- The CRD is in a release whose HelmRelease is applied together with the object, which is in the
  manifests. Warning.
- The CRD is in `crds/` under `install.crds: Skip`, or in a disabled release. Warning.
- The CRD is new or changed in `crds/`, and the upgrade does not apply it. Error, in `diff`.

It is only a warning where the chart asks `.Capabilities` for the kind, as Helm may then leave the
object out. A kind without any CRD is for [schema](#schema) to report.

```text
Shelf/top: Helm needs the kind Shelf, but its CRD is a template of the same release, and Helm looks
    up every kind before it creates any
```

Cure: move the CRD to `crds/` or to a release in `dependsOn`. If the cluster has it, list it under
[`external`](checking.md#say-what-the-cluster-has) or `target.objects`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from chartquilt.charts.packaged import all_files
from chartquilt.checks.about import about_flux_object
from chartquilt.checks.findings import Finding, UpgradeFinding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.checks.rule import rule
from chartquilt.install.applying import updates_crds
from chartquilt.install.flux_graph import FluxGraph
from chartquilt.install.messages import listed
from chartquilt.install.model import Model, model_of
from chartquilt.install.parts import CRD, Part, ReleaseKey, comes_before
from chartquilt.install.upgrade import Upgrade
from chartquilt.kube.apis import Api, defined_by
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.rules.shared.upgrade_findings import about_upgraded
from chartquilt.yaml.data import dig_text


@dataclass(frozen=True)
class _Gap:
    """Why a CRD is not there in time. Objects of one release with the same gap are one fault."""

    reason: str
    cure: str
    certain: bool


def _in_upgrade(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    return about_upgraded(upgrade, findings_of(_missing_kinds(upgrade.model)))


@rule("missing-kind", __doc__, blames_line=False, upgrade=_in_upgrade)
def missing_kind(app: Installation) -> Iterator[Finding]:
    model = model_of(app)
    yield from findings_of(_missing_kinds(model))
    for found, crd in _early_manifests(model):
        message = (
            f"the CRD of {found.kind} comes from {crd.release.name}, whose HelmRelease is applied "
            "together with this object, so a new cluster refuses it\n"
            "cure: move it to a release or Flux Kustomization that comes later"
        )
        yield about_flux_object(app, found, ("kind",), message, "warning")


def _missing_kinds(model: Model) -> Iterator[PartFault]:
    """Yield a fault for each release and reason. A kind without any CRD is for `schema`."""
    crds = _awaited_crds(model)
    if not crds:
        return
    users = [
        (part, crds[api])
        for part in model.all_parts()
        if part.timing.phases and (api := (part.resource.api_version, part.kind)) in crds
    ]
    order = FluxGraph(model.app)
    loops = order.loops_with(_awaited_releases(users))
    found: dict[tuple[ReleaseKey, _Gap], list[Part]] = defaultdict(list)
    for part, options in users:
        gaps = [_gap(model, order, loops, part, crd) for crd in options]
        if all(gaps):
            found[part.key, min(filter(None, gaps), key=lambda gap: gap.certain)].append(part)
    for (key, gap), parts in found.items():
        unguarded = [part for part in parts if not _is_guarded(part)]
        first = (unguarded or parts)[0]
        lines = [f"Helm needs the kind {first.kind}, but its CRD {gap.reason}"]
        if not unguarded:
            lines.append("the chart asks .Capabilities, so it may leave the object out in silence")
        if others := [part.label for part in parts if part is not first]:
            lines.append(f"the same holds for {listed(others)}")
        certain = (
            gap.certain and bool(unguarded) and not _may_come_from_unrendered(model, order, key)
        )
        yield PartFault(first, ("kind",), "\n".join([*lines, f"cure: {gap.cure}"]), certain)


def _early_manifests(model: Model) -> Iterator[tuple[FluxObject, Part]]:
    """Each object that is applied with the HelmRelease that brings its CRD, and that CRD."""
    crds = _awaited_crds(model)
    for found in model.app.flux.objects:
        options = crds.get((dig_text(found.body, "apiVersion"), found.kind), [])
        if options and all(crd.release.manifest.applied_by == found.applied_by for crd in options):
            yield found, options[0]


def _awaited_crds(model: Model) -> dict[Api, list[Part]]:
    """The releases' CRDs for each kind that is not there from the start."""
    bodies = [body for body in model.existing if body.get("kind") == CRD]
    if model.old:
        bodies += [crd.body for crd in model.old.of_kind(CRD) if not crd.release.disabled]
    served = {api for api, _ in defined_by(bodies)}
    crds: dict[Api, list[Part]] = defaultdict(list)
    for part in model.all_parts():
        if part.kind == CRD and part.label not in model.app.external:
            for api in {api for api, _ in defined_by([part.body])} - served:
                crds[api].append(part)
    return dict(crds)


def _is_loaded(model: Model, crd: Part) -> bool:
    """Whether Helm or Flux sends this CRD to the cluster."""
    if crd.resource.is_templated:
        return bool(crd.timing.phases)
    if model.before(crd):
        return updates_crds(crd.release, model.app.target)
    return crd.release.crds_policy(crd.action) != "Skip"


def _awaited_releases(
    users: list[tuple[Part, list[Part]]],
) -> Iterator[tuple[ReleaseKey, ReleaseKey]]:
    """Each release that Helm cannot begin without the one that templates its only CRD."""
    for part, options in users:
        crd, *others = options
        if not others and crd.key != part.key and crd.resource.is_templated and not part.is_hook:
            yield part.key, crd.key


def _gap(
    model: Model, order: FluxGraph, loops: Mapping[ReleaseKey, int], part: Part, crd: Part
) -> _Gap | None:
    """Return why `crd` is not in the cluster when Helm needs it for `part`; None if it is."""
    owner, name = crd.release.name, part.release.name
    if not model.sees(part.key, crd.key):
        return _Gap(f"belongs to {owner}, which is disabled", f"enable {owner}", False)
    if not _is_loaded(model, crd):
        return _not_loaded(crd)
    if crd.key == part.key:
        if not crd.resource.is_templated or (part.is_hook and comes_before(crd, part)):
            return None
        if part.is_hook:
            cure = "move the CRD to crds/, or give the object a later hook"
            return _Gap("is created only after this hook", cure, True)
        reason = (
            "is a template of the same release, and Helm looks up every kind before it creates any"
        )
        cure = (
            "move the CRD to crds/ or to a release that this one depends on, "
            "or make the object a post-install,post-upgrade hook"
        )
        return _Gap(reason, cure, True)
    if order.waits_for(part.key, crd.key):
        return None
    block_each_other = part.key in loops and loops[part.key] == loops.get(crd.key)
    if order.waits_for(crd.key, part.key) or block_each_other:
        cure = f"install the CRD before {name}, or move the object to a release after {owner}"
        return _Gap(f"comes from {owner}, which waits for {name}", cure, True)
    reason = f"comes from {owner}, which {name} does not wait for, so its first attempts may fail"
    return _Gap(reason, f"add {owner} to the dependsOn of {name}", False)


def _not_loaded(crd: Part) -> _Gap:
    owner = crd.release.name
    external = "if the cluster has it, list the CRD under external or target.objects"
    if crd.resource.is_templated:
        return _Gap(f"is a hook that the {crd.action} of {owner} does not run", external, False)
    policy = crd.release.crds_policy(crd.action)
    if crd.action == "install":
        return _Gap(f"is in crds/ of {owner}, which skips that folder", external, False)
    reason = f"is new or changed in crds/ of {owner}, whose upgrade.crds is {policy}"
    return _Gap(reason, f"set upgrade.crds: CreateReplace in the HelmRelease {owner}", True)


def _may_come_from_unrendered(model: Model, order: FluxGraph, key: ReleaseKey) -> bool:
    return any(order.waits_for(key, other) for other in model.unrendered)


def _is_guarded(part: Part) -> bool:
    """Whether the chart may ask the cluster for the kind, which our render took to be there."""
    files = all_files(part.release.chart.loaded) if part.release.chart else {}
    group = part.resource.api_version.rpartition("/")[0].encode()
    own = files.get(part.resource.template)
    helpers = (file.data for path, file in files.items() if "/_" in path)
    return (own is not None and b".APIVersions" in own.data) or any(
        b".APIVersions" in data and group in data for data in helpers
    )
