"""A makefile's variables and recipes, read as text. Nothing in it is ever run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from chartquilt.debian.everything import listing, make_function

_ASSIGNMENT = re.compile(r"(?:export\s+)?(\w+)\s*([:?+]?)=\s*(.*?)\s*(?:#.*)?")
_EVAL = re.compile(r"[@+-]*\$\(eval\s+(.*)\)")
_IS_UNSET = re.compile(r"ifndef\s+(\w+)|ifeq\s*\(\$\((\w+)\),\s*\)")
_TARGET = re.compile(r"([^\s:=#][^:=]*):(?!=).*")
_REFERENCE = re.compile(r"\$\$|\$\(([^()]*)\)|\$\{([^{}]*)\}")
# A value that the text does not give is spelled with these, so that it stays one word.
_OPEN, _CLOSE = "\u27e6", "\u27e7"
_LONGEST = 4096


@dataclass(frozen=True)
class RecipeLine:
    """One line of a recipe, with its continuation lines."""

    target: str
    line: int
    text: str
    conditional: bool


@dataclass(frozen=True)
class Makefile:
    variables: Mapping[str, str]
    steps: tuple[RecipeLine, ...]
    deb_version: str = ""
    """What ``dpkg-parsechangelog`` would say."""
    machine: Mapping[str, str] = field(default_factory=dict)
    """What is known of the build machine's /etc/build.info and /etc/os-release."""

    def given(self, variables: Mapping[str, str]) -> Makefile:
        """As if `variables` stood on make's command line."""
        return replace(self, variables={**self.variables, **variables})

    def value(self, name: str) -> str | None:
        """None where the variable is not set, or only a real build could tell."""
        text = self.expand(f"$({name})")
        return text if text and is_known(text) else None

    def expand(self, text: str) -> str:
        return _Expansion(self).of(text)


def is_known(text: str) -> bool:
    """Whether expanded `text` depends on nothing that is set only in a real build."""
    return not re.search(f"[{_OPEN}$`]", text)


def read_makefile(text: str, deb_version: str = "") -> Makefile:
    variables: dict[str, str] = {}
    steps: list[RecipeLine] = []
    target = ""
    conditions: list[str] = []  # For each open one, the variable that it finds unset, if any.
    for number, line in _logical_lines(text):
        bare = line.strip()
        if not bare or bare.startswith("#"):
            continue
        evaluated = (call := _EVAL.fullmatch(bare)) and _ASSIGNMENT.fullmatch(call[1])
        match = evaluated or _ASSIGNMENT.fullmatch(bare)
        if re.match(r"ifn?(eq|def)\b", bare):
            unset = _IS_UNSET.fullmatch(bare)
            conditions.append((unset[1] or unset[2]) if unset else "")
        elif re.match(r"endif\b", bare) or re.match(r"else\b", line):
            conditions[-1:] = [""] * bare.startswith("else")
        elif line.startswith("\t") and target and not evaluated:
            steps.append(RecipeLine(target, number, bare.lstrip("@+-"), bool(conditions)))
        elif match:
            name, sign, value = match.groups()
            is_default = conditions == [name]
            sign = "?" if is_default else sign
            if sign == "+" and name in variables:
                value = f"{variables[name]} {value}"
            if sign != "?" or name not in variables:
                # Set anew within a recipe, it has one value before that line and another after.
                varies = evaluated and steps and variables.get(name, value) != value
                is_open = varies or (conditions and not is_default)
                variables[name] = _OPEN + _CLOSE if is_open else value
        elif match := _TARGET.fullmatch(bare):
            target = match[1].strip()
    return Makefile(variables, tuple(steps), deb_version)


def words(command: str) -> list[str] | None:
    """The shell's words and operators; None where the quotes do not close."""
    lexer = shlex.shlex(re.sub(r"\s#[^'\"]*$", "", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    start, pending = 0, ""
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        pending, start = (f"{pending} {line.strip()}", start) if start else (line.rstrip(), number)
        if pending.endswith("\\"):
            pending = pending[:-1].rstrip()
        else:
            yield start, pending
            start = 0


class _Expansion:
    def __init__(self, makefile: Makefile) -> None:
        self.makefile = makefile
        self.values = {"CURDIR": ".", "MAKE": "make"}

    def of(self, text: str, depth: int = 0) -> str:
        def inner(match: re.Match[str]) -> str:
            return "\0" if match[0] == "$$" else self.reference(match[1] or match[2] or "", depth)

        for _ in range(8):  # From the innermost brackets outwards.
            text = _REFERENCE.sub(inner, text[: _LONGEST * 4])
        return text.replace("\0", "$") if depth == 0 else text

    def reference(self, name: str, depth: int) -> str:
        unknown = _OPEN + _CLOSE
        if name.startswith("shell "):
            pipeline = name.removeprefix("shell ").replace("\0", "$")
            return listing(pipeline) or _piped(pipeline, self.makefile) or unknown
        if word := make_function(name):
            return word
        if name not in self.values:
            self.values[name] = unknown  # Ends a variable that refers to itself.
            if name in self.makefile.variables and depth < 50:
                value = self.of(self.makefile.variables[name], depth + 1)
                self.values[name] = value if len(value) < _LONGEST else unknown
        return self.values[name]


def _piped(pipeline: str, makefile: Makefile) -> str | None:
    """The output of the few pipelines by which rules files take a version apart."""
    for name, value in makefile.machine.items():
        if re.fullmatch(rf"(\.|source) /etc/\S+ ?(&&|;) ?echo \$+{name}", pipeline):
            return value
    text, deb_version = "", makefile.deb_version
    release = makefile.machine.get("SW_VERSION")
    for command in pipeline.split("|") if is_known(pipeline) else ["unknown"]:
        match words(command):
            case ["dpkg-parsechangelog"] if deb_version:
                text = f"Version: {deb_version}"
            case ["dpkg-parsechangelog", *options] if deb_version and (
                "".join(options) in ("-SVersion", "--show-fieldVersion", "--show-field=Version")
            ):
                text = deb_version
            case ["cat", "/etc/build.info"] | ["grep", "SW_VERSION", "/etc/build.info"] if release:
                text = f'SW_VERSION="{release}"'
            case ["egrep" | "grep", "^Version:" | "SW_VERSION"]:
                pass
            case ["echo", word]:
                text = word
            case ["sed", "s/-/./"]:
                text = text.replace("-", ".", 1)
            case ["cut", *options] if (fields := _cut(text, options)) is not None:
                text = fields
            case _:
                return None
    return text


def _cut(text: str, options: list[str]) -> str | None:
    joined = "".join(options)
    sign, span = re.search(r"-d(.)", joined), re.search(r"-f([1-9])(?:-([1-9]))?(?![\d,])", joined)
    if not sign or not span:
        return None
    fields = text.split(sign[1])
    return sign[1].join(fields[int(span[1]) - 1 : int(span[2] or span[1])]) if fields[1:] else text
