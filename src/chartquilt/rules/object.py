"""The API server would refuse an object that its schema allows.

**Error.** The API server would refuse an object that its schema allows. These are the common cases;
[`--server`](checking.md#ask-a-real-api-server) finds the rest.

- Every object: a removed API version, the name and namespace, label keys and values, annotation
  keys, 256 KiB of annotations.
- Lists: two items with one key, such as a variable in `env`: under server-side apply, and in any
  custom resource.
- StatefulSets: a name over 52 characters or an invalid `serviceName`, with which no pod can be
  made.
- Workloads: a selector that misses its own pods, `restartPolicy`, the update strategy, a CronJob's
  schedule.
- Pods: names of containers and volumes, and their duplicates; `nodeSelector`; one source for each
  volume; `defaultMode`.
- Containers: the image and pull policy, quantities, a request above its limit, ports, probes,
  `value` beside `valueFrom`.
- Mounts: one without its volume, a path mounted twice, a `subPath` that leaves the volume.
- Services: the type; missing, unnamed and duplicate ports; port numbers and names; `nodePort` on a
  ClusterIP.
- Secrets, ConfigMaps: keys, data that is not base64, the keys that a TLS or registry Secret needs.
- Claims, quotas, budgets: quantities; `minAvailable` beside `maxUnavailable`.

```text
metadata.labels["helm.sh/chart"] is no valid label value: 'nova-1.0.0+STX.3' must be letters,
    digits, '-', '_' and '.', with a letter or digit at each end
  in the template, pipe it through: replace "+" "_"
```

Cure: correct the value. Hooks that Flux never runs are left out here and in `collision` and
`reference`: tests without `spec.test.enable`, and those of an action with `disableHooks`. Under
`output: charts`, tests count.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from chartquilt.base import cache
from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rule import rule
from chartquilt.install.applying import applies_server_side, is_applied
from chartquilt.kube import apis
from chartquilt.kube.admission import lists
from chartquilt.kube.admission.forms import Invalid
from chartquilt.kube.admission.objects import refusals
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.rules.shared.verdicts import InstallVerdicts, install_verdicts
from chartquilt.yaml.data import spell_path

_NOT_APPLIED = "\nserver-side apply refuses that; remove one of the two"


@rule("object", __doc__, per_release=True)
def object_rule(app: Installation) -> list[Finding]:
    target, verdicts = app.target, install_verdicts(app)
    custom = dict(apis.defined_by(app.crds))

    def check(rendered: Rendered) -> Iterator[tuple[str, Finding]]:
        server_side = applies_server_side(rendered.release, target)
        for resource in rendered.resources:
            if not is_applied(rendered.release, resource):
                continue
            found = invalid_fields(resource, target.kubernetes, custom, server_side=server_side)
            for one in _not_cleared_by_server(found, resource, verdicts):
                message = f"{spell_path(one.path)} {one.problem}"
                at = one.against if resource.is_post_rendered(one.against) else one.path
                finding = about_object(rendered, resource, at, message, value=one.of_value)
                if one.lacks_volume:
                    finding = replace(finding, symptom="missing-volume")
                yield one.problem, finding

    inputs = target.kubernetes, target.flux, cache.key(list(custom.items())), verdicts.key
    return each_release(app, lambda rendered: fold_repeats(check(rendered)), *inputs)


def invalid_fields(
    resource: Resource,
    kubernetes: str,
    custom: Mapping[apis.Api, apis.Object],
    *,
    server_side: bool,
) -> list[Invalid]:
    """Return what this rule holds against one object. `custom` has the schemas of the CRDs."""
    body, api = resource.body, (resource.api_version, resource.kind)
    found = list(refusals(body, kubernetes))
    repeated: list[Invalid] = []
    if api in custom:
        repeated += lists.custom_duplicates(body, custom[api])
    elif server_side and (definition := apis.builtin(kubernetes).get(api)):
        duplicates = lists.builtin_duplicates(body, kubernetes, definition)
        repeated += [replace(one, problem=one.problem + _NOT_APPLIED) for one in duplicates]
    named = {one.path[:-1] for one in found}
    return found + [one for one in repeated if one.path not in named]


def _not_cleared_by_server(
    found: list[Invalid], resource: Resource, verdicts: InstallVerdicts
) -> list[Invalid]:
    """Return those of our objections that a real API server has not judged otherwise."""
    verdict = verdicts.of(resource.body)
    if verdict is None or not found:
        return found
    # What is invalid only in the target's version, a server of another version cannot clear.
    there = list(refusals(resource.body, verdicts.version)) if verdicts.version else found
    return [
        one
        for one in found
        if one.is_admitted
        or one not in there
        or not verdict.clears(one.path, one.against or one.path)
    ]
