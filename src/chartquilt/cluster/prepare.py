"""Give a bare control plane what an application expects of a real cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from chartquilt.cluster import apply, nodes
from chartquilt.cluster.companions import await_crds, belongs_to_flux
from chartquilt.cluster.kubelet import StandIn
from chartquilt.flux.crds import flux_crds
from chartquilt.kube import apis
from chartquilt.kube.apis import Object
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_spec, uses
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.stores import secrets_made
from chartquilt.server import client
from chartquilt.server.surroundings import as_written, defines, group_and_kind
from chartquilt.yaml.data import dig, dig_text, merge

_PRIORITY_CLASS = client.Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
_RUNTIME_CLASS = client.Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)


def prepare_cluster(
    cluster: client.Cluster, stand_in: StandIn, apps: Sequence[Installation]
) -> None:
    """Add Flux's CRDs, nodes that suit the pods, ``target.objects`` and what `external` lists."""
    app = apps[-1]
    resources = [r for one in apps for by, r in one.resources() if not by.release.disabled]
    manifests = [o.body for one in apps for o in one.flux.objects if not belongs_to_flux(o)]
    bodies = [*(resource.body for resource in resources), *manifests]
    specs = [spec for body in bodies if (spec := pod_spec(body))]
    stand_in.add_nodes(nodes.nodes_for(specs, app.target.nodes))
    namespaces = {name for one in apps for name in _namespaces(one)}
    namespaces |= {client.namespace_of(body) for body in app.target.objects}
    used = {resource.namespace or "" for resource in resources}
    namespaces |= {name for name in used if f"Namespace/{name}" in app.external}
    apply.add_namespaces(cluster, namespaces)
    _add_crds(cluster, app, bodies)
    _add_target_objects(cluster, app)
    for kind, body in _external_objects(app, resources):
        apply.add_namespaces(cluster, {client.namespace_of(body)})
        cluster.apply(kind, body)


def taken_as_present(app: Installation) -> set[str]:
    """Return ``Kind/name`` of what pods may need, and only a real cluster has or makes."""
    labels = {*app.external, *map(client.label_of, app.target.objects)}
    labels |= {f"{found.kind}/{found.name}" for found in app.flux.objects if found.is_encrypted}
    return labels | {f"Secret/{name}" for _, name in secrets_made(app.flux)}


def _namespaces(app: Installation) -> Iterator[str]:
    """Yield those that exist before Helm runs.

    Nothing makes a release's targetNamespace unasked.
    """
    yield from (found.namespace for found in app.flux.objects)
    yield from (found.name for found in app.flux.objects if found.kind == "Namespace")
    for rendered in app.renders:
        if not rendered.release.disabled and (
            _is_partial(app) or _needs_namespace_only_for_records(rendered)
        ):
            yield rendered.release.target_namespace


def _needs_namespace_only_for_records(rendered: Rendered) -> bool:
    """Return whether Flux, which keeps Helm's records elsewhere, could install where Helm alone
    cannot.
    """
    namespace = rendered.release.target_namespace
    makes_it = any(one.label == f"Namespace/{namespace}" for one in rendered.resources)
    return makes_it or all(one.namespace != namespace for one in rendered.resources)


def _is_partial(app: Installation) -> bool:
    """Return whether Flux would install something that the rehearsal does not have."""
    return bool(app.flux.skipped) or any(rendered.unchecked for rendered in app.renders)


def _add_crds(cluster: client.Cluster, app: Installation, bodies: list[Object]) -> None:
    """A CRD of ``target.objects`` that gives little more than its name gets a stand-in."""
    made = [*flux_crds(app.target.flux)]
    for crd in made:
        cluster.apply(client.CRD, crd)
    listed = set(app.external)
    for crd in (body for body in app.target.objects if body["kind"] == client.CRD.name):
        try:
            cluster.apply(client.CRD, merge(as_written(crd), {"spec": {"conversion": None}}))
            made.append(crd)
        except client.Refused:
            listed.add(client.label_of(crd))
    own = [body for body in bodies if body.get("kind") == client.CRD.name]
    known = {*map(defines, (*made, *own))}
    known |= {(v.rpartition("/")[0], kind) for v, kind in apis.builtin(app.target.kubernetes)}
    unknown = [body for body in bodies if group_and_kind(body) not in known]
    for crd in _stand_in_crds(unknown, listed, every_group=_is_partial(app)):
        cluster.apply(client.CRD, crd)
        made.append(crd)
    await_crds(cluster, [client.name_of(crd) for crd in made])


def _add_target_objects(cluster: client.Cluster, app: Installation) -> None:
    """One without a namespace is in every one. What cannot be created is taken as present."""
    everywhere = [client.name_of(one) for one in cluster.find(client.NAMESPACE)]
    for body in sorted(app.target.objects, key=lambda one: one["kind"] != "Namespace"):
        kind = cluster.kind_of(body)
        # No pod would answer for an APIService, and a workload's pods are not the application's.
        if kind is None or kind.name in (client.CRD.name, "APIService") or pod_spec(body):
            continue
        own = client.namespace_of(body)
        namespaces = everywhere if kind.namespaced and not own else [own]
        for namespace in namespaces:
            with suppress(client.Refused):
                placed = merge(as_written(body), {"metadata": {"namespace": namespace or None}})
                cluster.apply(kind, placed)
        if kind.name == "Namespace":
            everywhere.append(client.name_of(body))


def _external_objects(
    app: Installation, resources: list[Resource]
) -> Iterator[tuple[client.Kind, Object]]:
    """Yield the external objects that must really exist,
    as the server admits no pod without them.
    """
    for resource in resources:
        spec = pod_spec(resource.body)
        for use in uses(spec):
            if use.kind == "ServiceAccount" and f"{use.kind}/{use.name}" in app.external:
                metadata = {"name": use.name, "namespace": resource.namespace}
                yield client.SERVICE_ACCOUNT, {"metadata": metadata}
        classes: list[tuple[client.Kind, str, Object]] = [
            (_PRIORITY_CLASS, "priorityClassName", {"value": dig(spec, "priority") or 0}),
            (_RUNTIME_CLASS, "runtimeClassName", {"handler": "stand-in"}),
        ]
        for kind, field, content in classes:
            name = dig_text(spec, field)
            if f"{kind.name}/{name}" in app.external and not name.startswith("system-"):
                yield kind, {"metadata": {"name": name}, **content}


def _stand_in_crds(
    bodies: list[Object], listed: set[str], *, every_group: bool
) -> Iterator[Object]:
    """Yield a CRD that takes any content, for each kind of a group that is `listed`, or of any."""
    versions: dict[tuple[str, str], set[str]] = {}
    for body in bodies:
        group, kind = group_and_kind(body)
        is_listed = any(fnmatchcase(name, f"{client.CRD.name}/*.{group}") for name in listed)
        if kind and "." in group and (every_group or is_listed):
            versions.setdefault((group, kind), set()).add(body["apiVersion"].rpartition("/")[2])
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for (group, kind), used in versions.items():
        plural = f"{kind.lower()}s"
        served = [
            {"name": name, "served": True, "storage": name == max(used), "schema": anything}
            for name in sorted(used)
        ]
        # The server demands this annotation in Kubernetes' own groups.
        annotations = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
        names = {"kind": kind, "plural": plural}
        yield {
            "metadata": {"name": f"{plural}.{group}", "annotations": annotations},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": served},
        }
