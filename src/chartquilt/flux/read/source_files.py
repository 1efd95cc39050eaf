"""The files of a git repository that reach the artifact from which Flux builds.

This follows ``Archive`` and ``SourceIgnoreFilter`` in fluxcd/pkg's artifact/storage/archive.go.
An artifact has no symbolic link and no file that an ignore rule names. The rules are those of each
``.sourceignore`` and then of the source's ``spec.ignore``, and the last that matches decides. Only
where there is no rule at all, Flux leaves out pictures, archives and the settings of CI.

Under ``spec.sparseCheckout``, only the paths that start like one of its entries are there
(source-controller, ``gitCheckout`` in internal/controller/gitrepository_controller.go).
"""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from pathspec import PathSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from chartquilt.base.text import decode_leniently
from chartquilt.flux.read.files import Files
from chartquilt.yaml.data import dig_list, dig_text

_ALWAYS = ".git/ .gitignore .gitmodules .gitattributes"
_SETTINGS = """.github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml
cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"""
_MEDIA = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip"

IgnoreFiles = dict[str, str]
"""The text of each ``.sourceignore``, by its folder."""


def ignore_files(files: Files) -> IgnoreFiles:
    """Return every ``.sourceignore`` of a repository, a folder's before those below it."""
    paths = [path for path in files.below(".") if posixpath.basename(path) == ".sourceignore"]
    return {
        posixpath.dirname(path): decode_leniently(files.read(path) or b"")
        for path in sorted(paths, key=lambda path: path.count("/"))
    }


class SourceFiles(Files):
    """What Flux gets of `files`, which lie in the folder `prefix` of their git repository."""

    def __init__(self, files: Files, prefix: str, ignored: IgnoreFiles, spec: object) -> None:
        """`spec` is that of the GitRepository, or None."""
        self._files, self._prefix = files, prefix
        entries = dig_list(spec, "sparseCheckout")
        self._checked_out = tuple(str(entry).removeprefix("./") for entry in entries) or ("",)
        own = [
            (posixpath.join(prefix, folder), text, posixpath.join(folder, ".sourceignore"))
            for folder, text in ignored.items()
            if posixpath.join(prefix, folder, ".sourceignore").startswith(self._checked_out)
        ]
        own.append(("", dig_text(spec, "ignore"), "its source's spec.ignore"))
        built_in = _ALWAYS
        if not any(re.search(r"(?m)^[^#\s]", text) for _, text, _ in own):
            # Above the project there may be a rule, with which Flux would keep pictures.
            built_in += f" {_SETTINGS}" if prefix else f" {_SETTINGS} {_MEDIA}"
        self._rules = [("", "\n".join(built_in.split()), "the default ignore list"), *own]

    def read(self, path: str) -> bytes | None:
        return None if self._left_out(path) else self._files.read(path)

    def below(self, folder: str) -> list[str]:
        if self._link_in(folder):
            return []
        return [path for path in self._files.below(folder) if not self._left_out(path)]

    def holds(self, path: str, pattern: re.Pattern[bytes]) -> bool:
        return not self._left_out(path) and self._files.holds(path, pattern)

    def why_absent(self, path: str) -> str:
        if self._link_in(path):
            return self._left_out(path)
        files = [one for one in (path, *self._files.below(path)) if self._left_out(one)]
        present = next((one for one in files if self._files.read(one) is not None), None)
        return self._left_out(present) if present else ""

    def _link_in(self, path: str) -> str | None:
        places = [*map(str, reversed(PurePosixPath(path).parents)), path]
        return next((one for one in places if one != "." and self._files.is_link(one)), None)

    def _left_out(self, path: str) -> str:
        """Return a clause on why the artifact lacks the file `path`; empty if it does not."""
        if link := self._link_in(path):
            return f"Flux does not get, as {link} is a symbolic link"
        whole, by = posixpath.join(self._prefix, path), ""
        if not whole.startswith(self._checked_out):
            return "its source's spec.sparseCheckout keeps from Flux"
        for folder, text, name in self._rules:
            start = posixpath.join(folder, "")
            if text and whole.startswith(start):
                verdict = _patterns(text).check_file(whole.removeprefix(start)).include
                if verdict is not None:
                    by = name if verdict else ""
        return f"{by} keeps from Flux" if by else ""


@lru_cache(maxsize=256)
def _patterns(text: str) -> PathSpec[GitIgnoreSpecPattern]:
    """Like Flux, leave out a line that is no pattern."""
    patterns = []
    for line in text.splitlines():
        with suppress(ValueError):
            patterns.append(GitIgnoreSpecPattern(line))
    return PathSpec(patterns)
