"""The ways in which a recipe says "every file here but these", each turned into one word.

The word is ``*``, or ``**`` with hidden files, and then ``!GLOB`` for each exception.
"""

from __future__ import annotations

import re
from collections.abc import Callable

_NAME = r"""['"]?(?:\./)?([\w.*-]+)/?['"]?"""
_TEXT = r"""(?:'[^']*'|"[^"]*"|[^()'";&`])*?"""
_PATTERN = r"""(?:'[\w.|\\^$()-]+'|"[\w.|\\^$()-]+"|[\w.^$][\w.^$-]*)"""
_GREP = rf"\s*\|\s*e?grep((?: -[vEwx]+)+)((?:(?: -e)? {_PATTERN})+)"
_IGNORE = rf" (?:-I ?|--ignore[ =]|--hide[ =]){_NAME}"
_LS = rf"ls(?P<options>(?: -[1aA]+|{_IGNORE})*)(?: \.)?"
_FIND = (
    r"find (?P<start>\./? (?:-mindepth 1 -maxdepth 1|-maxdepth 1(?: -mindepth 1)?)|\* -maxdepth 0)"
    rf"(?P<tests>(?: (?:-a )?(?:\\?!|-not) -(?:name|path) {_NAME})*)(?: -print0?)?"
)
_PROGRAM = r"(?P<program>(?:mv|cp)(?: -[aprRfv]+)*)"
_TARGET = r"""(?:-t (?P<into>[^\s;]+)(?: ['"]?\{\}['"]?)?|['"]?\{\}['"]? (?P<to>[^\s;]+))"""
_EXCLUDE = rf" --exclude[ =]{_NAME}"
_ITEM = r""""?\$\{?(?P=item)\}?"?"""
_UNLESS = rf"\[\[? {_ITEM} != {_NAME}(?: (?:-a|&&|\]\]? && \[\[?) {_ITEM} != {_NAME})* \]\]?"
_SKIP = rf"\[\[? {_ITEM} ==? {_NAME}(?: (?:-o|\|\||\]\]? \|\| \[\[?) {_ITEM} ==? {_NAME})* \]\]?"
_QUIETLY = r"(?: 2> ?/dev/null)?(?: \|\| (?:true|:))?"


def listing(pipeline: str) -> str | None:
    """The word for what ``ls`` or ``find`` prints through ``grep -v``; None for anything else."""
    match = re.fullmatch(rf"(?:{_LS}|{_FIND})(?P<greps>(?:{_GREP})*)", pipeline.strip())
    if match is None or (match["start"] and match["greps"]):
        return None
    if match["start"]:
        names = re.findall(rf"-(?:name|path) {_NAME}", match["tests"])
        return _word(names, hidden=match["start"][0] == ".")
    names = re.findall(_IGNORE, match["options"])
    for flags, patterns in re.findall(_GREP, match["greps"]):
        if "v" not in flags:
            return None
        for pattern in re.findall(rf" ({_PATTERN})", patterns):
            names += _globs(pattern.strip("'\""), whole="w" in flags or "x" in flags)
    if re.search(r"[()]", "".join(names)):
        return None
    return _word(names, hidden=bool(re.search(r" -1?[aA]", match["options"])))


def _globs(pattern: str, *, whole: bool) -> list[str]:
    """The names that a pattern of grep matches."""
    pattern = pattern.replace("\\", "")
    words = pattern.split("|")
    if group := re.fullmatch(r"(\^?)\(([^()]*)\)(\$?)", pattern):
        words = [group[1] + word + group[3] for word in group[2].split("|")]
    return [
        "*" * (not whole and word[:1] != "^")
        + word.strip("^$")
        + "*" * (not whole and word[-1:] != "$")
        for word in words
    ]


def _from_listing(match: re.Match[str]) -> str | None:
    word = listing(match["listing"])
    return word and f"{match['program']} {word} {match['into'] or match['to']}"


def _from_copy(match: re.Match[str]) -> str:
    word = _word(re.findall(_EXCLUDE, match[0]), hidden=match["start"] != "*")
    return f"cp {word} {match['to']}"


def _from_loop(match: re.Match[str]) -> str | None:
    words, names = match["words"].removeprefix("./"), re.findall(rf"= {_NAME}", match["test"])
    if names and not re.fullmatch(r"\*[^\s]*", words):
        return None
    return f"{match['program']} {'!'.join([words, *names])} {match['to']}"


_COMMANDS: dict[str, Callable[[re.Match[str]], str | None]] = {
    rf"(?P<listing>(?:ls|find)\b{_TEXT})\s*\| xargs(?: -[0ri]| -I ?'?\{{\}}'?)* {_PROGRAM} "
    rf"{_TARGET}": _from_listing,
    rf"(?P<listing>find {_TEXT}) -exec {_PROGRAM} {_TARGET} (?:\\;|';'|\+)": _from_listing,
    rf"rsync(?: -[arvq]+|{_EXCLUDE})+ (?P<start>\./?|\*) "
    rf"(?P<to>[^\s;]+)(?:{_EXCLUDE})*": _from_copy,
    rf"tar(?:{_EXCLUDE})* -?c(?:f -| -f -)?(?:{_EXCLUDE})* (?P<start>\.|\*) ?\| ?"
    r"tar(?=[^;&]* -?xp?f?\b)(?: -?xp?f?| -f| -)* -C "
    r"(?P<to>[^\s;]+)(?: -?xp?f?| -f| -)*": _from_copy,
    r"for (?P<item>\w+) in (?P<words>[\w.*!/ -]+?) ?; ?do "
    rf"(?P<test>if {_UNLESS} ?; ?then |{_UNLESS} && |{_SKIP} \|\| |)"
    rf"{_PROGRAM} {_ITEM} (?P<to>[^\s;$]+){_QUIETLY} ?;(?: ?fi ?;)? ?done": _from_loop,
    # mv complains that it cannot put the new folder into itself.
    rf"(?P<plain>{_PROGRAM} (?:\./)?\*\S* [^\s;]+){_QUIETLY}": lambda match: match["plain"],
}


def as_plain_command(line: str) -> str:
    """`line` with each such listing as its word, in a plain ``mv`` or ``cp``."""

    def substituted(match: re.Match[str]) -> str:
        return listing(match[1] or match[2]) or match[0]

    line = re.sub(rf"\$\((?:shell )?((?:ls|find)\b{_TEXT})\)|`([^`]+)`", substituted, line)
    line = re.sub(r"(?<= )!\(([\w.*|-]+)\)(?= )", lambda m: _word(m[1].split("|")), line)
    line = line.removeprefix("shopt -s extglob").lstrip("&; ")
    for pattern, rewrite in _COMMANDS.items():
        found = re.finditer(rf"(?:^|(?<=&& )|(?<=; )){pattern}(?= *(?:$|&&|;))", line)
        for match in reversed(list(found)):
            line = line[: match.start()] + (rewrite(match) or match[0]) + line[match.end() :]
    return line


def make_function(call: str) -> str | None:
    """The word for make's ``wildcard *``, and for ``filter-out`` of such a word."""
    if call == "wildcard *":
        return "*"
    match = re.fullmatch(r"filter-out ([\w. %-]+),\s*(\*\S*)", call)
    return match and "!".join([match[2], *match[1].replace("%", "*").split()])


def _word(exceptions: list[str], *, hidden: bool = False) -> str:
    return "!".join(["**" if hidden else "*", *exceptions])
