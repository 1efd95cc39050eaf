"""Share the rendering of releases between the cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chartquilt.base import parallel, workers
from chartquilt.render.release import Release

if TYPE_CHECKING:
    from chartquilt.render.installation import Rendered

_LABEL = "rendering releases"


def each_release(
    render: Callable[[Release], Rendered], releases: Sequence[Release], about: object
) -> list[Rendered]:
    """`render` for each release. `about` is what else decides whether the cache may know it."""
    # The largest go first, so that no core is left with one of them at the end.
    ordered = sorted(releases, key=lambda r: -len(r.chart.data if r.chart else b""))
    inputs = ((r.chart and r.chart.digest, r.values.file, about) for r in releases)
    if workers.are_worthwhile("renders", inputs):
        nothing: Any = None  # A release holds its whole chart, and need not travel back.
        done = workers.each(lambda one: replace(render(one), release=nothing), ordered, _LABEL)
        done = [replace(rendered, release=one) for rendered, one in zip(done, ordered, strict=True)]
    else:
        done = parallel.each(render, ordered, _LABEL, extra=1)
    by_identity = {id(rendered.release): rendered for rendered in done}
    return [by_identity[id(release)] for release in releases]
