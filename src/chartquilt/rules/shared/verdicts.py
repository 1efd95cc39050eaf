"""Give an application's objects to the API server, and find each object's verdict again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from chartquilt.base import cache
from chartquilt.checks.about import about_object
from chartquilt.checks.findings import Finding, Severity
from chartquilt.flux.crds import flux_crds
from chartquilt.install.applying import applies_server_side, is_applied
from chartquilt.kube.apis import Object
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Action
from chartquilt.render.target import Target
from chartquilt.server.judge import judge
from chartquilt.server.programs import is_same_release, server_version
from chartquilt.server.submission import Submission
from chartquilt.server.surroundings import CRD, SURROUNDING_KINDS, Surroundings, as_written
from chartquilt.server.verdict import Objection, ServerVerdict
from chartquilt.yaml.data import dig_text


@dataclass(frozen=True)
class InstallVerdicts:
    """What the server says of a first install. Without ``--server`` it says nothing."""

    version: str = ""
    """The server's version, where it is of another minor release than the target."""
    by_body: Mapping[int, ServerVerdict] = field(default_factory=dict)

    def of(self, body: Object) -> ServerVerdict | None:
        """The verdict on one of the application's or the target's objects, if it was judged."""
        return self.by_body.get(id(body))

    @property
    def key(self) -> str:
        return cache.key(self.version, list(self.by_body.values())) if self.by_body else ""


def install_verdicts(app: Installation, further: Sequence[Rendered] = ()) -> InstallVerdicts:
    """Have the API server judge every object of a first install, if the run has ``--server``.

    The objects of the `further` renders are judged too, and bear on no others.
    """
    if not app.server:
        return InstallVerdicts()
    batches = [
        [
            (resource.body, submission(rendered, resource, app.target))
            for resource in rendered.resources
            if is_applied(rendered.release, resource)
            and (resource.is_templated or rendered.release.crds_policy() != "Skip")
        ]
        for rendered in (*app.renders, *further)
    ]
    known = [found for found in app.flux.objects if not (found.is_encrypted or found.unknown)]
    batches += [[(found.body, _applied(found.body)) for found in known]]
    batches += [[(body, _applied(as_written(body))) for body in app.target.objects]]
    kubernetes = app.target.kubernetes
    found = judge(kubernetes, surroundings(app), [[one for _, one in batch] for batch in batches])
    version = other_version(kubernetes)
    by_body = {
        id(body): verdict
        for batch, verdicts in zip(batches, found, strict=True)
        for (body, _), verdict in zip(batch, verdicts, strict=True)
        if verdict and is_conclusive(verdict, version)
    }
    return InstallVerdicts(version, by_body)


def other_version(kubernetes: str) -> str:
    """The server's version if it is of another minor release than `kubernetes`, else nothing."""
    version = server_version(kubernetes)
    return "" if is_same_release(version, kubernetes) else version


def is_conclusive(verdict: ServerVerdict, other_version: str) -> bool:
    """Return whether a verdict holds for the target. Fields differ between versions."""
    return not other_version or not any(one.of_schema for one in verdict.objections)


def submission(
    rendered: Rendered, resource: Resource, target: Target, action: Action = "install"
) -> Submission:
    release = rendered.release
    namespace = resource.namespace or release.target_namespace
    return Submission(resource.body, namespace, applies_server_side(release, target, action))


def surroundings(app: Installation) -> Surroundings:
    """What the target has, then the CRDs, Namespaces and limits that the application brings."""
    kinds = {found.kind for found in app.flux.objects}
    flux = flux_crds(app.target.flux) if kinds else []
    objects = [_applied(crd) for crd in flux if dig_text(crd, "spec", "names", "kind") in kinds]
    objects += [_applied(as_written(body)) for body in app.target.objects if "sops" not in body]
    objects += [_applied(o.body) for o in app.flux.objects if o.kind in SURROUNDING_KINDS]
    return Surroundings((*objects, *_brought(app)))


def _brought(app: Installation) -> Iterator[Submission]:
    """Yield the CRDs, Namespaces and limits that the releases bring.

    A disabled release's objects are judged too, so its CRDs are needed. They come first, and so
    give way to others.
    """
    for rendered in sorted(app.renders, key=lambda one: not one.release.disabled):
        for resource in rendered.resources:
            in_force = resource.kind in SURROUNDING_KINDS and not rendered.release.disabled
            if (in_force or resource.kind == CRD) and is_applied(rendered.release, resource):
                yield submission(rendered, resource, app.target)


def _applied(body: Object) -> Submission:
    """As kustomize-controller sends an object, which is always by server-side apply."""
    return Submission(body, dig_text(body, "metadata", "namespace") or "default")


def about_objection(rendered: Rendered, resource: Resource, objection: Objection) -> Finding:
    severity: Severity = "error" if objection.is_refusal else "warning"
    path, message = objection.path, objection.sentence
    return about_object(rendered, resource, path, message, severity, value=not objection.of_schema)
