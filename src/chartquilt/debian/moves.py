"""What cp, mv and install do to the files of a package's build folder."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from chartquilt.debian.makefile import RecipeLine

_FILE_NAME = re.compile(r"(\.[A-Za-z]\w*|[A-Z][a-z]+file|LICENSE|NOTICE|README)$")
# The shell's * skips hidden files.
_GLOBS = {"*": "[!.]*", "**": "*", ".": "*"}


@dataclass(frozen=True)
class FileMove:
    """This is a copy, move, removal or edit. Paths are relative to the package's build folder."""

    step: RecipeLine
    source: str
    """Its last part may be a glob."""
    target: str | None
    """For a glob, the same glob in the new folder; None for a removal."""
    keeps: bool = False
    """Whether `source` stays. For an edit, whether some of its old content does."""
    appends: bool = False
    """Whether `source` is added to the end of `target`."""
    exceptions: tuple[str, ...] = ()
    """For a glob, further globs of names that stay behind."""
    edits: bool = False
    """Whether the file, which is both `source` and `target`, changes as no setting can say."""
    must_exist: bool = False
    """For a removal, whether the Debian build fails if there is nothing to remove."""


def as_plain_copy(command: Sequence[str]) -> list[str]:
    """Return ``install`` as ``cp`` or ``mkdir``, and the folder of ``-t`` as the last word."""
    plain = list(command)
    if plain[0] == "install":
        rest = [word for before, word in pairwise(plain) if before not in ("-m", "-o", "-g")]
        plain = ["mkdir" if "-d" in rest else "cp", *rest]
    if plain[0] in ("cp", "mv") and "-t" in plain[:-1]:
        at = plain.index("-t")
        return [*plain[:at], *plain[at + 2 :], f"{plain[at + 1]}/"]
    return plain


def as_glob(word: str) -> tuple[str, tuple[str, ...]]:
    """Return a word for all of a folder as a glob and its exceptions; any other word as it is.

    ``a/*!ci`` gives ``a/[!.]*`` and ``ci``. The module `everything` makes such words.
    """
    folder, name = posixpath.split(word.rstrip("/"))
    first, *exceptions = name.split("!")
    if first not in _GLOBS:
        return word, ()
    return posixpath.join(folder, _GLOBS[first]), tuple(exceptions)


def names_file(path: str) -> bool:
    """Guess by its name whether `path` is a file. An archive is not at hand before its fetch."""
    return bool(_FILE_NAME.search(path))
