"""Split a line of the shell into commands, and tell which of them change no file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

_COMMENT = re.compile(r"\s#[^'\"]*$")
_DISCARDED_OUTPUT = re.compile(r" [12&]?>>? ?/dev/null| [12]?>&[12]| \|\| exit( \d+)?")
_END_OF_EXEC = re.compile(r"(?<= )(\\;|';')")
_SEPARATOR = re.compile(r"[;&|()]+")
_REDIRECTIONS = (">", ">>", ">&", "&>", ">|")
_ASSIGNMENT = re.compile(r"\w+=.*")

# These stand before a command, or alone.
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"}
# After one of these, a command may run once, often or never.
_BRANCHES = {*_KEYWORDS, "for", "case", "[", "[[", "test", "grep", "||", "("}

# A chart's archive keeps neither modes nor empty folders, so chmod and mkdir are among these.
_CHANGES_NO_FILE = re.compile(
    r"echo|printf|cat|ls|tree|pwd|date|which|basename|dirname|head|tail|wc|cut|tr|uniq"
    r"|e?grep|diff|cmp|md5sum|sha\d+sum|\[\[?|test|for|true|false|:|set|export|exit|continue|break"
    r"|sleep|wait|kill|pkill|killall|chmod|mkdir|rmdir|chartmuseum|dh|dh_\w+"
)
# chartquilt lints charts and supplies their dependencies by itself.
_HELM_CHANGES_NO_CHART = re.compile(r"repo|serve|init|lint|dep\w*|template|version|show|env|search")


@dataclass(frozen=True)
class Command:
    """A command is a program with its arguments, and the file that takes its output."""

    words: tuple[str, ...]
    output: str | None = None
    appends: bool = False


@dataclass(frozen=True)
class ShellLine:
    """These are the commands of one line."""

    commands: tuple[Command, ...]
    branches: bool
    """Whether a test or a loop decides which of them run."""


def words(line: str) -> list[str] | None:
    """Return the shell's words and operators, or None if a quote is not closed."""
    lexer = shlex.shlex(_COMMENT.sub("", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError:
        return None


def read_line(line: str) -> ShellLine | None:
    """Return the commands of `line`, or None if a quote is not closed."""
    # Once its quotes are gone, the semicolon that ends find's -exec would end the command.
    found = words(_END_OF_EXEC.sub("+", _DISCARDED_OUTPUT.sub("", line)))
    if found is None:
        return None
    groups: list[list[str]] = [[]]
    branches = False
    for word in found:
        is_separator = _SEPARATOR.fullmatch(word)
        if word in _BRANCHES and (is_separator or not groups[-1]):
            branches = True
        if is_separator:
            groups.append([])
        elif groups[-1] or word not in _KEYWORDS:
            groups[-1].append(word)
    return ShellLine(tuple(_command(group) for group in groups if group), branches)


def _command(group: list[str]) -> Command:
    if len(group) > 1 and group[-2] in _REDIRECTIONS:
        return Command(tuple(group[:-2]), group[-1], appends=group[-2] == ">>")
    return Command(tuple(group))


def changes_no_file(command: Sequence[str]) -> bool:
    """Return whether `command` is known to leave the files of every chart as they are."""
    if any(word in _REDIRECTIONS or "$(" in word or "`" in word for word in command):
        return False
    match command:
        case [] | ["env"]:
            return True
        case ["helm", action, *options]:
            writes = any(option.startswith("--output-dir") for option in options)
            return bool(_HELM_CHANGES_NO_CHART.fullmatch(action)) and not writes
        case ["sed", *options]:
            return not any(re.match(r"-[A-Za-z]*i|--in-place", option) for option in options)
        case ["sort" | "awk", *options]:
            return not any(option.startswith(("-o", "--output", "-i")) for option in options)
        case ["xargs", *rest]:
            return changes_no_file([word for word in rest if not word.startswith("-")])
        case ["find", *rest]:
            return _find_changes_no_file(rest)
        case [first, *rest] if _ASSIGNMENT.fullmatch(first):
            return changes_no_file(rest)
    return bool(_CHANGES_NO_FILE.fullmatch(command[0]))


def _find_changes_no_file(arguments: list[str]) -> bool:
    for index, word in enumerate(arguments):
        if word == "-delete" or word.startswith("-fprint"):
            return False
        if word in ("-exec", "-execdir") and not changes_no_file(arguments[index + 1 :]):
            return False
    return True


def expand_braces(word: str) -> list[str]:
    """Return the words that the shell makes of `word`: ``a/b`` and ``a/c`` of ``a/{b,c}``."""
    match = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    if match is None:
        return [word]
    before, choices, after = match.groups()
    return [before + choice + after for choice in choices.split(",")]
