""".helmignore, by Helm's rules, which are not git's: ``!x`` leaves out all that is not x."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode_leniently

_CHARACTER = r"(?:\\.|[^\\\]-])"
_SPAN = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?")
_PIECE = re.compile(rf"\[(\^?+)((?:{_CHARACTER}(?:-{_CHARACTER})?)++)\]|\\.|[^\\\[]")


@dataclass(frozen=True)
class IgnoreRule:
    """This is one line of a .helmignore file."""

    line: int
    text: str
    pattern: re.Pattern[str]
    whole_path: bool
    folders_only: bool
    negated: bool


def excluded_by(rules: tuple[IgnoreRule, ...], path: str, *, is_folder: bool) -> IgnoreRule | None:
    """Return the first rule that leaves out `path`; the folders above it are not looked at."""
    name = path.rpartition("/")[2]
    for rule in rules:
        matches = (is_folder or not rule.folders_only) and bool(
            rule.pattern.fullmatch(path if rule.whole_path else name)
        )
        if matches != rule.negated:
            return rule
    return None


@lru_cache(maxsize=256)
def read_rules(data: bytes, file: str) -> tuple[IgnoreRule, ...]:
    """Return the file's rules, then Helm's own, which has line 0."""
    text = decode_leniently(data)
    lines = [*enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1), (0, "templates/.?*")]
    return tuple(_rule(line, number, file) for number, line in lines if line[:1] not in ("", "#"))


def _rule(text: str, line: int, file: str) -> IgnoreRule:
    if "**" in text:
        raise ChartquiltError(
            f"Helm does not support ** in {text!r}",
            file=file,
            line=line,
            next="write the name without a slash: it then matches in every folder",
        )
    glob = text.removeprefix("!").removesuffix("/")
    pattern = _translate(glob.removeprefix("/"))
    if pattern is None:
        raise ChartquiltError(f"{text!r} is not a valid pattern", file=file, line=line)
    return IgnoreRule(
        line, text, re.compile(pattern, re.S), "/" in glob, text[-1] == "/", text[0] == "!"
    )


def _translate(glob: str) -> str | None:
    """Go's ``filepath.Match`` as a regular expression; None where Go refuses `glob`."""
    chunks, position = [""], 0
    while position < len(glob):
        piece = _PIECE.match(glob, position)
        if not piece:
            return None
        position = piece.end()
        if piece[0] == "*":
            chunks.append("")
        elif piece[2]:
            chunks[-1] += _one_of(piece[2], negated=bool(piece[1]))
        else:
            chunks[-1] += "[^/]" if piece[0] == "?" else re.escape(piece[0][-1])
    first, *rest = chunks
    # Go takes the first place where a chunk fits and never goes back, which bounds the time.
    middle = "".join(f"(?>[^/]*?{chunk})" for chunk in rest[:-1])
    return first + middle + (f"[^/]*{rest[-1]}" if rest else "")


def _one_of(body: str, *, negated: bool) -> str:
    spans = [(low[-1], (high or low)[-1]) for low, high in _SPAN.findall(body)]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in spans if low <= high)
    any_of = f"[{members}]" if members else "(?!)"
    return f"(?!{any_of})." if negated else any_of
