"""Tell the errors of Helm's that other values could cure from those that no value can."""

from __future__ import annotations

import re

from chartquilt.base.tree import Tree
from chartquilt.gotemplate import lexer

# These come from loading the chart and parsing its templates, before any of them runs.
_OF_THE_CHART = re.compile(
    r"parse error (at|in) |chart requires kubeVersion|library charts are not installable"
    r"|cannot load |error unpacking subchart|validation: chart\.|valuesFiles names "
    r"|.*found in Chart\.yaml, but missing in charts/"
)
_TEMPLATE = re.compile(r"((?:charts/[^/\s]+/)*templates/[^\s:()\"]+)(?::(\d+))?")
_NO_TEMPLATE = re.compile(r'no template ("[^"]+") associated|template ("[^"]+") not defined')
_MAY_READ_VALUES = re.compile(r"Values|\$|\b(include|template|block|tpl|Subcharts)\b|\.(?!\w)")
_OPENERS = ("if", "range", "with", "define", "block")


def values_could_cure(error: str, files: Tree) -> bool:
    """Return whether the chart with `files` might render with other values, given Helm's `error`.

    It might, unless the chart does not load or parse, or the failing template always runs and
    fails in a part that reads no value.
    """
    if _OF_THE_CHART.match(error):
        return False
    outermost = _TEMPLATE.search(error)
    # A value may switch a whole subchart off.
    if not outermost or outermost[1] not in files or outermost[1].startswith("charts/"):
        return True
    text = files[outermost[1]].data.decode(errors="replace")
    if not outermost[2]:
        return any(_MAY_READ_VALUES.search(action.code) for action in lexer.scan(text))
    code = _unconditional_code(text, int(outermost[2]))
    if code is None:
        return True
    missing = _NO_TEMPLATE.search(error)
    if missing and (missing[1] or missing[2]) in code:
        return not {"and", "or"}.isdisjoint(lexer.tokenize(code))
    return bool(_MAY_READ_VALUES.search(code))


def _unconditional_code(text: str, line: int) -> str | None:
    """Return the code of the actions on `line`, or None if one of them lies within a block."""
    depth, found = 0, []
    for action in lexer.scan(text):
        if text.count("\n", 0, action.start) >= line:
            break
        if text.count("\n", 0, action.end) + 1 >= line:
            if depth:
                return None
            found.append(action.code)
        keyword = next(iter(lexer.tokenize(action.code)), "")
        if keyword in _OPENERS:
            depth += 1
        elif keyword == "end":
            depth -= 1
    return " ".join(found)
