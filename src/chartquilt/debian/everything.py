"""Rewrite the ways in which a recipe says "every file here but these" as one word.

The word is ``*``, or ``**`` with hidden files, and then ``!GLOB`` for each exception. So
``ls | grep -v ci | xargs mv -t web`` becomes ``mv *!*ci* web``. Any other form stays as it is.
"""

from __future__ import annotations

import re
from collections.abc import Callable

_NAME = r"""['"]?(?:\./)?([\w.*-]+)/?['"]?"""
_WITHIN_COMMAND = r"""(?:'[^']*'|"[^"]*"|[^()'";&`])*?"""

# A listing is ls or find, then any grep -v, then stages that only sort or join the names.
_IGNORE = rf" (?:-I ?|--ignore[ =]|--hide[ =]){_NAME}"
_LS = rf"ls(?P<options>(?: -[1aA]+|{_IGNORE})*)(?: \./?| -1?d1? \*)?"
_FIND = (
    r"find (?P<start>\./? (?:-mindepth 1 -maxdepth 1|-maxdepth 1(?: -mindepth 1)?)|\* -maxdepth 0)"
    rf"(?P<tests>(?: (?:-a )?(?:\\?!|-not) -(?:name|path) {_NAME})*)(?: -print0?)?"
)
_GREP_PATTERN = r"""(?:'[\w.|\\^$()-]+'|"[\w.|\\^$()-]+"|[\w.^$][\w.^$-]*)"""
_GREP = rf"\s*\|\s*e?grep((?: -[vEwx]+)+)((?:(?: -e)? {_GREP_PATTERN})+)"
_SPACE = r"""(?:' '|" ")"""
_JOIN = (
    rf"""\s*\|\s*(?:tr(?: -s)? ['"]\\n['"] {_SPACE}"""
    rf"|paste -s(?: -)?d ?{_SPACE}(?: -)?|xargs(?: echo)?|sort)"
)
_LISTING = re.compile(rf"(?:{_LS}|{_FIND})(?P<greps>(?:{_GREP})*)(?:{_JOIN})*")
_SUBSTITUTED_LISTING = re.compile(rf"\$\((?:shell )?((?:ls|find)\b{_WITHIN_COMMAND})\)|`([^`]+)`")
_EXTENDED_GLOB = re.compile(r"(?<= )!\(([\w.*|-]+)\)(?= )")

# These are the parts of the commands that move or copy all that is listed.
_PROGRAM = r"(?P<program>(?:mv|cp)(?: -[aprRfv]+)*)"
_TARGET = r"""(?:-t (?P<into>[^\s;]+)(?: ['"]?\{\}['"]?)?|['"]?\{\}['"]? (?P<to>[^\s;]+))"""
_EXCLUDE = rf" --exclude[ =]{_NAME}"
_ITEM = r""""?\$\{?(?P=item)\}?"?"""
_IS_OTHER = rf"\[\[? {_ITEM} != {_NAME}(?: (?:-a|&&|\]\]? && \[\[?) {_ITEM} != {_NAME})* \]\]?"
_IS_ONE = rf"\[\[? {_ITEM} ==? {_NAME}(?: (?:-o|\|\||\]\]? \|\| \[\[?) {_ITEM} ==? {_NAME})* \]\]?"
_QUIETLY = r"(?: 2> ?/dev/null)?(?: \|\| (?:true|:))?"

_XARGS = (
    rf"(?P<listing>(?:ls|find)\b{_WITHIN_COMMAND})\s*\| xargs(?: -[0ri]| -I ?'?\{{\}}'?)* "
    rf"{_PROGRAM} {_TARGET}"
)
_FIND_EXEC = rf"(?P<listing>find {_WITHIN_COMMAND}) -exec {_PROGRAM} {_TARGET} (?:\\;|';'|\+)"
_RSYNC = rf"rsync(?: -[arvq]+|{_EXCLUDE})+ (?P<start>\./?|\*) (?P<to>[^\s;]+)(?:{_EXCLUDE})*"
_TAR_PIPE = (
    rf"tar(?:{_EXCLUDE})* -?c(?:f -| -f -)?(?:{_EXCLUDE})* (?P<start>\.|\*) ?\| ?"
    r"tar(?=[^;&]* -?xp?f?\b)(?: -?xp?f?| -f| -)* -C (?P<to>[^\s;]+)(?: -?xp?f?| -f| -)*"
)
_LOOP = (
    r"for (?P<item>\w+) in (?P<words>[\w.*!/ -]+?) ?; ?do "
    rf"(?P<test>if {_IS_OTHER} ?; ?then |{_IS_OTHER} && |{_IS_ONE} \|\| |)"
    rf"{_PROGRAM} {_ITEM} (?P<to>[^\s;$]+){_QUIETLY} ?;(?: ?fi ?;)? ?done"
)
# mv complains that it cannot put the new folder into itself, so recipes silence it.
_SILENCED = rf"(?P<plain>{_PROGRAM} (?:\./)?\*\S* [^\s;]+){_QUIETLY}"


