"""Two releases or templates make the same object, or two objects claim one port or name.

**Error.** Two releases make one object, or two templates of one release do, so that one blocks or
overwrites the other's. A custom resource has the scope that its CRD gives it. Hooks count, but for
two hooks of one release that share no event. A hook with the name of an ordinary object of its own
release is a warning, unless it is a `pre-install` hook that `hook-succeeded` deletes. Files in
`crds/` never collide.

```text
Job/nova-ks-endpoints: the release nova makes it too, in templates/job-ks-endpoints.yaml, so one
    deletes or blocks the other's
```

Two different objects also collide if both claim what only one can have. Those of the manifests and
of `target.objects` count.

- Error, where both claim: a node port or cluster IP; `globalDefault` among the PriorityClasses of
  two releases (a warning within one); a kind or short name in one API group; a PersistentVolume.
- Error, where both claim: a host port, where one is a DaemonSet on the other's nodes. A warning if
  their tolerations differ.
- Warning, where both claim: a port of one `loadBalancerIP`; a host and path of one ingress class;
  an autoscaler's target; the default StorageClass or IngressClass.

`diff` also reports a node port or cluster IP that an old Service still holds when Helm gets to the
new one. Helm deletes the old one last, so this is an error.

Cure: rename or renumber one, or turn one off in the overrides.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import findings_of
from chartquilt.checks.rule import rule
from chartquilt.install.model import model_of
from chartquilt.render.installation import Installation
from chartquilt.rules.collision.exclusive import conflicts
from chartquilt.rules.collision.host_ports import host_port_conflicts
from chartquilt.rules.collision.made_twice import objects_made_twice
from chartquilt.rules.collision.moved_addresses import held_addresses


@rule("collision", __doc__, blames_line=False, upgrade=held_addresses)
def collision(app: Installation) -> Iterator[Finding]:
    model = model_of(app)
    yield from findings_of([*conflicts(model), *host_port_conflicts(model)])
    yield from objects_made_twice(app)
