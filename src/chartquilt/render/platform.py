"""What a platform does to an application before Flux gets it, as far as the common rules care."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Platform:
    """The ways in which a platform is stricter than Helm and Flux. The defaults are plain Flux."""

    name: str = "Flux"
    needs_exact_chart_version: bool = False
    """Whether it looks a chart's version up as text, also where Flux would take it as a range."""
    lints_on_upload: bool = False
    """Whether it runs ``helm lint`` on every chart and subchart alone, with the default values."""
    unlinted_subcharts: tuple[str, ...] = ()
    """That lint skips each subchart whose folder has one of these texts in its path."""
    applies_with_kubectl: bool = False
    """Whether it sends the manifests by ``kubectl apply``, which copies each into an annotation."""
    placeholders: tuple[str, ...] = ()
    """The words that its builds replace, as they do an ``@TOKEN@``."""
    refuses_duplicate_values: bool = False
    """Whether it refuses overrides, or a chart's own values.yaml, in which a key stands twice."""
    rewrites_static_overrides: bool = False
    """Whether it loads each ``*static-overrides.yaml`` and writes it again, without the quotes."""
    values_read: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The values that the platform itself reads, as dotted paths, by the label of their release.

    In a path, ``*`` is any key, and a last ``**`` is all below.
    """
