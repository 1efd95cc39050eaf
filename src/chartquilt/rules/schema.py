"""An object has an unknown field, lacks a required one, or holds a value of the wrong type.

**Error.** An object has an unknown field, lacks a required one or holds a value of the wrong type,
by the schemas of `target.kubernetes` and of the application's own CRDs. Those that a chart brings
also judge a Flux repository's objects. The kinds without a CRD are listed in one warning. An
unknown field is a warning where Helm does not use server-side apply, as the API server then drops
it. For an error, the API server refuses the object and the install fails.

```text
CronJob/gnocchi-resources-cleaner: spec.jobTemplate.spec.template.metadata.annotation is an unknown
    field; did you mean 'annotations'?
```

Cure: correct the field. List a CRD that the cluster has under
[`external`](checking.md#say-what-the-cluster-has).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from chartquilt.base import cache
from chartquilt.base.errors import did_you_mean
from chartquilt.checks.about import about_flux_object, about_object, each_release
from chartquilt.checks.findings import Alike, Finding
from chartquilt.checks.rule import rule
from chartquilt.install.applying import applies_server_side
from chartquilt.kube import apis, schemas
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.rules.shared.verdicts import install_verdicts


@rule("schema", __doc__, per_release=True)
def schema(app: Installation) -> list[Finding]:
    kubernetes = app.target.kubernetes
    custom, verdicts = dict(apis.defined_by(app.crds)), install_verdicts(app)

    def check(rendered: Rendered) -> Iterator[Finding]:
        unchecked: set[apis.Api] = set()
        server_side = applies_server_side(rendered.release, app.target)
        for resource in rendered.resources:
            # A server of another version cannot say which fields the target has.
            verdict = None if verdicts.version else verdicts.of(resource.body)
            if verdict and verdict.clears(()):
                continue
            found = violations(resource, kubernetes, custom)
            if found is None and (api := (resource.api_version, resource.kind)) not in unchecked:
                unchecked.add(api)
                if not verdict:
                    yield from _unknown(app, rendered, resource, custom)
            for one in found or ():
                if not (verdict and verdict.clears(one.field)):
                    yield _finding(rendered, resource, one, server_side)

    known = cache.key(list(custom.items()))
    inputs = kubernetes, app.target.flux, known, sorted(app.external), verdicts.key
    return [*each_release(app, check, *inputs), *_of_repository(app, custom)]


def _of_repository(app: Installation, custom: Mapping[apis.Api, apis.Object]) -> Iterator[Finding]:
    """Check a Flux repository's custom resources against the CRDs that its charts bring.

    The rule `flux` has checked them against all other CRDs, which need no render.
    """
    if app.application.repository is None:
        return
    kubernetes = app.target.kubernetes
    known = dict(apis.defined_by(replace(app, renders=()).crds))
    groups = {_group(api) for api, _ in (*apis.builtin(kubernetes), *known)}
    for found in app.flux.objects:
        api, group = (found.api, found.kind), _group(found.api)
        if (
            group in groups
            or "." not in group
            or group.endswith(".fluxcd.io")
            or found.is_encrypted
        ):
            continue
        versions = [other for other, kind in custom if (_group(other), kind) == (group, found.kind)]
        if api in custom:
            for one in schemas.check_custom(found.body, custom[api], kubernetes):
                yield about_flux_object(app, found, one.path, one.message)
        elif versions:
            message = f"no CRD here serves {found.kind} in {found.api}; use {versions[0]}"
            yield about_flux_object(app, found, ("apiVersion",), message)
        elif not _is_external(app, group):
            yield _without_crd(about_flux_object(app, found, ("kind",), ""), api)


def _group(version: str) -> str:
    return version.rpartition("/")[0]


def _is_external(app: Installation, group: str) -> bool:
    return any(fnmatchcase(name, f"CustomResourceDefinition/*.{group}") for name in app.external)


def _without_crd(finding: Finding, api: apis.Api) -> Finding:
    """Return `finding` as the warning for a kind whose CRD is not known."""
    version, kind = api
    message = (
        f"the application has no CRD for {kind} in {version}, so such objects go unchecked\n"
        f"if the cluster has it, list CustomResourceDefinition/<plural>.{_group(version)} under "
        "external"
    )
    said = (
        "not checked, as the application has no CRD\n"
        "give each CRD under target.objects, or list it under external"
    )
    alike = Alike(f"{kind} in {version}", "kind", said)
    return replace(finding, message=message, severity="warning", alike=alike)


def violations(
    resource: Resource, kubernetes: str, custom: Mapping[apis.Api, apis.Object]
) -> list[schemas.Violation] | None:
    """Return what the object's schema refuses; None if neither Kubernetes nor `custom` has one."""
    api = resource.api_version, resource.kind
    if api in custom:
        return schemas.check_custom(resource.body, custom[api], kubernetes)
    definition = apis.builtin(kubernetes).get(api)
    return schemas.check_builtin(resource.body, kubernetes, definition) if definition else None


def _finding(
    rendered: Rendered, resource: Resource, violation: schemas.Violation, server_side: bool
) -> Finding:
    path, message = violation.path, violation.message
    # Quotes belong where the key is written: around a value that a template prints, they are lost.
    at_value = violation.of_value and not violation.needs_quotes
    finding = about_object(rendered, resource, path, message, value=at_value)
    finding = replace(finding, of_value=violation.of_value)
    if not violation.is_unknown:
        return finding
    finding = replace(finding, symptom="unknown-field")
    if server_side:
        return finding
    message += "\nthe API server drops it, as Helm does not use server-side apply here"
    return replace(finding, message=message, severity="warning")


def _unknown(
    app: Installation, rendered: Rendered, resource: Resource, custom: Mapping[apis.Api, object]
) -> Iterator[Finding]:
    """Yield the finding for an object whose kind has no schema."""
    version, kind = api = resource.api_version, resource.kind
    kubernetes = app.target.kubernetes
    if not version or not kind:
        yield about_object(rendered, resource, (), "apiVersion and kind are required")
        return
    # The object rule says when such a version went. For a target that has it, no schema is left.
    if version in apis.REMOVED and (
        apis.removal(api, kubernetes) or not apis.has_schemas(kubernetes)
    ):
        return
    served = [*apis.builtin(kubernetes), *custom]
    group = version.rpartition("/")[0]
    kin = [other for other in served if other[0].rpartition("/")[0] == group]
    if kin or "." not in group:
        versions = [other for other, its_kind in kin or served if its_kind == kind]
        versions = versions or [other for other, its_kind in served if its_kind == kind]
        hint = f"; use {versions[0]}" if versions else did_you_mean(kind, [k for _, k in kin])
        message = f"neither Kubernetes {kubernetes} nor a CRD here serves {kind} in {version}{hint}"
        yield about_object(rendered, resource, ("apiVersion" if versions else "kind",), message)
    elif not _is_external(app, group):
        yield _without_crd(about_object(rendered, resource, ("kind",), ""), api)
