"""What a real API server refuses, and the schema, object and flux rules have not named."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from chartquilt.checks import locator
from chartquilt.checks.about import about_object
from chartquilt.checks.findings import Finding, Severity
from chartquilt.checks.registry import rule
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rules import flux
from chartquilt.checks.rules.object import invalid_fields
from chartquilt.checks.rules.schema import violations
from chartquilt.checks.verdicts import InstallVerdicts, install_verdicts
from chartquilt.install.applying import applies_server_side
from chartquilt.kube import apis
from chartquilt.kube.admission.objects import refusals
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.target import Target
from chartquilt.server.surroundings import POLICY_KINDS, SURROUNDING_KINDS
from chartquilt.server.verdict import Objection
from chartquilt.yaml.data import dig, dig_text


@rule("server")
def server(app: Installation) -> Iterator[Finding]:
    """With --server: a real API server refuses an object, or the pods of a workload."""
    if not app.server:
        return
    verdicts, custom = install_verdicts(app), dict(apis.defined_by(app.crds))
    for rendered in app.renders:
        yield from fold_repeats(
            (one.message, about_objection(rendered, resource, one))
            for resource in rendered.resources
            for one in _unnamed(rendered, resource, verdicts, app.target, custom)
        )
    yield from _manifests(app, verdicts)
    yield from _target_objects(app, verdicts)


def about_objection(rendered: Rendered, resource: Resource, objection: Objection) -> Finding:
    severity: Severity = "error" if objection.is_refusal else "warning"
    path, message = objection.path, objection.sentence
    return about_object(rendered, resource, path, message, severity, value=not objection.of_schema)


def _unnamed(
    rendered: Rendered,
    resource: Resource,
    verdicts: InstallVerdicts,
    target: Target,
    custom: Mapping[apis.Api, apis.Object],
) -> list[Objection]:
    """Where our own rule names the same field, its finding stands: its waivers then hold too."""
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
    """Their fields are the flux rule's: the CRDs at hand may be older than the target's Flux."""
    refused = [
        (found, one)
        for found in app.flux.objects
        if (verdict := verdicts.of(found.body))
        for one in verdict.objections
        if not one.of_schema
    ]
    errors = [f for f in flux.flux.check(app) if f.severity == "error"] if refused else []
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
    """Of most kinds, a name is all that target.objects need give. These act by their content."""
    for body in app.target.objects:
        verdict = verdicts.of(body)
        if verdict and verdict.objections and body["kind"] in (*SURROUNDING_KINDS, *POLICY_KINDS):
            first = verdict.objections[0]
            yield Finding(
                f"target.objects lists it, but the others are judged without it: {first.sentence}",
                severity="warning",
                object=f"{body['kind']}/{dig_text(body, 'metadata', 'name')}",
            )
