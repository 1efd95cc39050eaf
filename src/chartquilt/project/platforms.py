"""What each release of StarlingX runs. docs/platforms.md says where each fact was read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from msgspec import structs

from chartquilt.project.config import TargetSettings
from chartquilt.yaml.nodes import Node


@dataclass(frozen=True)
class PlatformRelease:
    """These are the versions that one release of StarlingX runs."""

    kubernetes: str
    """The version that a fresh install gets."""
    oldest_kubernetes: str
    """The oldest version that it ships, which an upgraded system may still run."""
    helm: Literal[3, 4]
    flux: str


PLATFORMS = {
    "24.03": PlatformRelease("1.28.4", "1.24.4", helm=3, flux="2.0.1"),
    "24.09": PlatformRelease("1.29.2", "1.24.4", helm=3, flux="2.3.0"),
    "25.09": PlatformRelease("1.32.2", "1.29.2", helm=3, flux="2.5.1"),
    "26.03": PlatformRelease("1.34.1", "1.32.2", helm=3, flux="2.7.5"),
    "26.10": PlatformRelease("1.35.2", "1.32.2", helm=4, flux="2.8.4"),
}


def unknown_platform(name: str) -> str:
    """Return what to say, after the name of a setting or flag, of a release that is not known."""
    return f"names {name}, which is no known release of StarlingX; known: {', '.join(PLATFORMS)}"


def with_platform_defaults(target: TargetSettings, nodes: Node) -> TargetSettings:
    """Return `target` with its platform's versions, where the file `nodes` gives no others."""
    if target.platform not in PLATFORMS:
        return target
    release = PLATFORMS[target.platform]
    return structs.replace(
        target,
        kubernetes=target.kubernetes or release.kubernetes,
        helm=target.helm if nodes.find("target", "helm") else release.helm,
        flux=target.flux if nodes.find("target", "flux") else release.flux,
    )
