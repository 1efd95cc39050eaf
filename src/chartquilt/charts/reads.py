"""What one chart reads of its values: in its templates, its subcharts' and Chart.yaml."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import kept_with
from chartquilt.charts.packaged import PackagedChart, read_values
from chartquilt.charts.read import LoadedChart
from chartquilt.gotemplate.lexer import scan
from chartquilt.gotemplate.parser import Unknowable
from chartquilt.gotemplate.reads.data import UNKNOWN, VALUES, Memory, Value, ValueKey, ValuePath
from chartquilt.gotemplate.reads.unread import Reads
from chartquilt.gotemplate.reads.walk import Walk
from chartquilt.yaml.data import dig_list, dig_map, dig_text


@dataclass(frozen=True)
class _Part:
    """A chart or subchart, under the name that it has in this release."""

    chart: LoadedChart
    folder: str
    values: ValuePath
    context: Value


def chart_reads(chart: PackagedChart, overrides: dict[str, Any]) -> Reads:
    """Return the paths in the values that the chart may read.

    `overrides` matter only for the templates in them, which ``tpl`` may run.
    """
    texts = sorted(set(_templates_in(overrides)))

    def analyse() -> Reads:
        try:
            return _reads(chart.loaded, texts)
        except (Unknowable, RecursionError):
            return Reads(frozenset(), frozenset([()]))

    def by_code() -> Reads:
        """Many an edit changes only a script, a default or other text between the actions."""
        return cache.memo(cache.key("reads of code", _code(chart.loaded), texts), Reads, analyse)

    return cache.memo(cache.key("reads", chart.digest, texts), Reads, by_code)


def _code(chart: LoadedChart) -> object:
    """Return all of a chart that `_reads` looks at."""
    actions = {path: [one.code for one in scan(text)] for path, text in _templates(chart).items()}
    schema = chart.files.get("values.schema.json")
    own = chart.name, chart.metadata.get("dependencies"), schema, sorted(kept_with(chart, _texts))
    return own, actions, [_code(subchart) for subchart in chart.subcharts]


def _templates(chart: LoadedChart) -> dict[str, str]:
    """Return those with an action. Any other reads nothing, also where it is included."""
    return {
        path: file.data.decode(errors="replace")
        for path, file in chart.files.items()
        if path.startswith("templates/") and b"{{" in file.data
    }


def _reads(chart: LoadedChart, texts: Collection[str]) -> Reads:
    memory = Memory()
    parts = _parts(memory, chart, chart.name, (VALUES,))
    files = {
        f"{part.folder}/{path}": text
        for part in parts
        for path, text in _templates(part.chart).items()
    }
    walk = Walk(memory, files)
    for part in parts:
        _render(walk, part)
    if walk.contexts:
        walk.run_as_tpl(
            {*texts, *(text for part in parts for text in kept_with(part.chart, _texts))}
        )
    memory.settle()
    found = memory.reached, memory.taken
    return Reads(*(frozenset(p[1:] for p in places if p[0] == VALUES) for places in found))


def _parts(memory: Memory, chart: LoadedChart, folder: str, values: ValuePath) -> list[_Part]:
    """Return `chart` first, then all below it."""
    parts: list[_Part] = []
    subcharts: dict[ValueKey, Value] = {}
    for subchart in chart.subcharts:
        entries = dig_list(chart.metadata, "dependencies")
        for entry in [e for e in entries if dig_text(e, "name") == subchart.name] or [{}]:
            name = dig_text(entry, "alias") or subchart.name
            below = _parts(memory, subchart, f"{folder}/charts/{name}", (*values, name))
            subcharts[name] = below[0].context
            parts += below
            memory.write(
                frozenset([(*values, name)]), ("global",), frozenset([(*values, "global")])
            )
            memory.taken.update(_switches(entry, values, name))
    if schema := chart.files.get("values.schema.json"):
        memory.reached.update(_required(_parsed(schema.data), values))
    context: dict[ValueKey, Value] = dict.fromkeys(
        ["Chart", "Release", "Files", "Capabilities", "Template"], UNKNOWN
    )
    context |= {"Values": frozenset([values]), "Subcharts": memory.make(subcharts)}
    return [_Part(chart, folder, values, memory.make(context)), *parts]


def _switches(dependency: dict[str, Any], values: ValuePath, name: str) -> Iterator[ValuePath]:
    for path in filter(None, dig_text(dependency, "condition").split(",")):
        yield (*values, *path.strip().split("."))
    for tag in dig_list(dependency, "tags"):
        yield VALUES, "tags", tag
    for imported in dig_list(dependency, "import-values"):
        path = f"exports.{imported}" if isinstance(imported, str) else dig_text(imported, "child")
        yield (*values, name, *filter(None, path.split(".")))


def _parsed(data: bytes) -> Any:
    try:
        return next((document.data for document in read_values(data)), None)
    except ChartquiltError:
        return None


def _required(schema: Any, place: ValuePath) -> Iterator[ValuePath]:
    for key in dig_list(schema, "required"):
        yield (*place, str(key))
    for key, inner in dig_map(schema, "properties").items():
        yield from _required(inner, (*place, key))


def _render(walk: Walk, part: _Part) -> None:
    base = f"{part.folder}/templates"
    paths = [path for path in walk.files if path.startswith(f"{base}/")]
    paths = [path for path in paths if not posixpath.basename(path).startswith("_")]
    # A chart's templates share one context, so what one sets there the others may read.
    for _ in range(2):
        for path in paths:
            # Helpers want only the folder of the name; without the rest they are followed once.
            name = f"{posixpath.dirname(path)}/\0"
            fields: dict[ValueKey, Value] = {
                "Name": frozenset([name]),
                "BasePath": frozenset([base]),
            }
            walk.template = walk.memory.make(fields)
            walk.run(walk.files[path], part.context)
        if not any(one in part.context for one in walk.memory.stale):
            break


def _texts(chart: LoadedChart) -> list[str]:
    """Return what ``tpl`` may be given from the chart's values and files."""
    texts = []
    for path, file in chart.files.items():
        if not path.startswith(("templates/", "charts/", "README")) and b"{{" in file.data:
            is_values = re.fullmatch(r"values.*\.ya?ml", path)
            texts += _templates_in(
                _parsed(file.data) if is_values else file.data.decode(errors="replace")
            )
    return texts


def _templates_in(data: Any) -> list[str]:
    """Return the keys and values, at any depth, that hold an action."""
    # Most values have none, which their JSON shows soonest.
    items = [data] if b"{{" in msgspec.json.encode(data) else []
    for item in items:
        if type(item) is dict:
            items += *item, *item.values()
        elif type(item) is list:
            items += item
    return [item for item in items if type(item) is str and "{{" in item]
