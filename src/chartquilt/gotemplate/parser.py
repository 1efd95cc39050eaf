"""A Go template as a tree of its actions. The text between them is left out."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache

_STRING = r""""(?:\\.|[^"\\\n])*+"|`[^`]*+`|'(?:\\.|[^'\\\n])*+'"""
_ACTION = re.compile(
    rf"""\{{\{{(?:-\s)?+\s*+(?:/\*.*?\*/(?:\s-)?|((?:[^"`'}}]++|{_STRING})*+))\}}\}}""", re.DOTALL
)
# A field that touches a closing bracket belongs to it: (a).b is not (a) .b.
_TOKEN = re.compile(rf"{_STRING}|:=|\)[\w.]*+|[\w$.+-]++|\S")
_VALUES_METHODS = frozenset(["Encode", "PathValue", "Table", "YAML"])


class Unknowable(Exception):
    """The templates cannot be followed."""


@dataclass(slots=True)
class Constant:
    """A string or number."""

    text: str
    value: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.value = frozenset([self.text])


@dataclass(slots=True)
class FieldAccess:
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
    variables: tuple[str, ...]
    declares: bool
    value: Expression


Expression = Constant | FieldAccess | Call | Assign


@dataclass(slots=True)
class Branch:
    keyword: str
    """``if``, ``with`` or ``range``."""
    head: Expression
    body: Body = field(default_factory=list)
    otherwise: Body = field(default_factory=list)


Body = list[Expression | Branch]


@dataclass(frozen=True)
class Template:
    body: Body
    defines: dict[str, Body]


@lru_cache(maxsize=2048)
def parse(text: str) -> Template:
    template = Template([], {})
    body = template.body
    # For each open block: the body that its `end` returns to, and the branch that `else` extends.
    opened: list[tuple[Body, Branch | None]] = []
    for action in filter(None, _ACTION.findall(text)):
        keyword, head = _action(action)
        if not keyword:
            body.append(head)
        elif keyword in ("define", "block"):
            body += [head] if keyword == "block" else []
            opened.append((body, None))
            body = template.defines[_name(head)] = []
        elif keyword in ("if", "with", "range"):
            body.append(branch := Branch(keyword, head))
            opened.append((body, branch))
            body = branch.body
        elif not opened:
            raise Unknowable
        elif keyword == "end":
            body = opened.pop()[0]
        elif last := opened[-1][1]:
            body = last.otherwise
            if keyword != "else":
                body.append(branch := Branch(keyword.removeprefix("else "), head))
                opened[-1], body = (opened[-1][0], branch), branch.body
    if opened:
        raise Unknowable
    return template


def _name(head: Expression) -> str:
    first = head.arguments[0] if isinstance(head, Call) and head.arguments else None
    return first.text if isinstance(first, Constant) else ""


@lru_cache(maxsize=16384)
def _action(text: str) -> tuple[str, Expression]:
    """The keyword, if there is one, and what follows it."""
    tokens = _TOKEN.findall(text.removesuffix("-"))[::-1]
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
        text = token[1:-1]
        return Constant(text.replace('\\"', '"').replace("\\n", "\n") if token[0] == '"' else text)
    if token.isdigit():
        return Constant(token)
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
