"""A makefile's variables and rules, read as text. Nothing in it is ever run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from chartquilt.debian.expansion import UNKNOWN, Expansion, is_known

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)?(\w+)\s*([:?+!]?)=\s*(.*?)\s*(?:#.*)?")
_EVAL = re.compile(r"[@+-]*\$\(eval\s+(.*)\)")
_IS_UNSET = re.compile(r"ifndef\s+(\w+)|ifeq\s*\(\$\((\w+)\),\s*\)")
_TARGETS = r"(?:\$\([^()]*\)|[^:=#;])+?"
_RULE = re.compile(
    rf"(?P<targets>{_TARGETS})::?(?!=)(?:\s*(?P<pattern>\S*%\S*?)\s*:)?"
    r"(?P<prerequisites>[^;#]*)(?:;(?P<step>.*)|#.*)?"
)
# The files of dpkg and debhelper only set variables.
_NOT_READ = re.compile(r"[-s]?include\s+(?!\s|/usr/share/).*|\.ONESHELL.*")
_MESSAGE = re.compile(r"\$\((info|warning|error)\s")
_SHELL_CHANGES_FILES = re.compile(
    r"\$\(shell\s(.*[;&|])?\s*(cp|mv|rm|ln|touch|patch|sed -i\S*|\./\S+)[\s)]"
    r"|\$\(shell\s[^()]*\s>>?\s*[\w.]"
)


@dataclass(frozen=True)
class RecipeLine:
    """This is one step: a line of a makefile, with its continuation lines."""

    file: Path | None
    line: int
    text: str
    conditional: bool = False
    """Whether it stands within an ``ifeq`` or ``ifdef``."""
    may_fail: bool = False
    """Whether it starts with ``-``, so that make goes on after it fails."""


@dataclass(frozen=True)
class Rule:
    """A rule says how its targets are made. Its variables are not expanded yet."""

    targets: str
    prerequisites: str
    pattern: str = ""
    """The middle of a static pattern rule, such as ``a b: %: lint-%``."""
    steps: list[RecipeLine] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """This is what make does for one goal."""

    prerequisites: tuple[str, ...]
    steps: tuple[RecipeLine, ...]
    variables: Mapping[str, str]
    """The automatic variables, such as ``$@``."""
    is_catch_all: bool
    """Whether the steps are those for any goal, such as the name of any chart."""


@dataclass(frozen=True)
class Makefile:
    """A makefile is its variables and rules, with what is known of the build around it."""

    variables: Mapping[str, str]
    rules: tuple[Rule, ...]
    defaults: frozenset[str] = frozenset()
    """The variables that the environment may set instead."""
    unread: tuple[RecipeLine, ...] = ()
    """Lines outside the rules that may add steps or change files, such as an ``include``."""
    deb_version: str = ""
    """What ``dpkg-parsechangelog`` would say."""
    machine: Mapping[str, str] = field(default_factory=dict)
    """What is known of the build machine's /etc/build.info and /etc/os-release."""

    def given(self, variables: Mapping[str, str]) -> Makefile:
        """Return this makefile as if `variables` stood on make's command line."""
        return replace(self, variables={**self.variables, **variables})

    def called_by(self, caller: Makefile) -> Makefile:
        """Return this makefile with the variables of `caller` as its environment."""
        variables = dict(self.variables)
        expansion = caller._expansion()
        for name in caller.variables:
            if name in self.defaults or name not in variables:
                variables[name] = expansion.expand(f"$({name})")
        return replace(
            self, variables=variables, deb_version=caller.deb_version, machine=caller.machine
        )

    def value(self, name: str) -> str | None:
        """Return a variable's value, or None if it is not set or only a real build could tell."""
        text = self.expand(f"$({name})")
        return text if text and is_known(text) else None

    def expand(self, text: str) -> str:
        """Return `text` with its variables expanded."""
        return self._expansion().expand(text)

    def _expansion(self) -> Expansion:
        return Expansion(self.variables, self.deb_version, self.machine)

    def targets(self) -> list[str]:
        """Return the targets in the file's order, without patterns and such as ``.PHONY``."""
        names = [name for rule in self.rules for name in self.expand(rule.targets).split()]
        return [name for name in names if "%" not in name and not name.startswith(".")]

    def job(self, goal: str) -> Job | None:
        """Return what make does for `goal`, or None if no rule fits.

        A rule that names the goal comes first, and then a pattern such as ``lint-%``. Then comes a
        list that only a real build knows, which is taken to be that of the charts, and last ``%``.
        """
        named, patterns, lists, anything = [], [], [], []
        for rule in self.rules:
            for target in self.expand(rule.targets).split():
                if target == goal:
                    named.append((rule, _stem(rule.pattern, goal)))
                elif not is_known(target):
                    lists.append((rule, _stem(rule.pattern, goal)))
                elif target == "%":
                    anything.append((rule, goal))
                elif stem := _stem(target, goal):
                    patterns.append((rule, stem))
        with_steps = [one for one in (*named, *patterns, *lists, *anything) if one[0].steps]
        used = named + [one for one in with_steps[:1] if one not in named]
        if not used:
            return None
        prerequisites: list[str] = []
        for rule, stem in used:
            names = self.expand(rule.prerequisites).replace("|", " ").split()
            prerequisites += [name.replace("%", stem) for name in names]
        rule, stem = (with_steps or used)[0]
        variables = {"@": goal, "*": stem, "<": "".join(prerequisites[:1])}
        variables["^"] = " ".join(prerequisites)
        is_catch_all = (rule, stem) not in named + patterns
        return Job(tuple(prerequisites), tuple(rule.steps), variables, is_catch_all)


