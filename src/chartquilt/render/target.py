"""The cluster that an application is checked against."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from chartquilt.base.errors import UsageError
from chartquilt.kube.apis import DEFAULT_KUBERNETES
from chartquilt.kube.resource import is_list
from chartquilt.project import config
from chartquilt.project.objects import object_files
from chartquilt.project.project import Project
from chartquilt.render.known_kinds import Placed, check_kinds
from chartquilt.tools import binaries
from chartquilt.yaml import read as yamlread
from chartquilt.yaml.data import dig_list, dig_text


@dataclass(frozen=True)
class Target:
    """A target is the cluster that an application is checked against."""

    kubernetes: str
    helm: int
    flux: str
    nodes: int
    objects: tuple[dict[str, Any], ...] = field(default=(), repr=False, hash=False)
    """What the cluster already holds."""
    variables: dict[str, str] = field(default_factory=dict, hash=False)
    """Flux's postBuild variables that the repository does not hold."""
    apis: tuple[str, ...] = ()
    """Further entries of ``.Capabilities.APIVersions``."""
    nodes_stated: bool = False
    """Whether the project gives `nodes`, which is otherwise a guess."""

    def post_renders_hooks(self, spec: dict[str, Any]) -> bool:
        """Return whether Flux passes hooks through the post-renderers of a
        HelmRelease with `spec`.
        """
        version = binaries.numbers(self.flux)
        if version >= (2, 9):
            return spec.get("postRenderStrategy") != "nohooks"
        # helm-controller 1.5.0 to 1.5.3 did so; 1.5.4 went back to Helm 3's way.
        return (2, 8, 0) <= version <= (2, 8, 5)

    def combines_hooks(self, spec: dict[str, Any]) -> bool:
        """Return whether it passes them in one stream with the ordinary objects."""
        return self.post_renders_hooks(spec) and spec.get("postRenderStrategy") != "separate"


def resolve_target(given: config.TargetSettings, metadata: dict[str, Any]) -> Target:
    """Return the target for these settings. The metadata may supply the Kubernetes version."""
    minimum = binaries.numbers(dig_text(metadata, "supported_k8s_version", "minimum"))
    fallback = ".".join(map(str, minimum[:3])) if len(minimum) > 1 else DEFAULT_KUBERNETES
    kubernetes = (given.versions or [fallback])[0].removeprefix("v")
    return Target(
        kubernetes, given.helm, given.flux.removeprefix("v"), given.nodes, variables=given.variables
    )


def project_targets(project: Project | None, metadata: dict[str, Any]) -> tuple[Target, ...]:
    """Return the project's target, once for each of its versions of Kubernetes."""
    if project is None:
        return (resolve_target(config.TargetSettings(), metadata),)
    given = project.config.target
    placed = [one for file in object_files(project).items() for one in _objects_in(*file)]
    objects = tuple(body for body, _, _ in placed)
    stated = project.nodes.find("target", "nodes") is not None
    first = replace(resolve_target(given, metadata), objects=objects, nodes_stated=stated)
    check_kinds(placed, first.kubernetes, first.flux)
    return tuple(replace(first, kubernetes=version) for version in given.versions) or (first,)


def _objects_in(label: str, data: bytes) -> Iterator[Placed]:
    for document in yamlread.load_all(data, label):
        bodies = dig_list(document.data, "items") if is_list(document.data) else [document.data]
        for body in bodies:
            paths = ("apiVersion",), ("kind",), ("metadata", "name")
            if not all(dig_text(body, *path) for path in paths):
                raise UsageError(
                    "an object of target.objects needs apiVersion, kind and metadata.name",
                    file=label,
                    line=document.line,
                )
            yield body, label, document.line
