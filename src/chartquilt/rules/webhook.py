"""An admission webhook refuses its own pods, or objects that come before those are ready.

**Warning.** An admission webhook with `failurePolicy: Fail`, the default, must admit something
while its own pods are not ready: those very pods, or an object that Helm creates straight after it.
The first install may win the race, but a webhook that covers its own pods never comes back once
they are gone. It is an error where the webhook is an earlier hook, as there is no race then.

A webhook with `matchConditions` passes. So does one that asks for labels of a namespace that
nothing here defines.

```text
the webhook pods.guard.example must admit the pods of Deployment/guard, which serve it, so once it
    exists and no such pod runs, none can be created
```

Cure: exempt its pods with a selector, or move the object to a later release or a post-install hook.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.checks.rule import rule
from chartquilt.install.messages import listed
from chartquilt.install.model import Model, model_of
from chartquilt.install.parts import Part, comes_before
from chartquilt.install.stages import is_awaited
from chartquilt.install.webhooks import (
    CONFIGURATIONS,
    Webhook,
    blocks_own_pods,
    closed_webhooks,
    is_called_for,
)
from chartquilt.render.installation import Installation
from chartquilt.yaml.data import dig_map, dig_text


@rule("webhook", __doc__, blames_line=False)
def webhook_rule(app: Installation) -> Iterator[Finding]:
    return findings_of(_blocking_webhooks(model_of(app)))


def _blocking_webhooks(model: Model) -> Iterator[PartFault]:
    for webhook in closed_webhooks(model):
        if blocks_own_pods(model, webhook):
            yield _own_pods(webhook)
        elif refused := _refused_early(model, webhook):
            yield _too_early(webhook, refused)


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
        if later and is_called_for(model, webhook, part, _resource(model, part), labels):
            refused.append(part)
    return refused


def _too_early(webhook: Webhook, refused: list[Part]) -> PartFault:
    first, *others = refused
    lines = [
        f"the webhook {webhook.name} must admit it, "
        f"but Helm creates it before {webhook.servers[0].label}, which serves that, is ready"
    ]
    if others:
        lines.append(f"the same holds for {listed(p.label for p in others)}")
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
