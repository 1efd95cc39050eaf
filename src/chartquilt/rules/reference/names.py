"""References by name that lead to nothing: backends, scale targets, roles, subjects and keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.part_findings import PartFault
from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part, spec_path
from chartquilt.install.providers import data_keys
from chartquilt.install.runtime import Runtime
from chartquilt.kube.admission.forms import items
from chartquilt.kube.workloads import pod_spec, uses
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_SCALABLE = "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"
_BUILT_IN_ROLES = (
    "cluster-admin",
    "admin",
    "edit",
    "view",
    "extension-apiserver-authentication-reader",
)


@dataclass(frozen=True)
class Reference:
    need: Need
    path: KeyPath
    effect: str
    """What follows if it leads to nothing."""
    port: Any = None
    """The name or number of the port that it wants of a Service."""


class ReferenceCheck:
    """Finds references that lead to nothing. `unchecked` gathers those that cannot be judged."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._model, self._runtime = model, runtime
        self._own = {release.target_namespace for release in model.releases.values()} | {""}
        self._own -= {"kube-system"}
        self._homes: dict[str, list[str]] = defaultdict(list)
        for part in model.of_kind("Service", "ServiceAccount", "Role", *_SCALABLE):
            self._homes[part.label].append(part.namespace)
        self.unchecked: list[Part] = []

    def faults(self, part: Part) -> Iterator[PartFault]:
        group = part.resource.api_version.rpartition("/")[0]
        is_kubernetes_own = "." not in group or group.endswith(".k8s.io")
        if is_kubernetes_own and part.kind in _BY_KIND:
            for reference in _BY_KIND[part.kind](part):
                if reference.need.name and (message := self._problem(part, reference)):
                    yield PartFault(part, reference.path, message, certain=False)
        yield from self._keys(part)

    def _problem(self, part: Part, reference: Reference) -> str | None:
        model, need = self._model, reference.need
        if need.label in model.app.external or part.label in model.app.external:
            return None
        # A disabled release counts, as it may be turned on.
        found = [one.body for one in model.providers.find(need)] + model.cluster.find(need)
        if found:
            return _port_problem(reference, found)
        homes = self._homes.get(need.label, [])
        # What a namespace holds is not known unless the application installs into it.
        if (need.namespace not in self._own and not homes) or self._is_made_later(part, need):
            return None
        if model.may_be_incomplete(part.key):
            self.unchecked.append(part)
            return None
        where = "" if need.namespace in ("", part.namespace) else f" in namespace {need.namespace}"
        message = f"no release makes {need.label}{where}, so {reference.effect}"
        if homes:
            return f"{message}; there is one in namespace {homes[0]}"
        own = [one.resource.name for one in model.parts[part.key] if one.kind == need.kind]
        return message + did_you_mean(need.name, own)

    def _is_made_later(self, part: Part, need: Need) -> bool:
        """Return whether an operator or one of our pods may create the object at run time."""
        if need.kind in ("Role", "ClusterRole"):
            return False
        return self._runtime.is_operated({"name": need.name}, need.namespace) or any(
            self._model.sees(part.key, one.key) for one in self._runtime.named_creators(need)
        )

    def _keys(self, part: Part) -> Iterator[PartFault]:
        """Yield a fault for each key that a pod needs and its Secret or ConfigMap lacks."""
        for use in uses(pod_spec(part.body)):
            need = Need(use.kind, part.namespace, use.name)
            if not use.key or use.optional or need.label in self._model.app.external:
                continue
            makers = (
                p for p in self._model.providers.find(need) if self._model.sees(part.key, p.key)
            )
            found = [*(maker.body for maker in makers), *self._model.cluster.find(need)]
            keys = [key for body in found for key in data_keys(body)]
            # One that is made empty is there to be filled in later.
            if keys and use.key not in keys and all(body.get("kind") == use.kind for body in found):
                message = f"{need.label} has no key {use.key}, so the pod cannot start"
                message += did_you_mean(use.key, sorted(keys))
                yield PartFault(part, (*spec_path(part), *use.path, "key"), message)


