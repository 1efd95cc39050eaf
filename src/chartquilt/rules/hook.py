"""A hook has an unknown event, a weight that is no integer, or a misspelt delete policy.

**Error.** Helm misreads a hook annotation and says nothing.

- An unknown or empty event, also `crd-install` and `test-failure`: Helm drops the object.
- A weight that is no integer: Helm takes 0.
- A misspelt delete policy: Helm leaves the hook behind, where it blocks the next upgrade.
- A misspelt key, such as `helm.sh/hook-wieght`: Helm ignores it.

```text
helm.sh/hook has the unknown event 'post-instal', so Helm drops the object in silence; did you mean
    'post-install'?
```

Cure: correct the annotation.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rule import rule
from chartquilt.kube.hooks import DELETE_POLICY, HOOK, HOOK_EVENTS, WEIGHT, delete_policies
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import dig_map

_KEYS = HOOK, WEIGHT, DELETE_POLICY, f"{HOOK}-output-log-policy"
_POLICIES = "before-hook-creation", "hook-succeeded", "hook-failed"
_HELM_2_KEY = f"{HOOK}-delete-timeout"
_HELM_2_EVENTS = {
    "crd-install": "; Helm 2 had it, and now CRDs go in crds/",
    "test-failure": "; Helm 2 had it, and now a test must succeed",
}


@rule("hook", __doc__, per_release=True)
def hook(app: Installation) -> list[Finding]:
    return each_release(app, _hooks)


def _hooks(rendered: Rendered) -> Iterator[Finding]:
    found = []
    for resource in (*rendered.dropped, *rendered.resources):
        for key, problem, of_value in _problems(resource):
            at = "metadata", "annotations", key
            found.append((problem, about_object(rendered, resource, at, problem, value=of_value)))
    return fold_repeats(found)


def _problems(resource: Resource) -> Iterator[tuple[str, str, bool]]:
    """Each annotation at fault, what is wrong, and whether that is its value."""
    annotations = dig_map(resource.body, "metadata", "annotations")
    for key in annotations:
        if key.lower().startswith(HOOK) and key not in (*_KEYS, _HELM_2_KEY):
            yield key, f"Helm ignores the annotation {key}{did_you_mean(key, _KEYS)}", False
    if resource.hooks is None or not resource.is_templated:
        return
    event = next((one for one in resource.hooks if one not in HOOK_EVENTS), None)
    if event is not None:
        hint = _HELM_2_EVENTS.get(event) or did_you_mean(event, sorted(HOOK_EVENTS))
        named = f"the unknown event {event!r}" if event else "an empty event"
        yield HOOK, f"{HOOK} has {named}, so Helm drops the object in silence{hint}", True
    weight = annotations.get(WEIGHT)
    if isinstance(weight, str) and not re.fullmatch(r"[-+]?[0-9]{1,18}", weight):
        yield WEIGHT, f"{WEIGHT} is {weight!r}, which is no integer, so Helm takes 0", True
    given = delete_policies(resource.body)
    for policy in given:
        # A stray comma does no harm beside another policy.
        if policy in _POLICIES or (not policy and any(given)):
            continue
        hint = did_you_mean(policy, _POLICIES) or f"; use {', '.join(_POLICIES)}"
        problem = (
            f"{DELETE_POLICY} has the unknown policy {policy!r}, so the hook is left behind{hint}"
        )
        yield DELETE_POLICY, problem, True
