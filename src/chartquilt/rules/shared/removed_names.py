"""Templates and defaults that a patch takes away, and that some line of the chart still uses."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from chartquilt.base.errors import nearest
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.coverage.names import (
    DefinedValues,
    UnknownName,
    defined_depth,
    no_template,
    suggesting,
)
from chartquilt.gotemplate.lexer import (
    actions,
    defined_in,
    is_template,
    names_after,
    text_of,
    unquote,
)
from chartquilt.gotemplate.paths import path_reads
from chartquilt.patches.changes import FileChange
from chartquilt.render.chart_uses import ChartUse
from chartquilt.rules.shared.chart_changes import ChartChanges, defaults_in, keys_lacking
from chartquilt.yaml.data import dig, leaves, spell_path

_Keys = tuple[str, ...]
_KEY = re.compile(r"""([^\s{,"']+)["']?\s*:(?!\S)""")


def removed_helpers(chart: PackagedChart, changes: ChartChanges) -> Iterator[UnknownName]:
    """Yield each ``include`` of a name whose last ``define`` a patch removed."""
    removed: dict[str, FileChange] = {}
    for path, own in changes.items():
        for change in own if is_template(path) else ():
            if change.after is None or any("define" in line.text for line in change.lines("-")):
                names = defined_in(change.before or b"") - defined_in(change.after or b"")
                removed |= dict.fromkeys(sorted(names), change)
    if not removed:
        return
    files = all_files(chart.loaded).items()
    defined = {name for path, file in files if is_template(path) for name in defined_in(file.data)}
    for name, change in removed.items():
        if name in defined:
            continue
        new = defined_in(change.after or b"") - defined_in(change.before or b"")
        message = no_template(name, nearest(name, sorted(new & defined or defined)))
        for path, text in _templates_with(chart, name):
            for action, used in names_after(text, "include", "template"):
                if used == name:
                    line = text.count("\n", 0, max(text.find(name, action.start), action.start)) + 1
                    yield UnknownName(path, line, name, message, change.blame("-", name))


def removed_files(chart: PackagedChart, changes: ChartChanges) -> Iterator[UnknownName]:
    """Yield each action that names, to include it, a template's file which a patch removed."""
    for gone, (*_, change) in changes.items():
        if change.after is not None or not is_template(gone) or gone in all_files(chart.loaded):
            continue
        folder, _, name = gone.partition("templates/")
        for path, text in _templates_with(chart, posixpath.basename(gone)):
            if not path.startswith(f"{folder}templates/"):
                continue
            beside = posixpath.relpath(gone, posixpath.dirname(path))
            for start, tokens in actions(text):
                strings = [unquote(token) for token in tokens if token[0] in '"`']
                names = {one.rpartition("/templates/")[2].removeprefix("/") for one in strings}
                if names & {name, beside} and {"include", "template"}.intersection(tokens):
                    line = text.count("\n", 0, start) + 1
                    yield UnknownName(path, line, name, no_template(name, None), change.blame("-"))


def removed_defaults(
    chart: PackagedChart, changes: ChartChanges, defined: DefinedValues
) -> Iterator[UnknownName]:
    """Yield each read of a default that a patch renamed, or removed though the read needs it."""
    for use in defined.uses:
        for change in changes.get(f"{use.folder}values.yaml", ()):
            if not _may_remove_key(change):
                continue
            before, after = defaults_in(change.before), defaults_in(change.after)
            values = defined.of(use)
            for keys in keys_lacking(before, after):
                if defined_depth(values, keys) < len(keys):
                    new = _new_name(keys, before, after)
                    yield from _reads_of(chart, defined, use, keys, new, change)


def _may_remove_key(change: FileChange) -> bool:
    """Return False for a patch that only adds keys or changes values, which spares parsing."""

    def keys(sign: str) -> Counter[tuple[int, str]]:
        texts = [line.text for line in change.lines(sign)]
        return Counter((len(t) - len(t.lstrip()), key) for t in texts for key in _KEY.findall(t))

    return change.after is None or bool(keys("-") - keys("+"))


def _new_name(keys: _Keys, before: dict[str, Any], after: dict[str, Any]) -> _Keys | None:
    """Return the new key that has the value of a removed one, beside it or at another level."""
    for top in keys_lacking(after, before):
        inner = (path for path, _ in leaves({top[-1]: dig(after, *top)}, top[:-1]))
        below = (tuple(map(str, path[:depth])) for path in inner for depth in range(len(path) + 1))
        for other in (top, *(path for path in below if len(path) > len(top))):
            is_alike = other[:-1] == keys[:-1] or other[-1] == keys[-1]
            if is_alike and dig(after, *other) == dig(before, *keys):
                return other
    return None


def _reads_of(
    chart: PackagedChart,
    defined: DefinedValues,
    use: ChartUse,
    keys: _Keys,
    new: _Keys | None,
    change: FileChange,
) -> Iterator[UnknownName]:
    name = spell_path(keys)
    message = f"nothing defines .Values.{name}, as a patch removes its default"
    message += suggesting(spell_path(new) if new else None)
    for path, text in _templates_with(chart, keys[-1]):
        if defined.use_for(path) is not use:
            continue
        reads = path_reads(text)
        # A line that reads the new key too falls back on the old one.
        updated = {read.line for read in reads if new and read.keys[: len(new)] == new}
        for read in reads:
            is_stale = new is not None and read.line not in updated
            if read.keys[: len(keys)] == keys and (is_stale or read.needs(keys)):
                yield UnknownName(path, read.line, name, message, change.blame("-", keys[-1]))
                break


def _templates_with(chart: PackagedChart, word: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each template in which `word` stands."""
    for path, file in all_files(chart.loaded).items():
        if is_template(path) and word.encode(errors="replace") in file.data:
            yield path, text_of(file.data)
