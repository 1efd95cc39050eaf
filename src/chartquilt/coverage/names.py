"""Names on added lines that lead nowhere, found without rendering."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from chartquilt.base.errors import nearest
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.coverage.lines import PatchedTemplate
from chartquilt.gotemplate.lexer import defined_in, is_template, names_after, text_of
from chartquilt.gotemplate.paths import value_paths
from chartquilt.render.chart_uses import ChartUse, chart_uses, data_of, with_subchart_defaults
from chartquilt.yaml.data import dig, dig_map, merge, spell_path


@dataclass(frozen=True)
class UnknownName:
    """A template's name or a values path, where it is used, and what was probably meant."""

    path: str
    line: int
    name: str
    meant: str | None


def undefined_templates(
    chart: PackagedChart, templates: Mapping[str, PatchedTemplate]
) -> list[UnknownName]:
    """Return each ``include`` or ``template`` on an added line whose name nothing in `chart`
    defines.
    """
    used = [(path, *use) for path, one in templates.items() for use in _includes(one)]
    files = all_files(chart.loaded)
    defined = {name for file in files.values() for name in defined_in(file.data)} if used else set()
    return [
        UnknownName(path, line, name, nearest(name, sorted(defined)))
        for path, line, name in used
        if name not in defined and not _is_file(name, chart)
    ]


@lru_cache(maxsize=1024)
def _includes(template: PatchedTemplate) -> list[tuple[int, str]]:
    found = []
    for action, name in names_after(template.text, "include", "template"):
        at = template.text.find(name, action.start, action.end)
        if (line := template.text.count("\n", 0, max(at, action.start)) + 1) in template.added:
            found.append((line, name))
    return found


def _is_file(name: str, chart: PackagedChart) -> bool:
    files = all_files(chart.loaded)
    return any(
        name.startswith(f"{use.name}/") and use.folder + name[len(use.name) + 1 :] in files
        for use in chart_uses(chart.loaded)
    )


def misspelt_values(
    chart: PackagedChart,
    templates: Mapping[str, PatchedTemplate],
    overrides: Sequence[dict[str, Any]],
) -> list[UnknownName]:
    """Return each values path on an added line that nothing defines, but that is near a defined
    one.
    """
    values = with_subchart_defaults(chart.loaded, chart.defaults)
    for data in overrides:
        values = _united(values, data)
    uses, found = chart_uses(chart.loaded), []
    for path, template in templates.items():
        if use := _chart_giving_values(path, uses):
            own = dig_map(values, *use.keys)
            own = merge(own, {"global": dig_map(values, "global")}) if "global" in values else own
            for line, keys in value_paths(template.text):
                slip = _misspelling(own, keys) if line in template.added else None
                if slip and not _is_known(chart, templates, use, slip[0]):
                    found.append(UnknownName(path, line, *map(spell_path, slip)))
    return list(dict.fromkeys(found))


def _united(values: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Return every key that either has."""
    united = other | values
    for key, value in other.items():
        if isinstance(value, dict):
            united[key] = _united(dig_map(values, key), value)
    return united


def _chart_giving_values(path: str, uses: list[ChartUse]) -> ChartUse | None:
    """Return the chart whose values a template gets; for a library, that is the chart which holds
    it.
    """
    holders = [
        use
        for use in uses
        if path.startswith(use.folder) and use.chart.metadata.get("type") != "library"
    ]
    return max(holders, key=lambda use: len(use.folder), default=None)


def _misspelling(
    values: Any, keys: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Return `keys` up to the first that is not defined,
    and the same with the key that is near it.
    """
    for index, key in enumerate(keys):
        if not isinstance(values, dict):
            return None
        if key not in values:
            near = [
                k
                for k in values
                if _is_near(key, str(k)) and _may_hold(values[k], keys[index + 1 :])
            ]
            return (keys[: index + 1], (*keys[:index], near[0])) if near else None
        values = values[key]
    return None


def _may_hold(value: Any, keys: tuple[str, ...]) -> bool:
    return not keys or not value or (isinstance(value, dict) and keys[0] in value)


def _is_near(word: str, other: str) -> bool:
    """Return whether two keys differ only in case and separators, or by a slip of the hand."""
    word, other = (re.sub(r"[_-]", "", one.lower()) for one in (word, other))
    if word == other:
        return True
    # ipv4 and ipv6, or http and https, are two things.
    if re.sub(r"\d", "", word) == re.sub(r"\d", "", other) or {word, other} == {"http", "https"}:
        return False
    size = max(len(word), len(other))
    if size < 4:
        return sorted(word) == sorted(other)
    most_edits = 2 if size > 11 else 1
    return abs(len(word) - len(other)) < 3 and _edits(word, other) <= most_edits


def _edits(word: str, other: str) -> int:
    """Return how many insertions, deletions, replacements and swaps turn `word` into `other`."""
    rows = [list(range(len(other) + 1))]
    for i, letter in enumerate(word, 1):
        row = [i]
        for j, facing in enumerate(other, 1):
            row.append(min(row[-1] + 1, rows[-1][j] + 1, rows[-1][j - 1] + (letter != facing)))
            if i > 1 and j > 1 and (word[i - 2], letter) == (facing, other[j - 2]):
                row[-1] = min(row[-1], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]


def _is_known(
    chart: PackagedChart,
    templates: Mapping[str, PatchedTemplate],
    use: ChartUse,
    keys: tuple[str, ...],
) -> bool:
    """Return whether the schema or a comment in values.yaml names it,
    or upstream reads or sets it.
    """
    steps = [step for key in keys for step in ("properties", key)]
    if dig(data_of(use.chart, "values.schema.json"), *steps) is not None:
        return True
    key = re.escape(keys[-1])
    own = use.chart.files.get("values.yaml")
    if own and re.search(rf"^\s*#[#\s]*{key}:", text_of(own.data), re.MULTILINE):
        return True
    for path, file in all_files(chart.loaded).items():
        if is_template(path) and keys[-1].encode() in file.data:
            text, added = text_of(file.data), templates[path].added if path in templates else ()
            if re.search(rf'\bset\s[^}}]*"{key}"', text) or any(
                line not in added and read[: len(keys)] == keys for line, read in value_paths(text)
            ):
                return True
    return False
