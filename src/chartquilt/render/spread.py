"""Share the rendering of releases between the cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from chartquilt.base import parallel, workers
from chartquilt.render.release import Release

if TYPE_CHECKING:
    from chartquilt.render.installation import Rendered

_LABEL = "rendering releases"


def new_releases(releases: Sequence[Release], about: object) -> list[Release]:
    """Those that workers should take. From now on `each_release` expects them in the cache."""
    return workers.new_among("renders", _largest_first(releases), partial(_inputs, about))


def each_release(
    render: Callable[[Release], Rendered], releases: Sequence[Release], about: object
) -> list[Rendered]:
    """`render` for each release. `about` is what else decides whether the cache may know it."""
    ordered = _largest_first(releases)
    if workers.are_worthwhile("renders", (_inputs(about, release) for release in releases)):
        nothing: Any = None  # A release holds its whole chart, and need not travel back.
        done = workers.each(lambda one: replace(render(one), release=nothing), ordered, _LABEL)
        done = [replace(rendered, release=one) for rendered, one in zip(done, ordered, strict=True)]
    else:
        done = parallel.each(render, ordered, _LABEL, extra=1)
    by_identity = {id(rendered.release): rendered for rendered in done}
    return [by_identity[id(release)] for release in releases]


def _largest_first(releases: Sequence[Release]) -> list[Release]:
    """So that no core is left with a large one at the end."""
    return sorted(releases, key=lambda release: -len(release.chart.data if release.chart else b""))


def _inputs(about: object, release: Release) -> object:
    return release.name, release.chart and release.chart.digest, release.values.file, about
