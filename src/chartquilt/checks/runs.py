"""Which of a release's objects ever reach the cluster."""

from __future__ import annotations

from chartquilt.kube.hooks import is_test_hook
from chartquilt.kube.resource import Resource
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig


def is_test(resource: Resource) -> bool:
    return is_test_hook(resource.body)


def is_applied(release: Release, resource: Resource) -> bool:
    """False for a hook whose events the HelmRelease turns off, as it does tests by default."""
    actions = {event.rpartition("-")[2] for event in resource.hooks or ()}
    return not actions or any(
        dig(release.spec, "test", "enable") is True
        if action in ("test", "success")
        else dig(release.spec, action.replace("delete", "uninstall"), "disableHooks") is not True
        for action in actions
    )