def _port_problem(reference: Reference, services: list[dict[str, Any]]) -> str | None:
    port = reference.port
    if port in (None, "") or any(dig(s, "spec", "type") == "ExternalName" for s in services):
        return None
    field = "name" if isinstance(port, str) else "port"
    known = [dig(one, field) for service in services for one in dig_list(service, "spec", "ports")]
    if port in known:
        return None
    has = ", ".join(str(one) for one in known if one) or "none"
    return f"{reference.need.label} has no port {port}, so {reference.effect}; it has {has}"


def _autoscaler(part: Part) -> Iterator[Reference]:
    at = "spec", "scaleTargetRef"
    kind, group = dig_text(part.body, *at, "kind"), dig_text(part.body, *at, "apiVersion")
    if kind in _SCALABLE and "." not in group:
        need = Need(kind, part.namespace, dig_text(part.body, *at, "name"))
        yield Reference(need, (*at, "name"), "it scales nothing")


def _ingress(part: Part) -> Iterator[Reference]:
    rules = items(part.body, "spec", "rules")
    paths = [(*at, "backend") for rule in rules for at in items(part.body, *rule, "http", "paths")]
    for at in (("spec", "defaultBackend"), *paths):
        service = dig_map(part.body, *at, "service")
        port = dig(service, "port", "name") or dig(service, "port", "number")
        # AWS's load balancer controller takes this name for an action in an annotation.
        if port != "use-annotation":
            need = Need("Service", part.namespace, dig_text(service, "name"))
            yield Reference(need, (*at, "service", "name"), "its requests fail", port)


def _route(part: Part) -> Iterator[Reference]:
    for rule in items(part.body, "spec", "rules"):
        for at in items(part.body, *rule, "backendRefs"):
            backend = dig_map(part.body, *at)
            if not backend.get("group") and backend.get("kind") in (None, "Service"):
                namespace = dig_text(backend, "namespace") or part.namespace
                need = Need("Service", namespace, dig_text(backend, "name"))
                yield Reference(need, (*at, "name"), "its requests fail", backend.get("port"))


def _called_service(part: Part, at: KeyPath, effect: str) -> Reference:
    service = dig_map(part.body, *at)
    need = Need("Service", dig_text(service, "namespace"), dig_text(service, "name"))
    return Reference(need, (*at, "name"), effect, service.get("port") or 443)


def _webhooks(part: Part) -> Iterator[Reference]:
    for at in items(part.body, "webhooks"):
        is_open = dig(part.body, *at, "failurePolicy") == "Ignore"
        effect = (
            "the webhook has no effect" if is_open else "the webhook refuses all that it covers"
        )
        yield _called_service(part, (*at, "clientConfig", "service"), effect)


def _api_service(part: Part) -> Iterator[Reference]:
    yield _called_service(part, ("spec", "service"), "the API is never available")


def _conversion(part: Part) -> Iterator[Reference]:
    # An operator often points the CRDs of crds/, which cannot know the namespace, at itself.
    if part.resource.is_templated and dig(part.body, "spec", "conversion", "strategy") == "Webhook":
        at = "spec", "conversion", "webhook", "clientConfig", "service"
        yield _called_service(part, at, "no object can be converted between its versions")


def _binding(part: Part) -> Iterator[Reference]:
    kind, name = (dig_text(part.body, "roleRef", field) for field in ("kind", "name"))
    if kind in ("Role", "ClusterRole") and name not in _BUILT_IN_ROLES and ":" not in name:
        need = Need(kind, part.namespace if kind == "Role" else "", name)
        yield Reference(need, ("roleRef", "name"), "it grants nothing")
    for at in items(part.body, "subjects"):
        subject = dig_map(part.body, *at)
        namespace = dig_text(subject, "namespace") or part.namespace
        if (
            subject.get("kind") == "ServiceAccount"
            and namespace
            and subject.get("name") != "default"
        ):
            need = Need("ServiceAccount", namespace, dig_text(subject, "name"))
            yield Reference(need, (*at, "name"), "no pod gets these rights")


_BY_KIND: dict[str, Callable[[Part], Iterator[Reference]]] = {
    "HorizontalPodAutoscaler": _autoscaler,
    "Ingress": _ingress,
    **dict.fromkeys(["HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "UDPRoute"], _route),
    **dict.fromkeys(["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"], _webhooks),
    "APIService": _api_service,
    "CustomResourceDefinition": _conversion,
    **dict.fromkeys(["RoleBinding", "ClusterRoleBinding"], _binding),
}
