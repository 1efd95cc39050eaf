"""Rendered objects against the schemas of the target's Kubernetes and of the app's own CRDs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from chartquilt.base import cache
from chartquilt.base.errors import did_you_mean
from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.kube import apis, schemas
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered


@rule("schema")
def schema(app: Installation) -> list[Finding]:
    """An object has an unknown field, lacks a required one, or holds a value of the wrong type."""
    kubernetes = app.target.kubernetes
    custom = dict(apis.defined_by(app.crds))

    def check(rendered: Rendered) -> Iterator[Finding]:
        unchecked: set[apis.Api] = set()
        for resource in rendered.resources:
            api = resource.api_version, resource.kind
            if api in custom:
                violations = schemas.check_custom(resource.body, custom[api], kubernetes)
            elif definition := apis.builtin(kubernetes).get(api):
                violations = schemas.check_builtin(resource.body, kubernetes, definition)
            else:
                violations = []
                if api not in unchecked:
                    unchecked.add(api)
                    yield from _unknown(app, rendered, resource, custom)
            for one in violations:
                yield about_object(rendered, resource, one.path, one.message, value=one.of_value)

    known = cache.key(list(custom.items()))
    return each_release(app, check, kubernetes, known, sorted(app.external))


def _unknown(
    app: Installation, rendered: Rendered, resource: Resource, custom: Mapping[apis.Api, object]
) -> Iterator[Finding]:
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
    elif not any(fnmatchcase(name, f"CustomResourceDefinition/*.{group}") for name in app.external):
        message = (
            f"the application has no CRD for {kind} in {version}, so such objects go unchecked\n"
            f"if the cluster has it, list CustomResourceDefinition/<plural>.{group} under external"
        )
        yield about_object(rendered, resource, ("kind",), message, "warning")
