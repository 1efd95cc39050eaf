"""The ways in which a recipe says "every file here but these", each turned into one word.

The word is ``*``, or ``**`` with hidden files, and then ``!GLOB`` for each exception.
"""

from __future__ import annotations

import re

_NAME = r"""['"]?([\w.*-]+)/?['"]?"""
_GREP = r"""\s*\|\s*e?grep((?: -[vEwx]+)+) ['"]?([\w.|\\^$-]+)['"]?"""
_LS = rf"ls((?: -[1aA]+)*)(?: \.)?((?:{_GREP})*)"
_FIND = (
    r"find \. (?:-mindepth 1 -maxdepth 1|-maxdepth 1(?: -mindepth 1)?)"
    rf"(?P<tests>(?: (?:\\?!|-not) -name {_NAME})*)"
)
_PROGRAM = r"(?P<program>mv|cp(?: -[aprRfv]+)*)"
_TARGET = r"(?:-t (?P<into>\S+)(?: \{\})?|\{\} (?P<to>\S+))"


def listing(pipeline: str) -> str | None:
    """The word for what ``ls | grep -v ...`` prints; None for any other pipeline."""
    match = re.fullmatch(_LS, pipeline.strip())
    if match is None:
        return None
    names = []
    for flags, pattern in re.findall(_GREP, match[2]):
        if "v" not in flags:
            return None
        for word in pattern.replace("\\", "").split("|"):
            whole = "w" in flags or "x" in flags
            start, end = (
                "" if whole or is_tied else "*" for is_tied in (word[:1] == "^", word[-1:] == "$")
            )
            names.append(start + word.strip("^$") + end)
    return _word(names, hidden="a" in match[1].lower())


def as_plain_command(line: str) -> str:
    """`line` with each such listing as its word, in a plain ``mv`` or ``cp``."""

    def substituted(match: re.Match[str]) -> str:
        return listing(match[1] or match[2]) or match[0]

    line = re.sub(r"\$\((ls[^()]*)\)|`(ls[^`]*)`", substituted, line)
    line = re.sub(r"(?<= )!\(([\w.*|-]+)\)(?= )", lambda m: _word(m[1].split("|")), line)
    line = line.removeprefix("shopt -s extglob").lstrip("&; ")
    # mv complains that it cannot put the new folder into itself.
    if re.match(r"(mv|cp) (-\w+ )*\*", line):
        line = re.sub(r"( 2> ?/dev/null)?( \|\| (true|:))?$", "", line)
    xargs = rf"(?P<ls>.*?)\s*\| xargs(?: -I ?'?\{{\}}'?| -i)? {_PROGRAM} {_TARGET}"
    if (match := re.fullmatch(xargs, line)) and (word := listing(match["ls"])):
        return f"{match['program']} {word} {match['into'] or match['to']}"
    if match := re.fullmatch(rf"{_FIND} -exec {_PROGRAM} {_TARGET} (\\;|';'|\+)", line):
        word = _word(re.findall(rf"-name {_NAME}", match["tests"]), hidden=True)
        return f"{match['program']} {word} {match['into'] or match['to']}"
    if match := re.fullmatch(
        rf"rsync(?: -[arv]+)+((?: --exclude[ =]{_NAME})*) (\./?|\*) (\S+)", line
    ):
        word = _word(re.findall(rf"--exclude[ =]{_NAME}", match[1]), hidden=match[3] != "*")
        return f"cp {word} {match[4]}"
    return line


def make_function(call: str) -> str | None:
    """The word for make's ``wildcard *``, and for ``filter-out`` of such a word."""
    if call == "wildcard *":
        return "*"
    match = re.fullmatch(r"filter-out ([\w. %-]+),\s*(\*\S*)", call)
    return match and "!".join([match[2], *match[1].replace("%", "*").split()])


def _word(exceptions: list[str], *, hidden: bool = False) -> str:
    return "!".join(["**" if hidden else "*", *exceptions])
