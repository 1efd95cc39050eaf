"""An object refers to a pod, object, port or key that is not there.

**Error:** a pod needs a key that its Secret or ConfigMap lacks. One that is made empty passes, as
something is meant to fill it. The API server checks no reference, so such faults show only at run
time.

**Warning:** a reference leads to nothing.

- From a Service, PodDisruptionBudget or pod affinity term to pods with those labels; for a Service,
  also the port that `targetPort` names.
- From an Ingress, Gateway route, webhook, APIService or CRD conversion to the Service and its port.
- From a HorizontalPodAutoscaler to its workload.
- From a RoleBinding or ClusterRoleBinding to its role, unless built in, and its ServiceAccounts.
- From a template that is switched off to a port's name or a label that a patch removes, where both
  are spelt out.

Selectors are judged in namespaces where the application has pods. Names are judged in those that it
installs into, and wherever it has that name in another namespace. If a release is not rendered, one
warning lists what went unchecked.

Pods and labels that come at run time count: the labels that controllers add; any further label,
where a pod of the release may patch pods; the pods of a custom resource that the selector names;
and, unless the selector looks like a slip, any pod where the release may create pods.

```text
Service/nova-api: no pod has the labels that it selects: application=nova, component=api
  the pods of Deployment/nova-api have component=os-api
```

Cure: correct the label, name, port or key. If something else supplies it, list either object under
[`external`](checking.md#say-what-the-cluster-has).
"""

from __future__ import annotations

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import findings_of, unchecked_finding
from chartquilt.checks.rule import rule
from chartquilt.install.applying import is_applied
from chartquilt.install.model import model_of
from chartquilt.install.runtime import Runtime
from chartquilt.render.installation import Installation
from chartquilt.rules.reference.names import ReferenceCheck
from chartquilt.rules.reference.selectors import SelectorCheck
from chartquilt.rules.reference.switched_off import stale_references


@rule("reference", __doc__, blames_line=False, profiles_quiet=True)
def reference(app: Installation) -> list[Finding]:
    model = model_of(app)
    runtime = Runtime(model)
    checks = SelectorCheck(model, runtime), ReferenceCheck(model, runtime)
    parts = (part for part in model.all_parts() if is_applied(part.release, part.resource))
    findings = list(findings_of(f for part in parts for one in checks for f in one.faults(part)))
    for rendered in app.renders:
        findings += stale_references(app, rendered)
    unchecked = (part.label for check in checks for part in check.unchecked)
    return [*findings, *unchecked_finding(model, "object", unchecked)]
