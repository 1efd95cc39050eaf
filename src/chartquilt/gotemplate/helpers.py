"""The helper files of a chart's libraries that nothing in the chart names.

Rendered without them, the chart gives the same objects sooner, and a change to one of them needs
no new render. A name that is put together at run time makes Helm fail, so it is never missed.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache

from chartquilt.base.tree import Tree
from chartquilt.gotemplate.lexer import defined_names

_HELPER = re.compile(r"(charts/[^/]+/)+templates/(.*/)?_[^/]*")
_WORD = re.compile(r"[\w./-]+")


def is_helper(path: str) -> bool:
    """Whether `path` is a subchart's template that Helm reads but does not render."""
    return _HELPER.fullmatch(path) is not None


def unused_helpers(files: Tree, values: bytes) -> Tree:
    """Helpers that define blocks, none of which is named in `values` or another file in use."""
    defined = {path: _defined(file.data) for path, file in files.items() if "templates/" in path}
    times = Counter(name for names in defined.values() for name in names)
    unused = {
        path
        for path, names in defined.items()
        if names and is_helper(path)
        # Of two definitions, taking one away could change which wins.
        if all(times[name] == 1 and _WORD.fullmatch(name) for name in names)
    }
    homes = {name: path for path in unused for name in defined[path]}
    texts = [values, *(file.data for path, file in files.items() if path not in unused)]
    for text in texts:
        for name in _words(text).intersection(homes):
            if homes[name] in unused:
                unused.remove(homes[name])
                texts.append(files[homes[name]].data)
    return Tree({path: files[path] for path in unused})


@lru_cache(maxsize=4096)
def _defined(data: bytes) -> frozenset[str]:
    return defined_names(data.decode(errors="replace"))


@lru_cache(maxsize=4096)
def _words(data: bytes) -> frozenset[str]:
    """What stands between quotes, escaped ones too, as the name of a block must."""
    return frozenset(re.findall(r"""["`]([\w./-]+)(?=\\?["`])""", data.decode(errors="replace")))
