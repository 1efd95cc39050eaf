"""The images that a chart lists in the annotations of its Chart.yaml."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.packaged import with_subcharts
from chartquilt.charts.read import LoadedChart
from chartquilt.kube.images import image_problem
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_text

_ANNOTATIONS = "artifacthub.io/images", "helm.sh/images", "images"


def declared_images(chart: LoadedChart) -> list[tuple[str, str]]:
    """Return each image of the chart and its subcharts, with the annotation that declares it.

    That reads as ``charts/db/Chart.yaml: artifacthub.io/images``.
    """
    found = []
    for prefix, part in with_subcharts(chart):
        for key in _ANNOTATIONS:
            place = f"{prefix}Chart.yaml: {key}"
            for image in _entries(dig_text(part.metadata, "annotations", key)):
                if image_problem(image):
                    progress.warn(
                        f"the list may lack images, as {chart.name}/{place} "
                        "has an entry that is no image"
                    )
                else:
                    found.append((image, place))
    return found


def _entries(text: str) -> Iterator[str]:
    """Yield the references in a YAML list of ``{name, image}`` or of texts; "" for all else."""
    try:
        entries = yamlread.load(text, "Chart.yaml", scalars.helm) or []
    except ChartquiltError:
        entries = None
    if not isinstance(entries, list):
        yield ""
        return
    for entry in entries:
        yield entry if isinstance(entry, str) else dig_text(entry, "image")
