"""An upgrade changes a chart's crds/ folder, and Flux does not apply the change.

**Warning.** `crds/` changes, and the HelmRelease's `upgrade.crds` is `Skip`, or `Create` without
server-side apply. The cluster keeps the old CRD, which may drop or refuse new fields. Under
`output: charts` it is any change, as `helm upgrade` leaves `crds/` alone.

```text
crds/ changes shelves.shop.example, but upgrade.crds is Skip, so that is not applied
```

Cure: set `upgrade.crds: CreateReplace` in the HelmRelease.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.applying import updates_crds
from chartquilt.install.messages import listed
from chartquilt.install.model import Model
from chartquilt.install.parts import CRD, Part
from chartquilt.install.upgrade import Upgrade
from chartquilt.kube import apis, schemas
from chartquilt.rules.shared.upgrade_findings import about_upgraded
from chartquilt.yaml.data import dig, dig_text


@upgrade_rule("stale-crd", __doc__)
def stale_crd(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    return about_upgraded(upgrade, findings_of(_stale_crds(upgrade.model)))


def _stale_crds(model: Model) -> Iterator[PartFault]:
    """Changes to ``crds/`` that the release's policy does not apply. One fault for a release."""
    for key, parts in model.parts.items():
        policy = model.releases[key].crds_policy("upgrade")
        if model.actions[key] != "upgrade" or updates_crds(model.releases[key], model.app.target):
            continue
        if model.releases[key].crds_policy("install") == "Skip":
            continue
        stale: list[tuple[Part, Part | None]] = []
        for new in parts:
            if new.kind != CRD or new.resource.is_templated:
                continue
            old = model.before(new)
            # Under Create, a CRD that the cluster lacks is still made.
            is_left_out = old is None and policy == "Skip"
            if is_left_out or (old and dig(old.body, "spec") != dig(new.body, "spec")):
                stale.append((new, old))
        if stale:
            names = listed(dig_text(new.body, "metadata", "name") for new, _ in stale)
            why = f"upgrade.crds is {policy}"
            cure = "set upgrade.crds: CreateReplace in the HelmRelease"
            if model.app.application.installer == "user":
                why, cure = "Helm never upgrades it", "have users apply crds/ before they upgrade"
            lines = [f"crds/ changes {names}, but {why}, so that is not applied"]
            lines += _unknown_to_old(model, parts, [old for _, old in stale if old])
            lines.append(f"cure: {cure}")
            yield PartFault(stale[0][0], ("metadata", "name"), "\n".join(lines), certain=False)


def _unknown_to_old(model: Model, parts: tuple[Part, ...], crds: list[Part]) -> list[str]:
    """A line for the first object of the release that the old schemas do not allow."""
    known = dict(apis.defined_by(crd.body for crd in crds))
    for part in parts:
        if (schema := known.get((part.resource.api_version, part.kind))) is not None:
            for one in schemas.check_custom(part.body, schema, model.app.target.kubernetes):
                return [f"under the old CRD, in {part.label}, {one.message}"]
    return []
