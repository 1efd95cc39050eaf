"""The admission webhooks that the application's own pods serve, and what they are called for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part
from chartquilt.kube.selectors import selector_keys, selects
from chartquilt.kube.workloads import pod_labels
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

CONFIGURATIONS = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Webhook:
    """A webhook that refuses a request while none of `servers` has a ready pod."""

    configuration: Part
    path: KeyPath
    servers: tuple[Part, ...]

    @property
    def body(self) -> dict[str, Any]:
        return dig_map(self.configuration.body, *self.path)

    @property
    def name(self) -> str:
        return dig_text(self.body, "name")


def closed_webhooks(model: Model) -> Iterator[Webhook]:
    """Yield each webhook that fails closed, as is the default, and that only our pods serve."""
    for part in model.of_kind(*CONFIGURATIONS):
        for index, webhook in enumerate(dig_list(part.body, "webhooks")):
            # A CEL condition may exempt anything.
            if dig(webhook, "failurePolicy") == "Ignore" or dig(webhook, "matchConditions"):
                continue
            service = dig_map(webhook, "clientConfig", "service")
            need = Need("Service", dig_text(service, "namespace"), dig_text(service, "name"))
            selector = need.name and dig_map(model.bodies(need, part), 0, "spec", "selector")
            pods = model.pods.select({"matchLabels": selector}, need.namespace) if selector else []
            if not all(one.part for one in pods):
                continue  # A pod that the cluster has already may be serving it.
            # A Job's pods end, and a workload without replicas, or outside this install, has none.
            servers = [one.part for one in pods if one.part and one.part.kind != "Job"]
            servers = [one for one in servers if one.has_pods and one.timing.phases]
            if servers:
                yield Webhook(part, ("webhooks", index), tuple(servers))


def blocks_own_pods(model: Model, webhook: Webhook) -> bool:
    """Return whether the webhook must admit every pod that could serve it."""
    return all(
        is_called_for(model, webhook, server, ("", "v1", "pods"), pod_labels(server.body))
        for server in webhook.servers
    )


def is_called_for(
    model: Model, webhook: Webhook, part: Part, resource: tuple[str, str, str], labels: Any
) -> bool:
    """Return whether the webhook is certainly called when an object is created for `part`.

    `resource` is that object's group, version and plural, and `labels` are its labels.
    """
    scope = "Cluster" if model.is_cluster_scoped(part.resource) else "Namespaced"
    listed = any(_matches_create(one, resource, scope) for one in dig_list(webhook.body, "rules"))
    if not listed or not selects(dig_map(webhook.body, "objectSelector"), labels):
        return False
    selector = dig_map(webhook.body, "namespaceSelector")
    if part.kind == "Namespace":
        return selects(selector, labels | {_NAME_LABEL: part.resource.name})
    if scope == "Cluster":
        return True
    known = namespace_labels(model, part)
    if known is None and selector_keys(selector) - {_NAME_LABEL}:
        return False
    return selects(selector, (known or {}) | {_NAME_LABEL: part.namespace})


def namespace_labels(model: Model, part: Part) -> dict[str, Any] | None:
    """The labels of the namespace that `part` lies in; None where nothing here defines it."""
    if found := model.bodies(Need("Namespace", "", part.namespace), part):
        return {k: v for body in found for k, v in dig_map(body, "metadata", "labels").items()}
    creates = dig(part.release.spec, "install", "createNamespace") is True
    own = creates and part.release.target_namespace == part.namespace
    return {"name": part.namespace} if own else None


def _matches_create(rule: Any, resource: tuple[str, str, str], scope: str) -> bool:
    """Return whether an entry of a webhook's ``rules`` covers the creation of a resource."""
    group, version, plural = resource
    accepted = {
        "operations": ("CREATE", "*"),
        "apiGroups": (group, "*"),
        "apiVersions": (version, "*"),
        "resources": (plural, "*", "*/*", f"{plural}/*"),
    }
    for field, values in accepted.items():
        if not any(value in dig_list(rule, field) for value in values):
            return False
    return dig_text(rule, "scope") in ("", "*", scope)
