"""Custom resources whose kind the cluster does not serve when Helm needs it.

Helm loads ``crds/``, then looks up the kind of every ordinary object, and only then runs a hook or
creates anything. It looks up the kind of a hook when it gets to that hook.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.charts.packaged import all_files
from chartquilt.install.applying import updates_crds
from chartquilt.install.messages import listed
from chartquilt.install.model import Model
from chartquilt.install.parts import Part, PartFault, ReleaseKey
from chartquilt.install.precedence import Precedence, comes_before
from chartquilt.kube.apis import Api, defined_by
from chartquilt.render.kustomize import FluxObject
from chartquilt.yaml.data import dig_text

CRD = "CustomResourceDefinition"


@dataclass(frozen=True)
class _Gap:
    """Why a CRD is not there in time. Objects of one release with the same gap are one fault."""

    reason: str
    cure: str
    certain: bool


def missing_kinds(model: Model) -> Iterator[PartFault]:
    """A kind that no CRD defines at all is left to the rule `schema`."""
    crds = _awaited_crds(model)
    if not crds:
        return
    users = [
        (part, crds[api])
        for part in model.all_parts()
        if part.timing.phases and (api := (part.resource.api_version, part.kind)) in crds
    ]
    order = Precedence(model, _awaited_releases(model, users))
    found: dict[tuple[ReleaseKey, _Gap], list[Part]] = defaultdict(list)
    for part, options in users:
        gaps = [_gap(model, order, part, crd) for crd in options]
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


def early_manifests(model: Model) -> Iterator[tuple[FluxObject, Part]]:
    """Each object that is applied with the HelmRelease that brings its CRD, and that CRD."""
    crds = _awaited_crds(model)
    for found in model.app.flux.objects if crds else ():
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
    model: Model, users: list[tuple[Part, list[Part]]]
) -> Iterator[tuple[ReleaseKey, ReleaseKey]]:
    """Each release that Helm cannot begin without the one that templates its only CRD."""
    for part, options in users:
        crd, *others = options
        if not others and crd.key != part.key and crd.resource.is_templated and not part.is_hook:
            yield part.key, crd.key


def _gap(model: Model, order: Precedence, part: Part, crd: Part) -> _Gap | None:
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
    if order.follows(part.key, crd.key):
        return None
    if order.follows(crd.key, part.key) or order.block_each_other(part.key, crd.key):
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


def _may_come_from_unrendered(model: Model, order: Precedence, key: ReleaseKey) -> bool:
    return any(order.follows(key, other) for other in model.unrendered)


def _is_guarded(part: Part) -> bool:
    """Whether the chart may ask the cluster for the kind, which our render took to be there."""
    files = all_files(part.release.chart.loaded) if part.release.chart else {}
    group = part.resource.api_version.rpartition("/")[0].encode()
    own = files.get(part.resource.template)
    helpers = (file.data for path, file in files.items() if "/_" in path)
    return (own is not None and b".APIVersions" in own.data) or any(
        b".APIVersions" in data and group in data for data in helpers
    )
