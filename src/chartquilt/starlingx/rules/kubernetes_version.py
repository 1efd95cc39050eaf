"""The metadata excludes the target's Kubernetes, or allows one that lacks an API in use.

**Warning.** `supported_k8s_version` in the metadata does not fit. It excludes a version of
`target.kubernetes`, or it allows a later Kubernetes that has removed an API which a chart still
uses there. StarlingX then does not apply the application, or the chart fails once Kubernetes is
upgraded.

```text
Kubernetes 1.26 removed autoscaling/v2beta2, and the metadata names no maximum
```

Cure: patch the chart to use the newer API, or correct the minimum and maximum. StarlingX compares
all three numbers, so a maximum of 1.32 excludes 1.32.2.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.application import METADATA
from chartquilt.checks import locator
from chartquilt.checks.about import about_object
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.kube import apis
from chartquilt.render.installation import Installation, render_app
from chartquilt.tools.binaries import numbers
from chartquilt.yaml.data import dig_text


@rule("kubernetes-version", __doc__)
def kubernetes_version(app: Installation) -> Iterator[Finding]:
    yield from _excluded(app)
    yield from _removed_later(app)


def _bound(app: Installation, key: str) -> str:
    return dig_text(app.application.metadata, "supported_k8s_version", key)


def _excluded(app: Installation) -> Iterator[Finding]:
    target = numbers(app.target.kubernetes)
    minimum, maximum = (numbers(_bound(app, key)) for key in ("minimum", "maximum"))
    # StarlingX compares number by number, so 1.32.2 lies above a maximum of 1.32.
    excludes = {"minimum": target < minimum[: len(target)], "maximum": maximum and target > maximum}
    for key in (key for key, is_outside in excludes.items() if is_outside):
        yield Finding(
            f"StarlingX does not apply the application on Kubernetes {app.target.kubernetes}, "
            f"as the metadata's {key} is {_bound(app, key)}",
            severity="warning",
            locations=(
                locator.in_member(app.application, METADATA, ("supported_k8s_version", key)),
            ),
        )


def _removed_later(app: Installation) -> Iterator[Finding]:
    """Warn of each API in use that a later Kubernetes, which the metadata allows, has removed."""
    last_removal = max(minor for minor, _ in apis.REMOVED.values())
    maximum = numbers(_bound(app, "maximum"))
    minor = min(maximum[1], last_removal) if maximum[1:] else last_removal
    configured = app.provenance.project.config.target.versions if app.provenance else []
    # What one of the targets lacks is an error of another rule.
    newest = max([app.target.kubernetes, *configured], key=numbers)
    if newest != app.target.kubernetes:
        return
    later = range(numbers(newest)[1] + 1, minor + 1)

    def goes(api_version: str) -> bool:
        return api_version in apis.REMOVED and apis.REMOVED[api_version][0] in later

    suspects = {one.release.name for one, found in app.resources() if goes(found.api_version)}
    if not suspects:
        return
    # A chart may choose its API by the cluster's version.
    there = render_app(replace(app, target=replace(app.target, kubernetes=f"1.{minor}")), suspects)
    allows = f"allows up to {_bound(app, 'maximum')}" if maximum else "names no maximum"
    for rendered, resource in there.resources():
        api = resource.api_version, resource.kind
        if goes(api[0]) and api not in apis.builtin(apis.DEFAULT_KUBERNETES):
            removed, successor = apis.REMOVED[api[0]]
            message = (
                f"Kubernetes 1.{removed} removed {api[0]}, and the metadata {allows}\n"
                f"use {successor}"
            )
            yield about_object(rendered, resource, ("apiVersion",), message, "warning")
