"""Put probes into a copy of a template: actions that print nothing, and log what runs.

Under ``helm lint``, ``required MESSAGE ""`` writes MESSAGE to the log and lets the template go on.
So a probe needs no argument from its caller, and changes no text that the chart can see.
``a: {{ .Values.b }}`` becomes, in outline::

    {{probe 0}}a: {{$reads := (address of .Values) "b"}}{{$value := .Values.b}}
    {{probe 1, $reads, $value}}{{$value}}

Each probe has a `Site`, which says what its event means. Line numbers stay as they are.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from chartquilt.gotemplate.lexer import TemplateAction, scan, tokenize
from chartquilt.gotemplate.parser import (
    Assign,
    Call,
    Constant,
    Expression,
    FieldAccess,
    parse,
    parse_action,
    subexpressions,
)

EVENT = re.compile(r"cq:(\w+):(\w+):([\w+/=]*):([\w+/=]*);")
"""An event in Helm's log: the file's tag, the site's number, and its reads and value in base64."""

_BLANKS = " \t\r\n"
_BUILT_IN = frozenset(["Capabilities", "Chart", "Files", "Release", "Template"])
_TEMPLATE_NAME = 'toJson (and (kindIs "map" $) (index $ "Template"))'
_PRINTED = 'ternary "" (print $cqValue) (kindIs "invalid" $cqValue)'

SiteKind = Literal["enter", "leave", "print", "call", "bind", "item", "pass"]


@dataclass(frozen=True)
class Read:
    """Something that an action reads, as code that can run just before it without any effect."""

    holder: str
    """The map or list that is read from."""
    key: str = ""
    """The key in `holder`; empty where the holder itself is read."""
    variable: str = ""
    """For a lone variable or dot, the declaration that it refers to."""


@dataclass(frozen=True)
class Site:
    """One probe. Its `kind` says what has happened when it logs:

    ``enter``, ``leave``: a file or a ``define`` begins, or ends.
    ``print``, ``call``: an action has printed a value, or a ``template`` action has run.
    ``bind``, ``item``: a variable or the dot has got a value, or the next item of a ``range``.
    ``pass``: nothing but that `texts` follow.
    """

    kind: SiteKind
    line: int
    opens: int | None = None
    """Where an arm begins: the offset of the action that opens it, or -1 for the file's own."""
    texts: tuple[tuple[int, str], ...] = ()
    """What the template prints before its next action, each part with its first line."""
    reads: tuple[Read, ...] = ()
    includes: frozenset[str] | None = frozenset()
    """The templates that the action includes; None where their names are computed."""
    name: str = ""
    """The name of the ``define`` that begins."""
    variables: tuple[str, ...] = ()
    """The declarations that get the value."""
    key_variable: str = ""
    """The declaration that gets a ``range``'s key."""
    parses: bool = False
    """Whether the action turns text into data, which may be printed again later."""


@dataclass(frozen=True)
class ProbedTemplate:
    """A template with probes, and the site of each by its number."""

    text: str
    sites: tuple[Site, ...]


# A library's templates come again in every chart.
@lru_cache(maxsize=4096)
def with_probes(text: str, tag: str, *, arms_only: bool = False) -> ProbedTemplate:
    """Return `text` with probes whose events start with `tag`. Raise Unknowable if it is broken.

    With `arms_only`, a probe stands only where an arm begins, and logs no data.
    """
    return _Rewriting(text, tag, arms_only).run()


@dataclass
class _Block:
    """A block that is open, with the declaration of each variable that it can see."""

    keyword: str
    scope: dict[str, str]
    is_empty: bool = False


