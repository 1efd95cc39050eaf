"""A HelmRelease's settings as flags of the Helm program."""

from __future__ import annotations

from chartquilt.cluster.helm import Helm
from chartquilt.install.applying import applies_server_side
from chartquilt.render.release import Action, Release
from chartquilt.render.target import Target
from chartquilt.tools import binaries
from chartquilt.yaml.data import dig, dig_map, dig_text

_SWITCHES = {
    "install": {
        "createNamespace": "--create-namespace",
        "disableHooks": "--no-hooks",
        "disableOpenAPIValidation": "--disable-openapi-validation",
        "skipCRDs": "--skip-crds",
    },
    "upgrade": {
        "cleanupOnFail": "--cleanup-on-fail",
        "disableHooks": "--no-hooks",
        "disableOpenAPIValidation": "--disable-openapi-validation",
    },
    "uninstall": {"disableHooks": "--no-hooks", "keepHistory": "--keep-history"},
}


def apply_flags(
    release: Release, action: Action, helm: Helm, target: Target | None = None
) -> list[str]:
    """Return the flags with which ``helm upgrade`` does what the HelmRelease asks for."""
    settings = dig_map(release.spec, action)
    applies = (
        applies_server_side(release, target, action) if target else server_side(release, action)
    )
    legacy = target is not None and release.wait_strategy(target, action) == "legacy"
    flags = _common(release, action, helm, legacy=legacy)
    flags += [f"--history-max={dig_text(release.spec, 'maxHistory') or 5}"]
    flags += [f"--set={one}" for one in release.values.sets]
    flags += ["--reuse-values" if settings.get("preserveValues") is True else "--reset-values"]
    chosen = {
        "--wait-for-jobs": release.waits_for_jobs(action),
        "--skip-crds": action == "install" and settings.get("crds") == "Skip",
        "--take-ownership": settings.get("disableTakeOwnership") is not True
        and binaries.numbers(helm.tool.version) >= (3, 17),
        "--force": settings.get("force") is True and helm.major == 3,
        # Helm 4 replaces objects only where it applies them on the client.
        "--force-replace": settings.get("force") is True and helm.major > 3 and not applies,
        "--server-side=false": helm.major > 3 and not applies,
        "--server-side=true": helm.major > 3 and settings.get("serverSideApply") == "enabled",
    }
    return flags + [flag for flag, wanted in chosen.items() if wanted]


def server_side(release: Release, action: Action) -> bool:
    """Return whether the HelmRelease leaves server-side apply on for this action."""
    return dig(release.spec, action, "serverSideApply") not in (False, "disabled")


def remove_flags(release: Release, helm: Helm) -> list[str]:
    """Return the flags with which ``helm uninstall`` does what the HelmRelease asks for."""
    cascade = dig_text(release.spec, "uninstall", "deletionPropagation") or "background"
    return [*_common(release, "uninstall", helm), f"--cascade={cascade}"]


def _common(release: Release, action: str, helm: Helm, *, legacy: bool = False) -> list[str]:
    settings = dig_map(release.spec, action)
    timeout = dig_text(settings, "timeout") or dig_text(release.spec, "timeout") or "5m"
    flags = [f"--timeout={timeout}"]
    flags += [flag for key, flag in _SWITCHES[action].items() if settings.get(key) is True]
    if settings.get("disableWait") is not True:
        legacy |= dig(release.spec, "waitStrategy", "name") == "legacy"
        flags.append("--wait=legacy" if legacy and helm.major > 3 else "--wait")
    return flags
