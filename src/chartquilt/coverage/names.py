"""Names on added lines that lead nowhere, found without rendering."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from chartquilt.base.errors import nearest
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.coverage.lines import PatchedTemplate
from chartquilt.gotemplate.lexer import defined_in, is_template, names_after, text_of
from chartquilt.gotemplate.paths import PathRead, path_reads, value_paths
from chartquilt.gotemplate.reads.scopes import wrong_scopes
from chartquilt.patches.blame import Blame
from chartquilt.render.chart_uses import ChartUse, chart_uses, data_of, with_subchart_defaults
from chartquilt.yaml.data import dig, dig_map, leaves, merge, spell_path

_COMMON_KEYS = "enabled", "create", "name"
"""Charts have these at many levels, each time for another thing."""


@dataclass(frozen=True)
class UnknownName:
    """A template's name or a values path, where it is used, and what is wrong with it."""

    path: str
    line: int
    name: str
    message: str
    cause: Blame | None = None
    """The line of a patch that removed it."""
    in_any_chart: bool = False
    """Whether it is a fault in a library even if only one of the library's charts shows it."""


def suggesting(meant: str | None) -> str:
    """Return the tail of a message that says what was probably meant, if anything."""
    return f"; did you mean {meant}?" if meant else ""


def no_template(name: str, meant: str | None) -> str:
    """Return the message about a template that does not exist."""
    return f'no template is called "{name}", so Helm fails once this line runs{suggesting(meant)}'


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
        UnknownName(path, line, name, no_template(name, nearest(name, sorted(defined))))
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


def wrongly_scoped(
    chart: PackagedChart, templates: Mapping[str, PatchedTemplate], ranks: Mapping[str, int]
) -> Iterator[UnknownName]:
    """Yield each added line that reads from, or passes on, a scope which lacks what is read.

    `ranks` has the place of each patch in its series, by the patch's file.
    """
    if not templates:
        return
    every = all_files(chart.loaded).items()
    files = {path: text_of(file.data) for path, file in every if is_template(path)}
    added = {
        path: {line: ranks[by.file] for line, (_, by) in template.added.items()}
        for path, template in templates.items()
    }
    for one in wrong_scopes(files, added):
        path, line = one.cause.path, one.cause.line
        where = "" if (path, line) == (one.path, one.line) else f" in {one.path}:{one.line}"
        message = f"{one.text}{where} is read from a scope that has no {one.key}: it is {one.scope}"
        if one.scope != "the root":
            message += "\ncure: read it from the root, or pass the root on; in a block, that is $"
        yield UnknownName(path, line, one.text, message, in_any_chart=True)


class DefinedValues:
    """Every key that a chart's defaults or any of its overrides have."""

    def __init__(self, chart: PackagedChart, overrides: Sequence[dict[str, Any]]) -> None:
        self.uses = chart_uses(chart.loaded)
        self._values = with_subchart_defaults(chart.loaded, chart.defaults)
        for data in overrides:
            self._values = _united(self._values, data)

    def use_for(self, path: str) -> ChartUse | None:
        """Return the chart whose values a template gets; for a library, the one that holds it."""
        holders = [
            use
            for use in self.uses
            if path.startswith(use.folder) and use.chart.metadata.get("type") != "library"
        ]
        return max(holders, key=lambda use: len(use.folder), default=None)

    def of(self, use: ChartUse) -> dict[str, Any]:
        """Return what the templates of a chart or subchart have as ``.Values``."""
        own = dig_map(self._values, *use.keys)
        if "global" not in self._values:
            return own
        return merge(own, {"global": dig_map(self._values, "global")})


def misspelt_values(
    chart: PackagedChart, templates: Mapping[str, PatchedTemplate], defined: DefinedValues
) -> list[UnknownName]:
    """Return each values path on an added line that nothing defines, but that is spelt much like
    a defined one, or is a level off it.
    """
    found = []
    for path, template in templates.items():
        use = defined.use_for(path)
        if use is None:
            continue
        values = defined.of(use)
        for read in path_reads(template.text):
            if read.line not in template.added:
                continue
            slip = _misspelling(values, read.keys) or _other_level(values, read)
            if slip and not _is_known(chart, templates, use, slip[0]):
                name, meant = map(spell_path, slip)
                found.append(UnknownName(path, read.line, name, _undefined(name, meant)))
    return list(dict.fromkeys(found))


def misspelt_among(
    values: dict[str, Any],
    chart: PackagedChart,
    templates: Mapping[str, PatchedTemplate],
    defined: DefinedValues,
) -> Iterator[UnknownName]:
    """Yield each key of the explored `values` that an added line misspells.

    Exploring follows variables and helpers, and so sees reads that `misspelt_values` cannot.
    """
    root = defined.uses[0]
    for path, _ in leaves(values):
        slip = _misspelling(defined.of(root), tuple(map(str, path)))
        if slip is None or _is_known(chart, templates, root, slip[0]):
            continue
        name, meant = map(spell_path, slip)
        if any(one.name == name for one in misspelt_values(chart, templates, defined)):
            continue
        word = re.compile(rf"[.\"]{re.escape(slip[0][-1])}\b")
        for file, template in templates.items():
            for line, row in enumerate(template.text.split("\n"), 1):
                if line in template.added and word.search(row):
                    yield UnknownName(file, line, name, _undefined(name, meant))


def _undefined(name: str, meant: str) -> str:
    return f"nothing defines .Values.{name}{suggesting(meant)}"


def defined_depth(values: Any, keys: tuple[str, ...]) -> int:
    """Return how many of `keys`, from the first, lead through `values`."""
    for depth, key in enumerate(keys):
        if not isinstance(values, dict) or key not in values:
            return depth
        values = values[key]
    return len(keys)


def _other_level(
    values: dict[str, Any], read: PathRead
) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Return an undefined path, and the only defined one that has one key more or less."""
    keys = read.keys
    depth = defined_depth(values, keys)
    # An empty map or a null is there for the user to fill.
    if depth == len(keys) or not dig_map(values, *keys[:depth]):
        return None
    others = {(*keys[:index], *keys[index + 1 :]) for index in range(len(keys) - 1)}
    for index in range(depth + 1):
        others |= {(*keys[:index], key, *keys[index:]) for key in dig_map(values, *keys[:index])}
    near = [other for other in others if defined_depth(values, other) == len(other)]
    # A template that tests both gives the user two places for one setting.
    if len(near) != 1 or near[0] in read.tested:
        return None
    other = near[0]
    if not read.needs(keys[: depth + 1]) and not _is_same_setting(values, keys, other):
        return None
    return keys, other


def _is_same_setting(values: dict[str, Any], keys: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Return whether an optional read is unlikely to be a setting of its own beside `other`.

    ``store.enabled`` is taken for ``store.claim.enabled``, but ``annotations`` is not taken for
    ``ingress.annotations``.
    """
    if min(len(keys), len(other)) > 1:
        return True
    return keys[-1] not in _COMMON_KEYS and isinstance(dig(values, *other), bool)


def _united(values: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Return every key that either has."""
    united = other | values
    for key, value in other.items():
        if isinstance(value, dict):
            united[key] = _united(dig_map(values, key), value)
    return united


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
