"""Released functions of the StarlingX modules whose successors take other parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from chartquilt.outputs.image_list import Image, marked_images
from chartquilt.render.installation import Installation
from chartquilt.starlingx.adopt.layout import Layout, chart_layout
from chartquilt.starlingx.adopt.recipe import FileMove, Packaging
from chartquilt.starlingx.adopt.sed import substitutions
from chartquilt.starlingx.images import downloads


def list_images(app: Installation) -> list[Image]:
    return marked_images(app, downloads(app))


def lay_out(
    chart: Packaging, moves: Sequence[FileMove], supplied: Callable[[str], str | None]
) -> Layout:
    return chart_layout(chart, moves, lambda path: {path: one} if (one := supplied(path)) else {})


def substitution(script: str) -> tuple[str, str] | None:
    pairs = substitutions(script)
    return pairs[0] if len(pairs) == 1 else None
