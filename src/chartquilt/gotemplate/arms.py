"""The arms of a template: the stretches of it that run, or do not run, as a whole.

An arm is a file's own body, a ``define``, or what follows an ``if``, ``with``, ``range`` or
``else``. The line of an ``if`` or an ``end`` belongs to the arm around it.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from chartquilt.base.once import lazy
from chartquilt.gotemplate.lexer import TemplateAction, printed
from chartquilt.gotemplate.parser import Body, Branch, Template, parse

_KEYWORDS = re.compile(r"^(else\s+)?(if|with)\b\s*(\$\w*\s*:?=\s*)?")


@dataclass(frozen=True)
class Arm:
    """One arm. `number` and `parent` are indexes among the arms of its file."""

    number: int
    parent: int | None
    """None for the file's own body, which is arm 0, and for a ``define``."""
    body: Body
    start: int
    end: int
    line: int
    """The line of the action that opens it."""
    condition: str
    """What must hold for it to run, as the template spells it; for a ``define``, its name."""
    earlier: tuple[int, ...] = ()
    """The arms of the same ``if`` that come before it."""


class Arms:
    """The arms of one template, outermost first."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self.all: list[Arm] = []
        self._add(template.body, None, "")
        for name, body in template.defines.items():
            self._add(body, None, name)
        self._by_body = {id(arm.body): arm for arm in self.all}

    def of(self, body: Body) -> Arm | None:
        """Return the arm with this body.

        The result is None for an ``else`` that is absent or is an ``else if``.
        """
        return self._by_body.get(id(body))

    @lazy
    def opened_at(self) -> dict[int, int]:
        """Each arm's number, by the offset of the action that opens it; -1 for the file's own."""
        return {arm.body.opener.start if arm.body.opener else -1: arm.number for arm in self.all}

    def around(self, number: int) -> list[Arm]:
        """Return the arm `number`, after all that it lies within."""
        arm = self.all[number]
        return [arm] if arm.parent is None else [*self.around(arm.parent), arm]

    def emptied(self, numbers: Collection[int]) -> str:
        """Return the template's text without what stands within the arms `numbers`."""
        text = self.template.text
        outermost = {
            n for n in numbers if all(a.number not in numbers for a in self.around(n)[:-1])
        }
        for arm in sorted((self.all[n] for n in outermost), key=lambda one: -one.start):
            opener, closer = arm.body.opener, arm.body.closer
            if opener and closer:
                text = text[: opener.end] + text[closer.start :]
        return text

    def is_empty(self, arm: Arm) -> bool:
        """Return whether it holds only comments, white space and defines."""
        if arm.body:
            return False
        start, end = (arm.body.opener or _NOWHERE).end, arm.end
        end = arm.body.closer.start if arm.body.closer else end
        defines = [one for one in self.all[1:] if one.parent is None] if not arm.number else []
        edges = [start, *(edge for one in defines for edge in (one.start, one.end)), end]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        return not any(printed(self.template.text, *gap).strip() for gap in gaps)

    @lazy
    def by_line(self) -> dict[int, tuple[int, ...]]:
        """For each line, the arm that it begins in, then the arms that begin further along it."""
        text, starts = self.template.text, self.template.line_starts
        found: dict[int, tuple[int, ...]] = {}
        for arm in sorted(self.all, key=lambda arm: (arm.start, -arm.end)):
            first, last = self.template.line_at(arm.start), self.template.line_at(arm.end)
            found.update(dict.fromkeys(range(first + 1, last), (arm.number,)))
            for line in {first, last}:
                begin, stop = starts[line - 1], starts[line] if line < len(starts) else len(text)
                if text[max(begin, arm.start) : min(stop, arm.end)].strip():
                    is_later = text[begin : arm.start].strip()
                    found[line] = (*found.get(line, ()), arm.number) if is_later else (arm.number,)
                elif not arm.number:
                    found[line] = (0,)
        return found

    def _add(
        self, body: Body, parent: int | None, condition: str, earlier: tuple[int, ...] = ()
    ) -> int:
        number, opener, closer = len(self.all), body.opener or _NOWHERE, body.closer
        start, end = opener.end, closer.start if closer else len(self.template.text)
        if parent is None and closer:
            start, end = opener.start, closer.end
        line = self.template.line_at(opener.start)
        self.all.append(Arm(number, parent, body, start, end, line, condition, earlier))
        for statement in body:
            if isinstance(statement, Branch):
                self._add_branch(statement, number, ())
        return number

    def _add_branch(self, branch: Branch, parent: int, earlier: tuple[int, ...]) -> None:
        code = " ".join((branch.body.opener or _NOWHERE).code.removesuffix("-").split())
        earlier += (self._add(branch.body, parent, _KEYWORDS.sub("", code), earlier),)
        if branch.otherwise.opener:
            self._add(branch.otherwise, parent, "", earlier)
        elif branch.otherwise and isinstance(chained := branch.otherwise[0], Branch):
            self._add_branch(chained, parent, earlier)


_NOWHERE = TemplateAction(0, 0, "")


@lru_cache(maxsize=2048)
def arms_of(text: str) -> Arms:
    """Return the arms of a template. Raise Unknowable where `text` does not parse."""
    return Arms(parse(text))