class _Rewriting:
    def __init__(self, text: str, tag: str, arms_only: bool) -> None:
        self.text, self.tag, self.arms_only = text, tag, arms_only
        self.line_at = parse(text).line_at
        self.sites: list[Site] = []
        self.blocks = [_Block("file", {"$": "", ".": ""})]

    def run(self) -> ProbedTemplate:
        actions = [action for action in scan(self.text) if action.code]
        texts = self._texts()
        enter = Site("enter", 1, opens=-1, texts=texts[-1])
        parts = [_joined(self._probe(enter, value=_TEMPLATE_NAME), "", "")]
        done = 0
        for action, following in pairwise([*actions, None]):
            assert action is not None
            site = Site("pass", self.line_at(action.start), texts=texts[action.start])
            codes = self._in_place_of(action, site, following)
            parts += [self.text[done : action.start], _joined(codes, *self._trim_marks(action))]
            done = action.end
        parts += [self.text[done:], _joined(self._probe(Site("leave", 0)), "", "")]
        return ProbedTemplate("".join(parts), tuple(self.sites))

    def _in_place_of(
        self, action: TemplateAction, site: Site, following: TemplateAction | None
    ) -> list[str]:
        """Return the code of the actions that stand for `action`, itself among them."""
        code = action.code.removesuffix("-")
        keyword, head = parse_action(action.code)
        if keyword in ("define", "block"):
            return [
                code,
                *self._define(keyword, head, replace(site, opens=action.start), following),
            ]
        if keyword == "end":
            return self._end(code, site)
        if keyword:
            return self._branch(code, keyword, head, replace(site, opens=action.start))
        first = tokenize(code)[0]
        if first in ("break", "continue") or self.arms_only:
            return [code]
        if first == "template":
            return [code, *self._probe(replace(site, kind="call"))]
        site = self._with_inputs(site, head)
        if not isinstance(head, Assign):
            probe = self._probe(replace(site, kind="print"), value=_PRINTED)
            return [*_noting(site.reads), f"$cqValue := {code}", *probe, "$cqValue"]
        if head.variables == ("$_",):
            site = replace(site, reads=())
        site = replace(site, kind="bind", variables=self._declare(head))
        return [*_noting(site.reads), code, *self._probe(site)]

    def _define(
        self, keyword: str, head: Expression, site: Site, following: TemplateAction | None
    ) -> list[str]:
        # Go lets an empty definition give way to another, and a probe would fill it.
        is_blank = not any(text.strip() for _, text in site.texts)
        is_empty = is_blank and following is not None and tokenize(following.code) == ["end"]
        self.blocks.append(_Block(keyword, {"$": "", ".": ""}, is_empty))
        name = next(iter(_includes(head) or ()), "")
        return [] if is_empty else self._probe(replace(site, kind="enter", name=name))

    def _end(self, code: str, site: Site) -> list[str]:
        block = self.blocks.pop()
        leave = []
        if block.keyword in ("define", "block") and not block.is_empty:
            leave = self._probe(Site("leave", site.line))
        if block.keyword == "block":
            site = replace(site, kind="call")
        return [*leave, code, *self._probe(site)]

    def _branch(self, code: str, keyword: str, head: Expression, site: Site) -> list[str]:
        is_else = keyword.startswith("else")
        if is_else:
            self.blocks[-1].scope["."] = self.blocks[-2].scope["."]
        else:
            self.blocks.append(_Block(keyword, dict(self.blocks[-1].scope)))
        sets_dot = keyword.endswith(("with", "range"))
        if not (sets_dot or isinstance(head, Assign)):
            return [code, *self._probe(site)]
        site = self._with_inputs(site, head)
        if is_else or self.arms_only:  # No action can stand before an else.
            site = replace(site, reads=())
        variables = self._declare(head) if isinstance(head, Assign) else ()
        key = ""
        if keyword == "range" and isinstance(head, Assign) and len(variables) == 2:
            site, variables = replace(site, key_variable=variables[0]), variables[1:]
            key = f"toJson {head.variables[0]}"
        if sets_dot:
            self.blocks[-1].scope["."] = f". {len(self.sites)}"
            variables += (self.blocks[-1].scope["."],)
        site = replace(site, kind="item" if keyword == "range" else "bind", variables=variables)
        return [*_noting(site.reads), code, *self._probe(site, value=key)]

    def _declare(self, assignment: Assign) -> tuple[str, ...]:
        """Return the declarations that `assignment` sets, which are new where it declares."""
        scope = self.blocks[-1].scope
        for name in assignment.variables:
            if assignment.declares:
                scope[name] = f"{name} {len(self.sites)}"
        return tuple(scope.get(name, "") for name in assignment.variables)

    def _with_inputs(self, site: Site, expression: Expression) -> Site:
        calls = {one.name for one in subexpressions(expression) if isinstance(one, Call)}
        return replace(
            site,
            reads=tuple(dict.fromkeys(_reads(expression, self.blocks[-1].scope))),
            includes=_includes(expression),
            parses=any(name.startswith(("fromYaml", "fromJson")) for name in calls),
        )

    def _probe(self, site: Site, value: str = "") -> list[str]:
        """Return the code of a probe for `site`; none if its event would tell nothing."""
        if site.opens is None and (self.arms_only or (site.kind == "pass" and not site.texts)):
            return []
        self.sites.append(site)
        start = f"cq:{self.tag}:{len(self.sites) - 1}:"
        if self.arms_only or not (site.reads or value):
            return [f'required "{start}:;" ""']
        reads = "$cqReads" if site.reads else '""'
        logged = f"(b64enc ({value}))" if value else '""'
        return [f'required (print "{start}" {reads} ":" {logged} ";") ""']

    def _texts(self) -> dict[int, tuple[tuple[int, str], ...]]:
        """Return what is printed after each action, by its offset; at -1, before the first."""
        found: dict[int, tuple[tuple[int, str], ...]] = {-1: ()}
        owner = -1
        for before, after in pairwise([None, *scan(self.text), None]):
            if before and before.code:  # The text after a comment belongs to the action before it.
                owner = before.start
                found[owner] = ()
            start, end = before.end if before else 0, after.start if after else len(self.text)
            text = self.text[start:end]
            if before and self._trim_marks(before)[1]:
                text = text.lstrip(_BLANKS)
                start = end - len(text)
            if after and self._trim_marks(after)[0]:
                text = text.rstrip(_BLANKS)
            if text:
                found[owner] += ((self.line_at(start), text),)
        return found

    def _trim_marks(self, action: TemplateAction) -> tuple[str, str]:
        written = self.text[action.start : action.end]
        left = "- " if re.match(r"\{\{-\s", written) else ""
        right = " -" if re.fullmatch(r"\s-\}\}", written[-4:]) else ""
        return left, right


