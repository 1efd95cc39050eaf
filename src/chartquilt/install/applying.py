"""How the target's Flux sends a release's objects to the API server."""

from __future__ import annotations

from chartquilt.kube.resource import Resource
from chartquilt.render.release import Action, Release
from chartquilt.render.target import Target
from chartquilt.tools import binaries
from chartquilt.yaml.data import dig, dig_text


def applies_server_side(release: Release, target: Target, action: Action = "install") -> bool:
    """Return whether Helm uses server-side apply for the release.

    That came with Helm 4 and Flux 2.8. An upgrade keeps its install's method unless it names one.
    """
    if target.helm < 4 or (not release.is_plain and binaries.numbers(target.flux) < (2, 8)):
        return False
    chosen = dig(release.spec, "upgrade", "serverSideApply")
    if action == "upgrade" and chosen in ("enabled", "disabled"):
        return bool(chosen == "enabled")
    return dig(release.spec, "install", "serverSideApply") is not False


def updates_crds(release: Release, target: Target) -> bool:
    """Return whether an upgrade changes an existing CRD of ``crds/``.

    ``CreateReplace`` does, and so does ``Create`` under server-side apply.
    """
    policy = release.crds_policy("upgrade")
    is_applied = policy == "Create" and applies_server_side(release, target, "upgrade")
    return is_applied or policy == "CreateReplace"


def is_applied(release: Release, resource: Resource) -> bool:
    """Return whether the object ever reaches the cluster.

    A hook does not if the HelmRelease turns off all its events, as it does tests by default.
    """
    if not resource.hooks:
        return True
    return any(_runs_hooks_of(release, event) for event in resource.hooks)


def _runs_hooks_of(release: Release, event: str) -> bool:
    if event.rpartition("-")[2] in ("test", "success"):
        return dig(release.spec, "test", "enable") is True
    action = event.rpartition("-")[2].replace("delete", "uninstall")
    return dig(release.spec, action, "disableHooks") is not True


def is_kept(body: object) -> bool:
    """Return whether Helm leaves the object in the cluster when its release no longer has it."""
    return dig_text(body, "metadata", "annotations", "helm.sh/resource-policy") == "keep"
