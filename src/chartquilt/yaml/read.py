"""Read YAML into JSON-like data, within limits, by the scalar rules of a chosen program.

libyaml parses. Building the data from its events here is several times as fast as PyYAML's
constructor, and is where duplicate keys, nesting and alias expansion can be seen.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import events

from chartquilt.base import limits, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.yaml import scalars
from chartquilt.yaml.data import KeyPath

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:binary")
# libyaml fails only some lines after these.
_MISTAKES = {
    r"^<{7}( |\r?$)": "a merge left its conflict markers",
    r"^ *(-|(- +)?[\w./-]+:)?\xa0": "this line has a no-break space; type a plain one",
}


@dataclass(frozen=True)
class Duplicate:
    """A key that stands twice in one map. As in Helm, the data holds the last one."""

    path: KeyPath
    line: int


@dataclass(frozen=True)
class Document:
    """A document holds its data, its first line, and the keys that stand twice in it."""

    data: Any
    line: int
    duplicates: tuple[Duplicate, ...] = ()


def load(source: str | bytes, file: str, dialect: scalars.Dialect = scalars.helm) -> Any:
    """Return the data of the first document that is not empty, or None. Keys are always strings."""
    documents = load_all(source, file, dialect)
    return documents[0].data if documents else None


def load_all(
    source: str | bytes, file: str, dialect: scalars.Dialect = scalars.helm
) -> list[Document]:
    """Return every document that is not empty. `file` names the source in errors."""
    with parsing(source, file) as parser:
        return [doc for doc in _Builder(parser, file, dialect).documents() if doc.data is not None]


@contextmanager
def parsing(source: str | bytes, file: str) -> Iterator[Any]:
    """Yield a libyaml event parser whose errors come out as ours."""
    settings.check_interrupted()
    text = source if isinstance(source, str) else decode(source, file)
    try:
        yield _Parser(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = " ".join(part for part in (error.problem, error.context) if part)
        line = mark.line + 1 if mark else None
        at = text[mark.index :] if mark and "cannot start any token" in cause else ""
        if token := re.match(r"@[A-Z][A-Z0-9_]+@", at):
            cause = f"the token {token[0]} was not replaced; set it under tokens"
        elif at.startswith("\t") or "found a tab character" in cause:
            cause = "a tab indents this line; use spaces"
        elif at.startswith("```"):
            cause = "a Markdown fence was pasted with the text; remove it"
        else:
            for pattern, mistake in _MISTAKES.items():
                if found := re.search(pattern, text, re.MULTILINE):
                    cause, line = mistake, text.count("\n", 0, found.start()) + 1
                    break
        raise ChartquiltError(f"not valid YAML: {cause}", file=file, line=line) from None
    except (yaml.YAMLError, UnicodeError) as error:
        cause = str(error).splitlines()[0]
        raise ChartquiltError(f"not valid YAML: {cause}", file=file) from None


class _Builder:
    def __init__(self, parser: Any, file: str, dialect: scalars.Dialect) -> None:
        self.next_event = parser.get_event
        self.file = file
        self.dialect = dialect
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        """By name: the data, and its nodes, height and length as text."""
        self.path: list[str | int] = []
        self.duplicates: list[Duplicate] = []
        self.nodes = 0
        self.aliased = 0
        self.aliased_text = 0
        self.last_end: Any = None
        self.deepest = 0

    def documents(self) -> Iterator[Document]:
        while (event := self.next_event()) is not None:
            if type(event) is events.DocumentStartEvent:
                first = self.next_event()
                data = self.value(first)
                yield Document(data, first.start_mark.line + 1, tuple(self.duplicates))
                self.duplicates.clear()

    def value(self, event: Any) -> Any:
        kind = type(event)
        if kind is events.AliasEvent:
            return self.alias(event)
        before = self.nodes
        self.nodes += 1
        data: Any
        if kind is events.ScalarEvent:
            is_text = bool(event.style) if event.tag is None else event.tag in _TEXT_TAGS
            data = event.value if is_text else self.dialect(event.value)
            if event.anchor is not None:
                self.anchors[event.anchor] = data, 1, 0, len(event.value)
            return data
        depth, text_before = len(self.path), self.aliased_text
        outer, self.deepest = self.deepest, 0
        self.note_depth(depth + 1, event)
        self.path.append(0)
        data = self.mapping() if kind is events.MappingStartEvent else self.sequence()
        self.path.pop()
        if event.anchor is not None:
            length = self.last_end.end_mark.index - event.start_mark.index
            length += self.aliased_text - text_before
            self.anchors[event.anchor] = data, self.nodes - before, self.deepest - depth, length
        self.deepest = max(outer, self.deepest)
        return data

    def sequence(self) -> list[Any]:
        items: list[Any] = []
        while type(event := self.next_event()) is not events.SequenceEndEvent:
            self.path[-1] = len(items)
            items.append(self.value(event))
        self.last_end = event
        return items

    def mapping(self) -> dict[str, Any]:
        items: dict[str, Any] = {}
        written: set[str] = set()
        next_event, dialect, scalar = self.next_event, self.dialect, events.ScalarEvent
        while type(event := next_event()) is not events.MappingEndEvent:
            # Most nodes are bare scalars in a map, and a call for each would double the time.
            if type(event) is scalar and event.anchor is None and event.tag is None:
                key = event.value if event.style else dialect(event.value)
            else:
                key = self.value(event)
            if type(key) is not str:
                if isinstance(key, dict | list):
                    raise self.error("not valid YAML: a key must be a scalar", event)
                key = scalars.spell(key)
            self.path[-1] = key
            if key in written:
                self.duplicates.append(Duplicate(tuple(self.path), event.start_mark.line + 1))
            held = next_event()
            if type(held) is scalar and held.anchor is None and held.tag is None:
                value = held.value if held.style else dialect(held.value)
                self.nodes += 1
            else:
                value = self.value(held)
            if key == "<<" and not getattr(event, "style", None):
                items = self.merged(items, value, event)
            else:
                items[key] = value
            written.add(key)
        self.last_end = event
        return items

    def merged(self, items: dict[str, Any], value: Any, event: Any) -> dict[str, Any]:
        combined: dict[str, Any] = {}
        parts = value if isinstance(value, list) else [value]
        for part in reversed(parts):  # Of two maps with one key, the first wins.
            if not isinstance(part, dict):
                raise self.error("not valid YAML: '<<' takes a map or a list of maps", event)
            combined.update(part)
        # For Helm alone, a merge also overrides the keys that stand before it.
        return items | combined if self.dialect is scalars.helm else combined | items

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self.error(f"not valid YAML: no anchor {event.anchor!r} ends before here", event)
        data, size, height, length = self.anchors[event.anchor]
        self.nodes += size
        self.aliased += size
        if self.aliased > limits.YAML_ALIAS_NODES:
            raise self.error(
                f"aliases expand to more than the limit of {limits.YAML_ALIAS_NODES} nodes", event
            )
        self.aliased_text += length
        if self.aliased_text > limits.YAML_ALIAS_BYTES:
            limit = limits.in_mib(limits.YAML_ALIAS_BYTES)
            raise self.error(f"aliases expand to more than the limit of {limit} of text", event)
        self.note_depth(len(self.path) + height, event)
        return data

    def note_depth(self, depth: int, event: Any) -> None:
        if depth > limits.YAML_DEPTH:
            raise self.error(f"YAML nests deeper than the limit of {limits.YAML_DEPTH}", event)
        self.deepest = max(self.deepest, depth)

    def error(self, message: str, event: Any) -> ChartquiltError:
        return ChartquiltError(message, file=self.file, line=event.start_mark.line + 1)
