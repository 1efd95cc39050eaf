"""The values paths that a template spells out, with the line of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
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

_TOLERANT = "default", "coalesce", "empty", "ternary", "and", "or", "not", "hasKey", "dig", "kindIs"


@dataclass(frozen=True)
class PathRead:
    """One place where a template spells out a values path."""

    line: int
    keys: _Keys
    is_optional: bool
    """Whether the template tests the value, or has a fallback for it."""
    tested: tuple[_Keys, ...]
    """The paths that are tested in the same action, or in the head of a block around it."""

    def needs(self, keys: _Keys) -> bool:
        """Return whether the read goes wrong without `keys`, with which its own path begins."""
        if any(path == keys for path in self.tested):
            return False
        return len(self.keys) > len(keys) or not self.is_optional


def value_paths(text: str) -> list[tuple[int, _Keys]]:
    """Return paths below any ``.Values``, also through ``with``, variables and ``index``."""
    return [(read.line, read.keys) for read in path_reads(text)]


@lru_cache(maxsize=1024)
def path_reads(text: str) -> list[PathRead]:
    """Return `value_paths`, each with what guards it."""
    try:
        template = parse(text)
    except Unknowable:
        return []
    bodies = [template.body, *template.defines.values()]
    return [found for body in bodies for found in _in_body(template, body, {}, ())]


def _in_body(
    template: Template, body: Body, aliases: _Aliases, outer: tuple[_Keys, ...]
) -> Iterator[PathRead]:
    for statement, action in zip(body, body.actions, strict=True):
        head = statement.head if isinstance(statement, Branch) else statement
        is_branch, path = isinstance(statement, Branch), _path(head, aliases)
        parts = [one for one in subexpressions(head) if not isinstance(one, Assign)]
        calls = [one for one in parts if isinstance(one, Call)]
        paths = [keys for one in parts if (keys := _path(one, aliases))]
        is_optional = is_branch or isinstance(head, Assign)
        is_optional = is_optional or any(call.name in _TOLERANT for call in calls)
        tested = outer
        if is_optional:
            asked = [Call("get", call.arguments) for call in calls if call.name == "hasKey"]
            tested = (*outer, *paths, *(keys for one in asked if (keys := _path(one, aliases))))
        for keys in paths:
            # A path counts where its last key is written, not where it is handed on.
            if (at := template.text.find(keys[-1], action.start, action.end)) >= 0:
                yield PathRead(template.line_at(at), keys, is_optional, tested)
        scope = aliases.copy() if is_branch else aliases
        if isinstance(statement, Branch) and statement.keyword == "range":
            path = None
        if isinstance(head, Assign):
            scope |= dict.fromkeys(head.variables, path if head.declares else None)
        if isinstance(statement, Branch):
            dot = {} if statement.keyword == "if" else {".": path}
            yield from _in_body(template, statement.body, scope | dot, tested)
            yield from _in_body(template, statement.otherwise, scope, outer)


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
