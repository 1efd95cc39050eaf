"""The helper files of a chart's libraries that nothing in the chart names.

Rendered without them, the chart gives the same objects sooner, and a change to one of them needs
no new render. A name counts wherever it is spelt, also in values and files that ``tpl`` may run,
and so does each name that fits what an ``include`` puts together with ``printf`` or ``print``.
A name that is computed in any other way makes Helm fail, so it is never missed in silence.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from chartquilt.base.once import kept_with
from chartquilt.base.tree import Tree
from chartquilt.gotemplate.lexer import command_end, defined_in, scan, tokenize, unquote

_HELPER = re.compile(r"(charts/[^/]+/)+templates/(.*/)?_[^/]*")
_COMPUTED = re.compile(rb"include\s+\(\s*print")
_WORD = re.compile(r"[\w./-]+")


@lru_cache(maxsize=4096)
def is_helper(path: str) -> bool:
    """Whether `path` is a subchart's template that Helm reads but does not render."""
    return _HELPER.fullmatch(path) is not None


def movable_helpers(files: Tree) -> Mapping[str, frozenset[str]]:
    """The helpers whose blocks no other file defines, each with their names.

    Of two definitions, moving one or taking it away could change which wins.
    """
    return kept_with(files, _movable)


def _movable(files: Tree) -> dict[str, frozenset[str]]:
    defined = {path: defined_in(file.data) for path, file in files.items() if "templates/" in path}
    times = Counter(name for names in defined.values() for name in names)
    fixed = {name for name, count in times.items() if count > 1 or not _WORD.fullmatch(name)}
    return {
        path: names
        for path, names in defined.items()
        if names and fixed.isdisjoint(names) and is_helper(path)
    }


def unused_helpers(files: Tree, values: bytes) -> Tree:
    """Helpers that define blocks, none of which is named in `values` or another file in use."""
    defined = movable_helpers(files)
    unused = set(defined)
    if not unused:
        return Tree()
    homes = {name: path for path in unused for name in defined[path]}
    first = min(homes)[:8]
    prefix = first if max(homes).startswith(first) else ""
    texts = [values, *(file.data for path, file in files.items() if path not in unused)]
    for text in texts:
        named = [*_words(text, prefix)]
        for pattern in _patterns(text):
            named += filter(pattern.fullmatch, homes)
        for name in named:
            if homes.get(name) in unused:
                unused.remove(homes[name])
                texts.append(files[homes[name]].data)
    return Tree({path: files[path] for path in unused})


@lru_cache(maxsize=4096)
def _patterns(data: bytes) -> list[re.Pattern[str]]:
    """What the names look like that ``include (printf ...)`` and ``include (print ...)`` give."""
    patterns = []
    for action in scan(data.decode(errors="replace")) if _COMPUTED.search(data) else ():
        tokens = tokenize(action.code) if "print" in action.code else []
        for index in (i for i, token in enumerate(tokens) if token == "include"):
            if tokens[index + 1 : index + 3] in (["(", "print"], ["(", "printf"]):
                parts = tokens[index + 3 : command_end(tokens, index + 2) + 1]
                parts = parts[:1] if tokens[index + 2] == "printf" else parts
                text = "".join(unquote(one) if one[0] in '"`' else "%s" for one in parts)
                pieces = re.split(r"(?:%[a-z])+", text)
                patterns += [re.compile(".*".join(map(re.escape, pieces)))] * (len(pieces) < 6)
    return patterns


@lru_cache(maxsize=4096)
def _words(data: bytes, prefix: str) -> frozenset[str]:
    """What stands between quotes, escaped ones too, as the name of a block must.

    A library's names mostly share a `prefix`, to which a search skips quickly.
    """
    start = re.escape(prefix)
    pattern = rf"""{start}(?<=["`]{start})[\w./-]*(?=\\?["`])"""
    return frozenset(re.findall(pattern, data.decode(errors="replace")))
