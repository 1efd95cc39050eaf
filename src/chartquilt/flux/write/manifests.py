"""The manifests that an output writes, and where each of them comes from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from chartquilt.base.tree import Tree

NO_VERSION = "0.0.0"
"""Stands for the version of a chart that the project lacks. Validation names that chart."""
REPOSITORY = "base/helmrepository.yaml"


@dataclass(frozen=True)
class ManifestOrigin:
    """Where a person changes a manifest."""

    file: str
    line: int | None = None
    """None where the lines of the two files correspond."""


@dataclass(frozen=True)
class Manifests:
    """These are the finished manifests, with the origin of each."""

    tree: Tree
    """Relative to fluxcd-manifests/."""
    origins: Mapping[str, ManifestOrigin]