def _joined(codes: list[str], left: str, right: str) -> str:
    """Return one action for each of `codes`, with the trim marks `left` and `right` around all."""
    return "{{" + left + " }}{{ ".join(codes) + right + "}}" if codes else ""


def _noting(reads: tuple[Read, ...]) -> list[str]:
    """Return code that notes the address of each read's holder, and its key."""
    pairs = [f'(trunc 18 (printf "%p" {read.holder})) {read.key or "nil"}' for read in reads]
    return [f"$cqReads := list {' '.join(pairs)} | toJson | b64enc"] if reads else []


def _includes(expression: Expression) -> frozenset[str] | None:
    names = set()
    for call in subexpressions(expression):
        if isinstance(call, Call) and call.name in ("include", "tpl") and call.arguments:
            if call.name == "tpl" or not isinstance(call.arguments[0], Constant):
                return None
            names.add(call.arguments[0].text)
    return frozenset(names)


def _reads(expression: Expression, scope: dict[str, str]) -> Iterator[Read]:
    """Yield what `expression` is sure to read. What is piped into a function comes first."""
    if isinstance(expression, Assign):
        yield from _reads(expression.value, scope)
    elif isinstance(expression, FieldAccess):
        base, keys = expression.base, expression.keys
        if "Values" not in keys and not _BUILT_IN.isdisjoint(keys):
            return
        if holder := _code_of(FieldAccess(base, keys[:-1]), scope):
            variable = scope[base] if isinstance(base, str) and not keys else ""
            yield Read(holder, json.dumps(keys[-1]) if keys else "", variable)
    elif isinstance(expression, Call):
        name, arguments = expression.name, expression.arguments
        if name in ("index", "get") and len(arguments) > 1 and _code_of(expression, scope):
            holder = _code_of(Call("index", arguments[:-1]), scope)
            yield Read(holder, _code_of(arguments[-1], scope))
            return
        if name in ("and", "or"):  # These stop early, so a later argument may be one that fails.
            arguments = arguments[:1]
        for argument in reversed(arguments):
            yield from _reads(argument, scope)


def _code_of(expression: Expression, scope: dict[str, str]) -> str:
    """Return the code of a constant, a field or an ``index``; empty for what may have an effect."""
    if isinstance(expression, Constant):
        if expression.is_number:
            return expression.text
        return f'"{expression.text}"' if re.fullmatch(r"[\w ./:-]*", expression.text) else ""
    if isinstance(expression, FieldAccess):
        base, fields = expression.base, "".join(f".{key}" for key in expression.keys)
        if base == ".":
            return fields or "."
        if isinstance(base, str):
            return base + fields if base in scope else ""
        inner = _code_of(base, scope)
        return f"({inner}){fields}" if inner else ""
    if isinstance(expression, Call) and expression.name in ("index", "get"):
        arguments = [_code_of(argument, scope) for argument in expression.arguments]
        return f"({expression.name} {' '.join(arguments)})" if all(arguments) else ""
    return ""
