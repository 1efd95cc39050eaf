"""Give Helm less to parse: a chart without the library helpers that it never names.

The lean chart gives what the whole one gives, unless Helm fails on a block that it lacks. Then the
caller asks again with the whole chart.
"""

from __future__ import annotations

from chartquilt.base import cache, disk, tools
from chartquilt.base.helm import run_helm
from chartquilt.base.tree import Tree
from chartquilt.charts.read import pack
from chartquilt.gotemplate.helpers import is_helper, unused_helpers

# With fewer, packing the chart again takes longer than Helm saves.
_WORTHWHILE = 8


def lean_archive(name: str, files: Tree, values: bytes, helm: int) -> bytes | None:
    """The chart without its needless helpers; None where it has few."""
    if sum(map(is_helper, files)) < _WORTHWHILE:
        return None
    unused = needless_helpers(files, values, helm)
    if len(unused) < _WORTHWHILE:
        return None
    return pack(name, files.changed({}, removed=unused), level=1)


def lacks_template(error: str) -> bool:
    """Whether Helm's `error` may come from a helper that was left out."""
    return "no template" in error or "not defined" in error


def needless_helpers(files: Tree, values: bytes, helm: int) -> Tree:
    """None, if Helm cannot read some helper: that fails a chart whether it is used or not."""
    unused = unused_helpers(files, values)
    return unused if unused and _can_parse(files, helm) else Tree()


def _can_parse(files: Tree, helm: int) -> bool:
    """Asked once for a library, however many charts hold it."""
    helpers = sorted({file.data for path, file in files.items() if is_helper(path)})

    def run() -> bool:
        texts = {f"templates/_{number}.tpl": data for number, data in enumerate(helpers)}
        chart = Tree.of(texts | {"Chart.yaml": b"{apiVersion: v2, name: c, version: 1.0.0}"})
        with disk.scratch() as folder:
            (folder / "chart.tgz").write_bytes(pack("c", chart, level=1))
            return run_helm(helm, ["template", "./chart.tgz"], folder).status == 0

    return cache.memo(cache.key("helpers parse", tools.helm(helm).version, helpers), bool, run)
