"""Admission webhooks that refuse objects because the pods that serve them are not up."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.install.messages import listed
from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part, PartFault
from chartquilt.install.precedence import comes_before
from chartquilt.install.stages import is_awaited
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


def blocking_webhooks(model: Model) -> Iterator[PartFault]:
    for webhook in closed_webhooks(model):
        if blocks_own_pods(model, webhook):
            yield _own_pods(webhook)
        elif refused := _refused_early(model, webhook):
            yield _too_early(webhook, refused)


def closed_webhooks(model: Model) -> Iterator[Webhook]:
    """Those with the failure policy ``Fail``, the default, that the application's pods serve."""
    for part in model.of_kind(*CONFIGURATIONS):
        for index, webhook in enumerate(dig_list(part.body, "webhooks")):
            # A CEL condition may exempt anything.
            if dig(webhook, "failurePolicy") == "Ignore" or dig(webhook, "matchConditions"):
                continue
            service = dig_map(webhook, "clientConfig", "service")
            need = Need("Service", dig_text(service, "namespace"), dig_text(service, "name"))
            selector = need.name and dig_map(model.bodies(need, part), 0, "spec", "selector")
            pods = model.pods.select({"matchLabels": selector}, need.namespace) if selector else []
            servers = [one.part for one in pods if one.part and one.part.kind != "Job"]
            servers = [one for one in servers if one.has_pods and one.timing.phases]
            if servers and all(one.part for one in pods):
                yield Webhook(part, ("webhooks", index), tuple(servers))


def blocks_own_pods(model: Model, webhook: Webhook) -> bool:
    return all(
        _covers(model, webhook, server, ("", "v1", "pods"), pod_labels(server.body))
        for server in webhook.servers
    )


def _own_pods(webhook: Webhook) -> PartFault:
    server = webhook.servers[0]
    certain = all(
        one.key == webhook.configuration.key and comes_before(webhook.configuration, one)
        for one in webhook.servers
    )
    effect = "so none is ever created"
    if not certain:
        effect = "so once it exists and no such pod runs, none can be created"
    message = (
        f"the webhook {webhook.name} must admit the pods of {server.label}, "
        f"which serve it, {effect}\n"
        "cure: exempt them with a namespaceSelector or objectSelector, or set failurePolicy: Ignore"
    )
    return PartFault(webhook.configuration, (*webhook.path, "failurePolicy"), message, certain)


def _refused_early(model: Model, webhook: Webhook) -> list[Part]:
    """The objects that Helm creates after the webhook, without having waited for its pods."""
    own = webhook.configuration
    if any(server.key != own.key or server.is_hook for server in webhook.servers):
        return []
    waited = any(map(is_awaited, webhook.servers))
    refused, seen = [], False
    hooks = [p for p in model.parts[own.key] if p.holds_hooks and "post-install" in p.timing.phases]
    # Ordinary objects stand in the order in which Helm creates them.
    for part in model.parts[own.key]:
        seen = seen or part is own
        if not part.timing.phases or not part.resource.is_templated or part.kind in CONFIGURATIONS:
            continue
        if part.timing.phases[0] == "post-install":
            # An earlier hook Job may be there to wait for the webhook.
            after_job = any(comes_before(job, part) for job in hooks)
            if waited or after_job:
                continue
        later = comes_before(own, part) or (seen and not own.is_hook and not part.is_hook)
        labels = dig_map(part.body, "metadata", "labels")
        if later and _covers(model, webhook, part, _resource(model, part), labels):
            refused.append(part)
    return refused


def _too_early(webhook: Webhook, refused: list[Part]) -> PartFault:
    first, *others = refused
    lines = [
        f"the webhook {webhook.name} must admit it, "
        f"but Helm creates it before {webhook.servers[0].label}, which serves that, is ready"
    ]
    lines += [f"the same holds for {listed(p.label for p in others)}"] if others else []
    lines.append("cure: move it to a later release, or to a post-install hook after Helm's wait")
    # Within one phase, the object may slip in before the API server has noticed the webhook.
    certain = webhook.configuration.is_hook and not first.is_hook
    return PartFault(first, ("kind",), "\n".join(lines), certain)


def _resource(model: Model, part: Part) -> tuple[str, str, str]:
    group, _, version = part.resource.api_version.rpartition("/")
    plural = dig_text(model.custom_kinds.get((group, part.kind)), "names", "plural")
    kind = part.kind.lower()
    guess = f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return group, version, plural or (f"{kind[:-1]}ies" if kind.endswith("cy") else guess)


def _covers(
    model: Model, webhook: Webhook, part: Part, resource: tuple[str, str, str], labels: Any
) -> bool:
    """Whether the webhook is certainly called when such an object of `part` is created."""
    group, version, plural = resource
    scope = "Cluster" if model.is_cluster_scoped(part.resource) else "Namespaced"
    wanted = {"operations": "CREATE", "apiGroups": group, "apiVersions": version}
    listed = any(
        all(
            value in (given := dig_list(rule, key)) or "*" in given for key, value in wanted.items()
        )
        and any(one in dig_list(rule, "resources") for one in (plural, "*", "*/*", f"{plural}/*"))
        and dig_text(rule, "scope") in ("", "*", scope)
        for rule in dig_list(webhook.body, "rules")
    )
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
