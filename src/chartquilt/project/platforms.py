"""What each release of StarlingX runs. docs/starlingx.md has the table for users.

To add a release, read each fact where these were read:

- Its number is ``PLATFORM_RELEASE`` in ``utilities/build-info/`` of starlingx/utilities.
- The roles of starlingx/ansible-playbooks lie in ``playbookconfig/src/playbooks/roles/``.
  `kubernetes` is ``fresh_install_k8s_version`` in ``bootstrap/validate-config/vars/main.yml``.
  The folders of ``common/load-images-information/vars/`` give `oldest_kubernetes`, and their
  ``system-images.yml`` the versions of Flux's controllers.
- `flux` is the tag of fluxcd/flux2 whose ``manifests/bases/`` names both controllers.
- `helm` is in ``go.mod`` of fluxcd/helm-controller, at the controller's tag.

=======  ==========  =========  =================  ===============  =================
Release  Branch      utilities  ansible-playbooks  helm-controller  source-controller
=======  ==========  =========  =================  ===============  =================
24.03    r/stx.9.0   08310cb    6f988ff0           0.35.0           1.0.1
24.09    r/stx.10.0  2b8b0ac    5720b7ee           1.0.1            1.3.0
25.09    r/stx.11.0  6d18899    818025a8           1.2.0            1.5.0
26.03    r/stx.12.0  1fd11d4    6acb8ad1           1.4.5            1.7.4
26.10    master      37bdaec    ac127c72           1.5.3            1.8.1
=======  ==========  =========  =================  ===============  =================
"""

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
