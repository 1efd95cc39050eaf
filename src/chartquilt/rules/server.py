"""With --server: a real API server refuses an object, or the pods of a workload.

**Error.** With [`--server`](checking.md#ask-a-real-api-server): a real API server refuses an
object, or will refuse the pods of a workload, as Pod Security and a LimitRange do. A warning where
it drops an unknown field, or refuses a CRD, Namespace or policy of `target.objects`. In `diff`, the
server judges each new or changed object.

```text
Deployment/web: the API server refuses it: spec.template.spec.tolerations[0].operator: Invalid
    value: value must be empty when `operator` is 'Exists'
```

Cure: correct the field that the server names.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, UpgradeFinding
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rule import rule
from chartquilt.install.applying import applies_server_side
from chartquilt.install.upgrade import Upgrade
from chartquilt.kube import apis
from chartquilt.kube.admission.objects import refusals
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.target import Target
from chartquilt.rules.flux import flux_findings
from chartquilt.rules.object import invalid_fields
from chartquilt.rules.schema import violations
from chartquilt.rules.shared.upgrade_verdicts import (
    about_refused_update,
    is_about_change,
    upgrade_verdicts,
)
from chartquilt.rules.shared.verdicts import InstallVerdicts, about_objection, install_verdicts
from chartquilt.server.surroundings import POLICY_KINDS, SURROUNDING_KINDS
from chartquilt.server.verdict import Objection
from chartquilt.yaml.data import dig, dig_text


def _in_upgrade(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    for release, judged in upgrade_verdicts(upgrade):
        for resource, verdict in judged.values():
            for objection in verdict.objections:
                # A change that the server refuses is for the rule `immutable-field`.
                if not is_about_change(objection, verdict):
                    yield about_refused_update(release, resource, objection)


@rule("server", __doc__, only_if=lambda app: app.server, upgrade=_in_upgrade)
def server(app: Installation) -> Iterator[Finding]:
    verdicts, custom = install_verdicts(app), dict(apis.defined_by(app.crds))
    for rendered in app.renders:
        yield from fold_repeats(
            (one.message, about_objection(rendered, resource, one))
            for resource in rendered.resources
            for one in new_objections(rendered, resource, verdicts, app.target, custom)
        )
    yield from _manifests(app, verdicts)
    yield from _target_objects(app, verdicts)


def new_objections(
    rendered: Rendered,
    resource: Resource,
    verdicts: InstallVerdicts,
    target: Target,
    custom: Mapping[apis.Api, apis.Object],
) -> list[Objection]:
    """Return the server's objections to fields that none of our own rules names.

    Where one does, its finding stands, so that its waivers hold with ``--server`` too.
    """
    verdict = verdicts.of(resource.body)
    if verdict is None or not verdict.objections:
        return []
    server_side = applies_server_side(rendered.release, target)
    invalid = invalid_fields(resource, target.kubernetes, custom, server_side=server_side)
    named = [path for one in invalid for path in (one.path, one.against) if path]
    named += [one.field for one in violations(resource, target.kubernetes, custom) or ()]
    if verdicts.version:
        # These are faults in the server's version of Kubernetes, and not in the target's.
        named += [one.path for one in refusals(resource.body, verdicts.version)]
    # The server copies some values to other fields, such as a Job's name to its labels.
    copied = [f"value: {json.dumps(dig(resource.body, *one.path))}:" for one in invalid]
    return [
        one
        for one in verdict.objections
        if not any(map(one.concerns, named)) and not any(text in one.message for text in copied)
    ]


def _manifests(app: Installation, verdicts: InstallVerdicts) -> Iterator[Finding]:
    """Yield the server's objections to manifests, but for their fields.

    Those are for the rule `flux`, as the CRDs at hand may be older than the target's Flux.
    """
    refused = [
        (found, one)
        for found in app.flux.objects
        if (verdict := verdicts.of(found.body))
        for one in verdict.objections
        if not one.of_schema
    ]
    errors = [f for f in flux_findings(app) if f.severity == "error"] if refused else []
    named = {(finding.namespace or "", finding.object) for finding in errors}
    for found, one in refused:
        label = f"{found.kind}/{found.name}"
        if (found.namespace, label) not in named:
            yield Finding(
                one.sentence,
                release=found.name if found.kind == "HelmRelease" else None,
                namespace=found.namespace or None,
                object=label,
                locations=(locator.in_manifests(app.application, found, one.path),),
            )


def _target_objects(app: Installation, verdicts: InstallVerdicts) -> Iterator[Finding]:
    """Warn of each policy or surrounding in ``target.objects`` that the server refuses."""
    for body in app.target.objects:
        verdict = verdicts.of(body)
        if verdict and verdict.objections and body["kind"] in (*SURROUNDING_KINDS, *POLICY_KINDS):
            first = verdict.objections[0]
            yield Finding(
                f"target.objects lists it, but the others are judged without it: {first.sentence}",
                severity="warning",
                object=f"{body['kind']}/{dig_text(body, 'metadata', 'name')}",
            )
