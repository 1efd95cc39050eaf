"""Expand make's variables, as far as the text tells. No program is ever run.

What only a real build could tell becomes `UNKNOWN`, which stays within one word.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from chartquilt.debian.everything import listing, make_function
from chartquilt.debian.shell import words

UNKNOWN = "\u27e6\u27e7"

_REFERENCE = re.compile(r"\$\$|\$\(([^()]*)\)|\$\{([^{}]*)\}|\$([@*<^])")
_DOLLAR = "\0"  # It stands for $$ until all else is expanded.
# These limits end a makefile whose variables grow without bounds.
_LONGEST_VALUE = 4096
_LONGEST_LINE = 4 * _LONGEST_VALUE
_DEEPEST_VARIABLE = 50
_DEEPEST_BRACKETS = 8
_VERSION_FIELD = ("-SVersion", "--show-fieldVersion", "--show-field=Version")


def is_known(text: str) -> bool:
    """Return whether expanded `text` depends on nothing that is set only in a real build."""
    return UNKNOWN not in text and "$" not in text and "`" not in text


class Expansion:
    """An expansion works out each variable once."""

    def __init__(
        self, variables: Mapping[str, str], deb_version: str, machine: Mapping[str, str]
    ) -> None:
        self.variables = variables
        self.deb_version = deb_version
        self.machine = machine
        self.values = {"CURDIR": ".", "MAKE": "make"}

    def expand(self, text: str) -> str:
        """Return `text` as make would hand it to the shell."""
        return self._expand(text, depth=0).replace(_DOLLAR, "$")

    def _expand(self, text: str, depth: int) -> str:
        def replacement(match: re.Match[str]) -> str:
            if match[0] == "$$":
                return _DOLLAR
            return self._reference(match[1] or match[2] or match[3] or "", depth)

        # Each round expands the innermost brackets.
        for _ in range(_DEEPEST_BRACKETS):
            if len(text) > _LONGEST_LINE:
                return UNKNOWN
            text = _REFERENCE.sub(replacement, text)
        return text

    def _reference(self, name: str, depth: int) -> str:
        if name.startswith("shell "):
            pipeline = name.removeprefix("shell ").replace(_DOLLAR, "$")
            return listing(pipeline) or self._output_of(pipeline) or UNKNOWN
        if name.startswith(("info ", "warning ")):
            return ""
        if word := make_function(name):
            return word
        if name not in self.values:
            self.values[name] = UNKNOWN  # This ends a variable that refers to itself.
            if name in self.variables and depth < _DEEPEST_VARIABLE:
                value = self._expand(self.variables[name], depth + 1)
                if len(value) < _LONGEST_VALUE:
                    self.values[name] = value
        return self.values[name]

    def _output_of(self, pipeline: str) -> str | None:
        """Return the output of the few pipelines by which rules files take a version apart."""
        for name, value in self.machine.items():
            if re.fullmatch(rf"(\.|source) /etc/\S+ ?(&&|;) ?echo \$+{name}", pipeline):
                return value
        if not is_known(pipeline):
            return None
        text = ""
        for command in pipeline.split("|"):
            output = self._filtered(text, words(command))
            if output is None:
                return None
            text = output
        return text

    def _filtered(self, text: str, command: list[str] | None) -> str | None:
        """Return what `command` prints for the input `text`, or None if that is not known."""
        release = self.machine.get("SW_VERSION")
        match command:
            case ["dpkg-parsechangelog"] if self.deb_version:
                return f"Version: {self.deb_version}"
            case ["dpkg-parsechangelog", *options] if "".join(options) in _VERSION_FIELD:
                return self.deb_version or None
            case ["cat", "/etc/build.info"] | ["grep", "SW_VERSION", "/etc/build.info"] if release:
                return f'SW_VERSION="{release}"'
            case ["egrep" | "grep", "^Version:" | "SW_VERSION"]:
                return text
            case ["echo", word]:
                return word
            case ["sed", "s/-/./"]:
                return text.replace("-", ".", 1)
            case ["cut", *options]:
                return _cut(text, "".join(options))
        return None


def _cut(text: str, options: str) -> str | None:
    """Return what cut prints: ``2.5`` for ``2.5.0`` with the options ``-d.-f1-2``."""
    delimiter = re.search(r"-d(.)", options)
    span = re.search(r"-f([1-9])(?:-([1-9]))?(?![\d,])", options)
    if not delimiter or not span:
        return None
    if delimiter[1] not in text:
        return text
    first, last = int(span[1]), int(span[2] or span[1])
    return delimiter[1].join(text.split(delimiter[1])[first - 1 : last])
