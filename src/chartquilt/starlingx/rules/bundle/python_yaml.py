"""YAML that Helm reads, and that the Python library with which StarlingX reads it refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from yaml import events

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.checks.findings import Severity
from chartquilt.masking.credentials import mask_line
from chartquilt.yaml import read as yamlread

YamlProblem = tuple[int, str, Severity]
"""A line, and what is wrong there."""

_PREAMBLE = re.compile(r"(?:[ ]*(?:#.*)?\r?\n)*+(?:---)?")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_BARE = r"(?= *(?:[\r\n#,\]}]|$))"
# Each begins with one fixed character, which a search skips to quickly.
_SIGNS = [re.compile(sign) for sign in ("!", f"={_BARE}", f"<<{_BARE}")]
_BEFORE_NODE = re.compile(r"(?:^|[:\[{,\r\x85\u2028\u2029\ufeff]|(?:[-?]|&\S+) ) *$")
_DAY = re.compile(r"-\d\d-\d\d")
_KNOWN_TAG = re.compile(
    r"!|tag:yaml\.org,2002:(str|int|float|bool|null|binary|timestamp|map|seq|omap|pairs|set|merge)"
)


def python_yaml_problems(data: bytes) -> list[YamlProblem]:
    """The first problem of each kind. YAML that nothing can read is left to other rules."""

    def find() -> list[YamlProblem]:
        first: dict[str, YamlProblem] = {}
        with suppress(ChartquiltError):
            for problem in _problems(decode(data, "")):
                first.setdefault(problem[1], problem)
        return list(first.values())

    return cache.memo(cache.key("python yaml", data), list[YamlProblem], find)


def _is_suspect(text: str) -> bool:
    """Most files plainly have no such problem, and then need not be parsed."""
    preamble = _PREAMBLE.match(text)
    text = text[preamble.end() if preamble else 0 :]
    dates = (text[max(day.start() - 4, 0) : day.end()] for day in _DAY.finditer(text))
    if "\t" in text or re.search(r"---(?<![^\r\n]---)", text) or any(map(_has_no_value, dates)):
        return True
    for sign in (found.start() for pattern in _SIGNS for found in pattern.finditer(text)):
        if _BEFORE_NODE.search(text[max(sign - 200, 0) : sign].rpartition("\n")[2]):
            return True
    return False


def _problems(text: str) -> Iterator[YamlProblem]:
    if not _is_suspect(text):
        return
    documents, quoted = 0, []
    with yamlread.parsing(text, "") as parser:
        while (event := parser.get_event()) is not None:
            line, tag = event.start_mark.line + 1, getattr(event, "tag", None)
            span = event.start_mark.index, event.end_mark.index
            documents += isinstance(event, events.DocumentStartEvent)
            if documents == 2 and isinstance(event, events.DocumentStartEvent):
                yield line, "a second document, even an empty one; remove the ---", "error"
            elif tag and not _KNOWN_TAG.fullmatch(tag):
                # An unquoted password may start with a !.
                written = text.split("\n", line)[line - 1]
                if mask_line(written) == written:
                    yield line, f"the tag {tag}; remove it", "error"
                else:
                    yield line, "a bare value that starts with !; quote it", "error"
            elif isinstance(event, events.ScalarEvent):
                start, end = span
                is_key = text[end : end + 1] == ":"
                if event.style:
                    quoted.append(range(start, end))
                elif not tag and not is_key and _has_no_value(event.value):
                    yield line, f"a bare {event.value}; quote it", "error"
    if "\t" not in text:
        return
    # Each match ends at a line's first tab, unless a comment begins before it.
    for tab in re.finditer(r"(?m)^(?:[^#\t\n]|(?<=\S)#)*\t", text):
        if not any(tab.end() - 1 in span for span in quoted):
            line = text.count("\n", 0, tab.end()) + 1
            yield line, "a tab, where its YAML library has no C part; use a space", "warning"
            return


def _has_no_value(plain: str) -> bool:
    """Whether Python gives the unquoted text a type of which it can make no value."""
    if match := _DATE.fullmatch(plain):
        try:
            date(*map(int, match.groups()))
        except ValueError:
            return True
    return plain in ("=", "<<")
