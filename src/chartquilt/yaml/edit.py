"""Set a value in a YAML file, and leave its comments and layout as they are."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import KeyPath, dig
from chartquilt.yaml.nodes import Node


def with_value(
    text: str, file: str, path: Sequence[str], value: Any, dialect: scalars.Dialect
) -> str:
    """Return `text` with `value` at `path` in its first document, which is a map or is empty.

    None removes the key. Where the layout allows no edit in place, as with an anchor that is
    used elsewhere, the file is written anew from its data.
    """
    first, *others = [doc.data for doc in yamlread.load_all(text, file, dialect)] or [{}]
    if dig(first, *path) == value:
        return text
    wanted = [data_with(first, path, value), *others]
    with suppress(ChartquiltError):
        edited = _edit(text, yamlnodes.compose(text, file, was_read=True), path, wanted[0])
        if [doc.data for doc in yamlread.load_all(edited, file, dialect)] == wanted:
            return edited
    return "---\n".join(map(yamlwrite.dump, wanted))


def with_first_entry(text: str, file: str, path: KeyPath, key: str, value: str) -> str:
    """Return `text` with `key` at the start of the map at `path`. `value` is YAML on one line."""
    node = yamlnodes.compose(text, file)[0].find(*path)
    assert node is not None
    entry = f"{key}: {value}"
    if not node.pairs:
        lead = " " if node.start == node.end else ""
        return f"{text[: node.start]}{lead}{{{entry}}}{text[node.end :]}"
    first = node.pairs[0][0]
    newline = "\r\n" if "\r\n" in text else "\n"
    separator = ", " if node.style == "flow" else newline + " " * first.column
    return text[: first.start] + entry + separator + text[first.start :]


def without_entry(text: str, file: str, path: KeyPath) -> str:
    """Return `text` without the entry at `path`, whose comments stay.

    Its map must have another entry, and it must not follow the dash of a list.
    """
    parent = yamlnodes.compose(text, file)[0].find(*path[:-1])
    pair = parent and parent.entry(path[-1])
    if not parent or not pair:
        return text
    key, value = pair
    if parent.style == "flow":
        index = parent.pairs.index(pair)
        if index + 1 < len(parent.pairs):
            start, end = key.start, parent.pairs[index + 1][0].start
        else:
            start, end = parent.pairs[index - 1][1].end, value.end
    else:
        start, end = key.start - key.column, _end(text, key, value)
    # With its scalars blanked out, a # can only start a comment.
    bare = list(text)
    for node in (parent, *(one for _, one in parent.walk())):
        for scalar in (node, *(name for name, _ in node.pairs)):
            if scalar.kind == "scalar":
                bare[scalar.start : scalar.end] = " " * (scalar.end - scalar.start)
    comments = re.findall(r"#[^\r\n]*", "".join(bare[start:end]))
    newline, indent = "\r\n" if "\r\n" in text else "\n", " " * key.column
    if parent.style == "flow":
        return text[:start] + "".join(f" {one}{newline}{indent}" for one in comments) + text[end:]
    # An entry between two empty lines takes one of them along.
    if not comments and text.endswith(newline * 2, 0, start) and text.startswith(newline, end):
        end += len(newline)
    return text[:start] + "".join(indent + one + newline for one in comments) + text[end:]


def data_with(data: Any, path: Sequence[str], value: Any) -> Any:
    """Return a copy of `data` with `value` at `path`. None removes the key."""
    if not path:
        return value
    result = dict(data) if isinstance(data, dict) else {}
    result[path[0]] = data_with(result.get(path[0]), path[1:], value)
    if result[path[0]] is None:
        del result[path[0]]
    return result


def _edit(text: str, roots: list[Node], path: Sequence[str], data: Any) -> str:
    if not roots:
        return _splice(text, len(text), len(text), yamlwrite.dump(data), 0)
    parent, (step, *rest) = roots[0], path
    if not _is_block(parent, "map"):
        return text
    while rest and (child := parent.find(step)) and _is_block(child, "map"):
        parent, data, (step, *rest) = child, data[step], rest
    entry = yamlwrite.dump({step: data[step]}) if step in data else ""
    column = parent.pairs[0][0].column
    pair = parent.entry(step)
    if pair is None:
        end = _end(text, *parent.pairs[-1])
        return _splice(text, end, end, entry, column)
    key, old = pair
    new = data.get(step)
    if old.kind == "scalar" and isinstance(new, str):
        return yamlnodes.replace_scalars(text, [(old, new)])
    if _is_block(old, "list") and isinstance(new, list) and len(new) > len(old.items):
        before = yamlread.load(" " * old.column + text[old.start : old.end], "", scalars.kustomize)
        if before == new[: len(old.items)]:
            end = _end(text, key, old)
            dash = text.rindex("-", 0, old.items[0].start)
            column = dash - text.rfind("\n", 0, dash) - 1
            return _splice(text, end, end, yamlwrite.dump(new[len(old.items) :]), column)
    return _splice(text, key.start - key.column, _end(text, key, old), entry, column)


def _is_block(node: Node, kind: str) -> bool:
    return node.kind == kind and node.style != "flow"


def _end(text: str, key: Node, value: Node) -> int:
    """Return where the line after an entry starts.

    A block's own end lies past the comments after it.
    """
    ends = [node.end for _, node in value.walk() if node.kind == "scalar" or node.style == "flow"]
    newline = text.find("\n", max(key.end, *ends) - 1)
    return len(text) if newline < 0 else newline + 1


def _splice(text: str, start: int, end: int, lines: str, column: int) -> str:
    before = text[:start]
    lead = "\n" if before and not before.endswith("\n") else ""
    new = lead + textwrap.indent(lines, " " * column)
    return before + (new.replace("\n", "\r\n") if "\r\n" in text else new) + text[end:]
