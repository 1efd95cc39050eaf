"""The YAML keys that a template spells out, read by indentation without rendering it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from chartquilt.base.tree import Tree
from chartquilt.gotemplate.lexer import is_template, names_after, without_comments

_KEY_LINE = re.compile(
    r"""(?P<lead>\ *(?:-\ +)*)
    (?P<key>"[^"]*"|'[^']*'|(?:\{\{.*?\}\}|[^\s:{\#"'])+)
    \s*:(?P<rest>\s.*|\{\{.*|)$""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class KeyLine:
    """A line that holds a key."""

    line: int
    keys: tuple[str, ...]
    """Its key, after those that it stands under."""
    value: str
    items: tuple[dict[str, str], ...]
    """The keys and values of each list item that it stands in, outermost first."""
    document: dict[tuple[str, ...], str] = field(repr=False)
    """The first value of each chain of keys in its document."""


@dataclass(frozen=True)
class Passage:
    """A template, or one ``define`` block of it."""

    path: str
    first_line: int
    text: str


def passages(files: Tree, template: str) -> Iterator[Passage]:
    """Yield `template`, then every block that it includes, nearest first."""
    if template not in files:
        return
    queue = [Passage(template, 1, _text(files[template].data))]
    # A chart's own definition beats its subcharts'.
    paths = sorted(filter(is_template, files), key=lambda path: -path.count("/"))[::-1]
    definers = [(path, data) for path in paths if b"define" in (data := files[path].data)]
    sought: set[str] = set()
    for passage in queue:
        yield passage
        for _, name in names_after(passage.text, "include", "template"):
            if name not in sought:
                sought.add(name)
                block = _block_called(name, definers)
                if block and block.path != template:
                    queue.append(block)


def _block_called(name: str, files: list[tuple[str, bytes]]) -> Passage | None:
    """From the first file that has one. Most are not read, as they do not spell the name."""
    spelt = name.encode() if re.fullmatch(r"[\w./-]+", name) else b""
    blocks = (dict(_blocks(path, data)).get(name) for path, data in files if spelt in data)
    return next(filter(None, blocks), None)


@lru_cache(maxsize=256)
def entries(passage: Passage) -> tuple[KeyLine, ...]:
    """Return each line of `passage` that holds a key."""
    found = []
    stack: list[tuple[int, str | dict[str, str]]] = []
    document: dict[tuple[str, ...], str] = {}
    for number, line in enumerate(passage.text.split("\n"), passage.first_line):
        if line.startswith("---") or names_after(line, "define"):
            stack, document = [], {}
        match = _KEY_LINE.match(line.rstrip())
        if match is None:
            continue
        # A dash counts half a column in, so that a list may be as indented as its key.
        dashes = [2 * dash.start() + 1 for dash in re.finditer("-", match["lead"])]
        column = 2 * len(match["lead"])
        stack = [level for level in stack if level[0] < min([*dashes, column])]
        stack += [(dash, {}) for dash in dashes]
        key, value = match["key"].strip("\"'"), match["rest"].strip()
        if stack and isinstance(item := stack[-1][1], dict):
            item.setdefault(key, value)
        stack.append((column, key))
        keys = tuple(level for _, level in stack if isinstance(level, str))
        items = tuple(level for _, level in stack if isinstance(level, dict))
        document.setdefault(keys, value)
        found.append(KeyLine(number, keys, value, items, document))
    return tuple(found)


def could_give(written: str, text: str) -> bool:
    """Return whether a template's key or value may render as `text`."""
    if "{{" not in written:
        return literal(written) == text
    first, *_, last = re.split(r"\{\{.*\}\}|\{\{.*", written)
    first, last = first.lstrip("\"' ").rstrip(), re.sub(r"""["']?\s*(#.*)?$""", "", last).lstrip()
    return text.startswith(first) and text.endswith(last)


def literal(written: str) -> str:
    """Return a scalar without its quotes and comment."""
    quoted = re.match(r"""(["'])(.*)\1""", written)
    return quoted[2] if quoted else re.sub(r"(^|\s+)#.*", "", written)


def _text(data: bytes) -> str:
    return without_comments(data.decode(errors="replace"))


@lru_cache(maxsize=1024)
def _blocks(path: str, data: bytes) -> list[tuple[str, Passage]]:
    text = _text(data) if b"define" in data else ""
    starts = [(action.start, name) for action, name in names_after(text, "define")]
    ends = [*(start for start, _ in starts[1:]), len(text)]
    return [
        (name, Passage(path, text.count("\n", 0, start) + 1, text[start:end]))
        for (start, name), end in zip(starts, ends, strict=False)
    ]
