"""The cluster that an application is checked against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from chartquilt.base import tools
from chartquilt.base.yamlread import dig_text
from chartquilt.bundle.metadata import DEFAULT_KUBERNETES
from chartquilt.project import config


@dataclass(frozen=True)
class Target:
    kubernetes: str
    helm: int
    flux: str
    nodes: int

    def post_renders_hooks(self, spec: dict[str, Any]) -> bool:
        """Whether Flux passes hooks through the post-renderers of a HelmRelease with `spec`."""
        version = tools.numbers(self.flux)
        if version >= (2, 9):
            return spec.get("postRenderStrategy") != "nohooks"
        # helm-controller 1.5.0 to 1.5.3 did so; 1.5.4 went back to Helm 3's way.
        return (2, 8, 0) <= version <= (2, 8, 5)


def resolve_target(given: config.Target, metadata: dict[str, Any]) -> Target:
    minimum = tools.numbers(dig_text(metadata, "supported_k8s_version", "minimum"))
    fallback = ".".join(map(str, minimum[:3])) if len(minimum) > 1 else DEFAULT_KUBERNETES
    kubernetes = (given.kubernetes or fallback).removeprefix("v")
    return Target(kubernetes, given.helm, given.flux.removeprefix("v"), given.nodes)
