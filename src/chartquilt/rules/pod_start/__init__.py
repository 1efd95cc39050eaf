"""A workload's pods are never created, scheduled, started or ready.

**Error.** The API server accepts a workload, but its pods are never created, scheduled, started or
ready. It is a warning where that depends on the cluster.

- **The controller.** Errors: the namespace's Pod Security level, LimitRange or ResourceQuota; a
  claim template without size or access mode.
- **The scheduler.** Errors: a `nodeSelector` against the node affinity; more replicas than nodes,
  with a host port or anti-affinity; a `ReadWriteOncePod` claim for several replicas; a claim that
  does not fit its volume. Warnings: a `ReadWriteOnce` claim for several replicas; 100 CPUs or more.
- **The kubelet.** Errors: `runAsNonRoot` with user 0; a memory limit under 1Mi; a `subPathExpr`
  without its variable; a block claim as a folder, or the reverse; an unknown `emptyDir` medium; a
  relative `workingDir`. Warnings: an unsafe sysctl; one claim as two volumes; a `subPath` that its
  ConfigMap or Secret lacks, if it looks like a slip or the container gets no other file; a file
  mounted into the folder of one; one at `/run/secrets`.
- **The program.** Errors: a command and its arguments in one item; a command from a ConfigMap or
  Secret that lacks it, or gives it no execute bit; a variable of 128 KiB. Warnings: two containers
  with one port.
- **A probe.** Errors: a readiness probe, startup probe or `postStart` with a port name that its own
  container lacks; a probe of `localhost`, which is the node. Warnings: the same in a liveness
  probe; a delay beyond Helm's timeout.
- **Helm's wait.** Errors: a Pod hook that restarts for ever; a `WaitForFirstConsumer` claim that
  only a later hook or a CronJob mounts. Warnings: a suspended Job hook; such a claim that nothing
  mounts; a Job that is deleted within 10 s of its end.

Nodes are counted only if the pod names them or `target.nodes` is set. Namespaces, classes and
quotas are those of the application and of `target.objects`. Under `--server`, the API server judges
Pod Security and LimitRanges instead.

```text
DaemonSet/agent: container main has no port called web, which its readinessProbe names, so the pod
    is never ready
```

Cure: change the field that the finding points at.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.checks.rule import rule
from chartquilt.install.applying import is_applied
from chartquilt.install.model import Model, model_of
from chartquilt.render.installation import Installation
from chartquilt.rules.pod_start.containers import startup_faults
from chartquilt.rules.pod_start.policies import NamespacePolicies
from chartquilt.rules.pod_start.scheduling import placement_faults
from chartquilt.rules.pod_start.volumes import unbound_claims, volume_faults


@rule("pod-start", __doc__, blames_line=False)
def pod_start(app: Installation) -> Iterator[Finding]:
    return findings_of(_faults(model_of(app)))


def _faults(model: Model) -> Iterator[PartFault]:
    policies = NamespacePolicies(model)
    for part in model.all_parts():
        if part.has_pods and is_applied(part.release, part.resource):
            yield from policies.faults(part)
            yield from placement_faults(model, part)
            yield from volume_faults(model, part)
            yield from startup_faults(part)
    yield from unbound_claims(model)