def as_plain_command(line: str) -> str:
    """Return `line` with each move or copy of everything as a plain ``mv`` or ``cp``."""
    line = _SUBSTITUTED_LISTING.sub(lambda match: listing(match[1] or match[2]) or match[0], line)
    line = _EXTENDED_GLOB.sub(lambda match: _word(match[1].split("|")), line)
    line = line.removeprefix("shopt -s extglob").lstrip("&; ")
    for form, rewrite in _FORMS.items():
        whole_command = rf"(?:^|(?<=&& )|(?<=; )){form}(?= *(?:$|&&|;))"
        for match in reversed(list(re.finditer(whole_command, line))):
            line = line[: match.start()] + (rewrite(match) or match[0]) + line[match.end() :]
    return line


def listing(pipeline: str) -> str | None:
    """Return the word for what `pipeline` prints, or None if it is no listing of the folder."""
    match = _LISTING.fullmatch(pipeline.strip())
    if match is None:
        return None
    if match["start"]:
        if match["greps"]:
            return None  # The patterns would see the ./ that find prints before each name.
        exceptions = re.findall(rf"-(?:name|path) {_NAME}", match["tests"])
        return _word(exceptions, hidden=match["start"].startswith("."))
    exceptions = re.findall(_IGNORE, match["options"])
    for flags, patterns in re.findall(_GREP, match["greps"]):
        if "v" not in flags:
            return None
        for pattern in re.findall(rf" ({_GREP_PATTERN})", patterns):
            exceptions += _globs(pattern.strip("'\""), whole="w" in flags or "x" in flags)
    if any("(" in glob or ")" in glob for glob in exceptions):
        return None
    return _word(exceptions, hidden=bool(re.search(r" -1?[aA]", match["options"])))


def make_function(call: str) -> str | None:
    """Return the word for make's ``wildcard *``, or for a ``filter-out`` of such a word."""
    if call == "wildcard *":
        return "*"
    match = re.fullmatch(r"filter-out ([\w. %-]+),\s*(\*\S*)", call)
    if match is None:
        return None
    return "!".join([match[2], *match[1].replace("%", "*").split()])


def _word(exceptions: list[str], *, hidden: bool = False) -> str:
    return "!".join(["**" if hidden else "*", *exceptions])


def _globs(pattern: str, *, whole: bool) -> list[str]:
    """Return globs for the names that grep's `pattern` matches: ``a*``, ``*b*`` for ``^a|b``."""
    pattern = pattern.replace("\\", "")
    choices = pattern.split("|")
    if group := re.fullmatch(r"(\^?)\(([^()]*)\)(\$?)", pattern):
        choices = [group[1] + choice + group[3] for choice in group[2].split("|")]
    globs = []
    for choice in choices:
        glob = choice.strip("^$")
        if not whole and not choice.startswith("^"):
            glob = f"*{glob}"
        if not whole and not choice.endswith("$"):
            glob = f"{glob}*"
        globs.append(glob)
    return globs


def _rewrite_listing(match: re.Match[str]) -> str | None:
    word = listing(match["listing"])
    if word is None:
        return None
    return f"{match['program']} {word} {match['into'] or match['to']}"


def _rewrite_copy(match: re.Match[str]) -> str:
    word = _word(re.findall(_EXCLUDE, match[0]), hidden=match["start"] != "*")
    return f"cp {word} {match['to']}"


def _rewrite_loop(match: re.Match[str]) -> str | None:
    items = match["words"].removeprefix("./")
    exceptions = re.findall(rf"= {_NAME}", match["test"])
    if exceptions and not re.fullmatch(r"\*\S*", items):
        return None
    return f"{match['program']} {'!'.join([items, *exceptions])} {match['to']}"


_FORMS: dict[str, Callable[[re.Match[str]], str | None]] = {
    _XARGS: _rewrite_listing,
    _FIND_EXEC: _rewrite_listing,
    _RSYNC: _rewrite_copy,
    _TAR_PIPE: _rewrite_copy,
    _LOOP: _rewrite_loop,
    _SILENCED: lambda match: match["plain"],
}
