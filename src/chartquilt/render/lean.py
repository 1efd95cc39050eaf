"""Give Helm less to do: a chart without the library helpers that it never names.

The lean chart gives what the whole one gives, unless Helm fails on a block that it lacks or that
was moved. Then the caller asks again with the whole chart.
"""

from __future__ import annotations

from collections.abc import Iterable

from chartquilt.base import cache, disk, settings, tools
from chartquilt.base.helm import run_helm
from chartquilt.base.tree import File, Tree
from chartquilt.charts.read import pack
from chartquilt.gotemplate.helpers import is_helper, movable_helpers, unused_helpers
from chartquilt.gotemplate.lexer import templates_folder

# With fewer, packing the chart again takes longer than Helm saves.
_WORTHWHILE = 8
_JOINED = "_chartquilt-helpers.tpl"


def lean_files(files: Tree, values: bytes, helm: int) -> Tree:
    """`files`, with the helpers that are needed of each library in one file, and no others."""
    movable = movable_helpers(files) if sum(map(is_helper, files)) >= _WORTHWHILE else {}
    if len(movable) < _WORTHWHILE or not _can_parse(files, helm):
        return files
    unused = unused_helpers(files, values)
    # A subchart that is turned off takes its helpers with it, so each keeps its own.
    texts: dict[str, list[bytes]] = {}
    for path in (path for path in movable if path not in unused):
        texts.setdefault(templates_folder(path) + _JOINED, []).append(files[path].data)
    joined = {path: File(b"\n".join(parts)) for path, parts in texts.items()}
    return files.changed(joined, removed=movable)


def pack_for_helm(name: str, files: Tree) -> bytes:
    """An archive that Helm reads once, and that is therefore not compressed."""
    return pack(name, files, level=0)


def needs_whole_chart(error: str) -> bool:
    """Whether Helm's `error` may come from a helper that was left out, or points at a moved one."""
    return any(sign in error for sign in ("no template", "not defined", _JOINED))


def needless_helpers(files: Tree, values: bytes, helm: int) -> Tree:
    """None, if Helm cannot read some helper: that fails a chart whether it is used or not."""
    unused = unused_helpers(files, values)
    return unused if unused and _can_parse(files, helm) else Tree()


def _can_parse(files: Tree, helm: int) -> bool:
    return can_parse({file.data for path, file in files.items() if is_helper(path)}, helm)


def can_parse(helpers: Iterable[bytes], helm: int) -> bool:
    """Whether Helm reads all these templates. It is not asked again about one that it has read."""
    version = tools.helm(helm).version
    known = settings.run_state().parsed_helpers.setdefault(version, set())
    if not (new := sorted(set(helpers) - known)):
        return True

    def run() -> bool:
        texts = {f"templates/_{number}.tpl": data for number, data in enumerate(new)}
        chart = Tree.of(texts | {"Chart.yaml": b"{apiVersion: v2, name: c, version: 1.0.0}"})
        with disk.scratch() as folder:
            (folder / "chart.tgz").write_bytes(pack_for_helm("c", chart))
            return run_helm(helm, ["template", "./chart.tgz"], folder).status == 0

    is_sound = cache.memo(cache.key("helpers parse", version, new), bool, run)
    known.update(new if is_sound else ())
    return is_sound
