"""Parse a Go template into a tree of blocks and expressions, each block with its place."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from chartquilt.base.once import lazy
from chartquilt.gotemplate.lexer import TemplateAction, scan, tokenize, unquote

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_VALUES_METHODS = frozenset(["Encode", "PathValue", "Table", "YAML"])


class Unknowable(Exception):
    """A template does not parse, or is too involved to analyse."""


@dataclass(slots=True)
class Constant:
    """A string or number."""

    text: str
    is_number: bool = False
    value: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.value = frozenset([self.text])


@dataclass(slots=True)
class FieldAccess:
    """``.a.b``, ``$x.a`` or ``(pipeline).a``; without `keys`, the dot or variable itself."""

    base: str | Expression
    """A variable, the dot, or what stands in brackets."""
    keys: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Call:
    """``a | f b`` is ``f b a``. A method has no `name`, and its object as first argument."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(slots=True)
class Assign:
    """``$x := value`` if it `declares`, else ``$x = value``."""

    variables: tuple[str, ...]
    declares: bool
    value: Expression


Expression = Constant | FieldAccess | Call | Assign


class Body(list["Expression | Branch"]):
    """The statements of a file, of a ``define``, or of one arm of a branch."""

    __slots__ = ("actions", "closer", "opener")

    def __init__(self, opener: TemplateAction | None = None) -> None:
        self.opener = opener
        """None for a file's own body, and for an ``else`` that is absent or an ``else if``."""
        self.closer: TemplateAction | None = None
        self.actions: list[TemplateAction] = []
        """The action of each statement; for a branch, the one that opens it."""


@dataclass(slots=True)
class Branch:
    """An ``if``, ``with`` or ``range``. An ``else if`` is a branch alone in `otherwise`."""

    keyword: str
    head: Expression
    body: Body = field(default_factory=Body)
    otherwise: Body = field(default_factory=Body)
    end: int = 0
    """The offset after its ``end``."""


@dataclass(frozen=True)
class Template:
    """One parsed file."""

    body: Body
    defines: dict[str, Body]
    text: str = field(default="", repr=False)

    @lazy
    def line_starts(self) -> list[int]:
        """The offset at which each line starts."""
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        """Return the number, from 1, of the line that holds `offset`."""
        return bisect_right(self.line_starts, offset)


@lru_cache(maxsize=2048)
def parse(text: str) -> Template:
    """Parse a template. Raise Unknowable where blocks or brackets do not match."""
    template = Template(Body(), {}, text)
    body = template.body
    # For each open block: the body that its `end` returns to, and its branch with each `else if`.
    opened: list[tuple[Body, list[Branch]]] = []
    for action in scan(text):
        if not action.code:
            continue
        keyword, head = parse_action(action.code)
        if not keyword or keyword == "block":
            body.append(head)
            body.actions.append(action)
            if not keyword:
                continue
        if keyword in ("define", "block"):
            opened.append((body, []))
            body = template.defines[_name(head)] = Body(action)
            continue
        if keyword in ("if", "with", "range"):
            opened.append((body, []))
        elif not opened:
            raise Unknowable
        elif keyword == "end":
            body.closer = action
            body, branches = opened.pop()
            for branch in branches:
                branch.end = action.end
            continue
        elif not opened[-1][1]:
            raise Unknowable
        else:
            body.closer = action
            body = opened[-1][1][-1].otherwise
            if keyword == "else":
                body.opener = action
                continue
        branch = Branch(keyword.removeprefix("else "), head, Body(action))
        body.append(branch)
        body.actions.append(action)
        opened[-1][1].append(branch)
        body = branch.body
    if opened:
        raise Unknowable
    return template


def subexpressions(expression: Expression) -> Iterator[Expression]:
    """Yield `expression` and every expression within it."""
    yield expression
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from subexpressions(argument)
    elif isinstance(expression, Assign):
        yield from subexpressions(expression.value)
    elif isinstance(expression, FieldAccess) and not isinstance(expression.base, str):
        yield from subexpressions(expression.base)


def _name(head: Expression) -> str:
    first = head.arguments[0] if isinstance(head, Call) and head.arguments else None
    return first.text if isinstance(first, Constant) else ""


@lru_cache(maxsize=16384)
def parse_action(text: str) -> tuple[str, Expression]:
    """Return the keyword, if there is one, and what follows it."""
    tokens = tokenize(text)[::-1]
    keyword = ""
    if tokens and tokens[-1] in ("template", "define", "block"):
        keyword = "" if tokens[-1] == "template" else tokens[-1]
        name = _operand(tokens[-2:-1])
        return keyword, Call("include", (name, _pipeline(tokens[:-2])))
    while tokens and tokens[-1] in ("if", "with", "range", "else", "end"):
        keyword = f"{keyword} {tokens.pop()}".lstrip()
    return keyword, _pipeline(tokens)


def _pipeline(tokens: list[str]) -> Expression:
    """Take a pipeline off `tokens`, which are in reverse order."""
    if len(tokens) > 2 and tokens[-2] in (":=", "=", ","):
        variables = [tokens.pop()]
        while (sign := tokens.pop()) == "," and len(tokens) > 2:
            variables.append(tokens.pop())
        return Assign(tuple(variables), sign == ":=", _pipeline(tokens))
    piped: tuple[Expression, ...] = ()
    while tokens and tokens[-1][0] != ")":
        is_function = tokens[-1].isidentifier()
        first = _operand(tokens)
        rest = []
        while tokens and tokens[-1][0] not in "|)":
            rest.append(_operand(tokens))
        if is_function and isinstance(first, Call):
            first = Call(first.name, (*rest, *piped))
        elif rest or piped:
            # Arguments for what is no method fail the template, and so reach nothing.
            is_method = isinstance(first, Call) or (isinstance(first, FieldAccess) and first.keys)
            first = Call("" if is_method else "nil", (first, *rest, *piped))
        piped = (first,)
        if tokens and tokens[-1] == "|":
            tokens.pop()
    return piped[0] if piped else Call("nil", ())


def _operand(tokens: list[str]) -> Expression:
    if not tokens:
        raise Unknowable
    token = tokens.pop()
    if token != "(":
        return _word(token)
    inner = _pipeline(tokens)
    if not tokens:
        raise Unknowable
    return _field(inner, keys) if (keys := tokens.pop()[2:]) else inner


@lru_cache(maxsize=16384)
def _word(token: str) -> Expression:
    if token[0] in '"`':
        return Constant(unquote(token))
    if _NUMBER.fullmatch(token):
        return Constant(token, is_number=True)
    name, _, keys = token.partition(".")
    if token[0] in ".$":
        return _field(name or ".", keys)
    return _field(Call(name, ()), keys) if keys else Call(name, ())


def _field(base: str | Expression, dotted: str) -> Expression:
    keys = tuple(key for key in dotted.split(".") if key and key != "AsMap")
    for index, key in enumerate(keys):
        if key in _VALUES_METHODS:
            return Call("", (FieldAccess(base, keys[:index]),))
    return FieldAccess(base, keys)