def _stem(pattern: str, goal: str) -> str:
    """Return what ``%`` stands for where `pattern` matches `goal`, and else an empty text."""
    before, percent, after = pattern.partition("%")
    match = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", goal)
    return match[1] if percent and match else ""


def read_makefile(text: str, deb_version: str = "", file: Path | None = None) -> Makefile:
    """Return the makefile that `text` holds. Each of its steps names `file`."""
    parser = _Parser()
    for number, line in _logical_lines(text):
        if line.strip() and not line.strip().startswith("#"):
            command = line.strip().lstrip("@+-")
            may_fail = "-" in line.strip().removesuffix(command)
            step = RecipeLine(file, number, command, bool(parser.conditions), may_fail)
            parser.read(line, step)
    defaults = frozenset(parser.defaults)
    return Makefile(
        parser.variables, tuple(parser.rules), defaults, tuple(parser.unread), deb_version
    )


class _Parser:
    """The parser takes a makefile's lines one by one."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self.defaults: set[str] = set()
        self.rules: list[Rule] = []
        self.unread: list[RecipeLine] = []
        self.conditions: list[str] = []
        """For each open condition, the variable that it finds unset, or else an empty text."""
        self.in_define = False

    def read(self, line: str, step: RecipeLine) -> None:
        bare = line.strip()
        if self.in_define or re.match(r"define\s", line):
            # The variable stays unknown, and so does each step that uses it.
            self.in_define = not bare.startswith("endef")
            return
        if _SHELL_CHANGES_FILES.search(bare):
            self.unread.append(step)
        evaluated = _EVAL.fullmatch(bare)
        if re.match(r"ifn?(eq|def)\b", bare):
            unset = _IS_UNSET.fullmatch(bare)
            self.conditions.append((unset[1] or unset[2]) if unset else "")
        elif re.match(r"endif\b", bare):
            self.conditions[-1:] = []
        elif re.match(r"else\b", line):
            self.conditions[-1:] = [""]
        elif evaluated and (assignment := _ASSIGNMENT.fullmatch(evaluated[1])):
            self.assign(*assignment.groups(), in_recipe=True)
        elif line.startswith("\t") and self.rules:
            self.rules[-1].steps.append(step)
        elif assignment := _ASSIGNMENT.fullmatch(bare):
            self.assign(*assignment.groups(), in_recipe=False)
        elif _NOT_READ.fullmatch(bare):
            self.unread.append(step)
        elif rule := _RULE.fullmatch(bare):
            self.add_rule(rule, step)
        elif bare.startswith("$") and not _MESSAGE.match(bare):
            self.unread.append(step)

    def add_rule(self, match: re.Match[str], step: RecipeLine) -> None:
        if assignment := _ASSIGNMENT.fullmatch(match["prerequisites"].strip()):
            # The variable has this value for some targets only.
            self.variables[assignment[1]] = UNKNOWN
            return
        rule = Rule(match["targets"], match["prerequisites"], match["pattern"] or "")
        if match["step"]:
            rule.steps.append(replace(step, text=match["step"].strip().lstrip("@+-")))
        self.rules.append(rule)

    def assign(self, name: str, sign: str, value: str, *, in_recipe: bool) -> None:
        is_only_if_unset = self.conditions == [name]
        if sign == "?" or is_only_if_unset:
            if name in self.variables:
                return
            self.defaults.add(name)
        else:
            self.defaults.discard(name)
        if sign == "+" and name in self.variables:
            value = f"{self.variables[name]} {value}"
        elif sign == "!":
            value = f"$(shell {value})"
        # Set anew between two steps, it has one value before that line and another after it.
        follows_step = in_recipe and any(rule.steps for rule in self.rules)
        varies = follows_step and self.variables.get(name, value) != value
        if varies or (self.conditions and not is_only_if_unset):
            value = UNKNOWN
        self.variables[name] = value


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line, joined with those that continue it, and the number of its first."""
    start, joined = 0, ""
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        if start:
            joined = f"{joined} {line.strip()}"
        else:
            start, joined = number, line.rstrip()
        if joined.endswith("\\"):
            joined = joined[:-1].rstrip()
        else:
            yield start, joined
            start = 0
