"""The values paths that a template spells out, with the line of each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from chartquilt.gotemplate.parser import (
    Assign,
    Body,
    Branch,
    Call,
    Constant,
    Expression,
    FieldAccess,
    Template,
    Unknowable,
    parse,
    subexpressions,
)

_Keys = tuple[str, ...]
_Aliases = dict[str, _Keys | None]
"""The path that the dot or a variable stands for."""


@lru_cache(maxsize=1024)
def value_paths(text: str) -> list[tuple[int, _Keys]]:
    """Return paths below any ``.Values``, also through ``with``, variables and ``index``."""
    try:
        template = parse(text)
    except Unknowable:
        return []
    bodies = [template.body, *template.defines.values()]
    return [found for body in bodies for found in _in_body(template, body, {})]


def _in_body(template: Template, body: Body, aliases: _Aliases) -> Iterator[tuple[int, _Keys]]:
    for statement, action in zip(body, body.actions, strict=True):
        head = statement.head if isinstance(statement, Branch) else statement
        for expression in subexpressions(head):
            keys = None if isinstance(expression, Assign) else _path(expression, aliases)
            # A path counts where its last key is written, not where it is handed on.
            if keys and (at := template.text.find(keys[-1], action.start, action.end)) >= 0:
                yield template.line_at(at), keys
        is_branch, path = isinstance(statement, Branch), _path(head, aliases)
        scope = aliases.copy() if is_branch else aliases
        if isinstance(statement, Branch) and statement.keyword == "range":
            path = None
        if isinstance(head, Assign):
            scope |= dict.fromkeys(head.variables, path if head.declares else None)
        if isinstance(statement, Branch):
            dot = {} if statement.keyword == "if" else {".": path}
            yield from _in_body(template, statement.body, scope | dot)
            yield from _in_body(template, statement.otherwise, scope)


def _path(expression: Expression, aliases: _Aliases) -> _Keys | None:
    if isinstance(expression, Assign):
        return _path(expression.value, aliases)
    if isinstance(expression, FieldAccess):
        base, keys = expression.base, expression.keys
        start = aliases.get(base) if isinstance(base, str) else _path(base, aliases)
        if start is None and "Values" in keys and "Subcharts" not in keys:
            return keys[keys.index("Values") + 1 :]
        return None if start is None else start + keys
    if (
        isinstance(expression, Call)
        and expression.name in ("index", "get")
        and expression.arguments
    ):
        first, *rest = expression.arguments
        names = tuple(key.text for key in rest if isinstance(key, Constant))
        start = _path(first, aliases)
        return start + names if start is not None and len(names) == len(rest) else None
    return None
