"""What each patch did to the files below a folder, and the line of the patch that did it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.patches.apply import Patched, Step
from chartquilt.patches.blame import Blame
from chartquilt.patches.model import Line


@dataclass(frozen=True)
class FileChange:
    """One file before and after one patch. A file that does not exist is None."""

    step: Step
    file: str
    """Its path in the source."""

    @property
    def before(self) -> bytes | None:
        return self.step.before[self.file].data if self.file in self.step.before else None

    @property
    def after(self) -> bytes | None:
        return self.step.after[self.file].data if self.file in self.step.after else None

    def lines(self, sign: str) -> list[Line]:
        """Return the lines that the patch adds to the file (``+``) or removes from it (``-``)."""
        changes = (change for change in self.step.changes if self.file in change.paths)
        hunks = (placed.hunk for change in changes for placed in change.placed)
        return [line for hunk in hunks for line in hunk.lines if line.sign == sign]

    def blame(self, sign: str, word: str = "") -> Blame:
        """Return the first line with this sign that has `word`, or else the file's header."""
        has_word = re.compile(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])").search
        numbers = [line.number for line in self.lines(sign) if word and has_word(line.text)]
        numbers += [one.section.line for one in self.step.changes if self.file in one.paths]
        return Blame(self.step.entry.name, self.step.entry.file, numbers[0])


def changes_below(patched: Patched, prefix: str) -> Iterator[FileChange]:
    """Yield each change to a file whose path begins with `prefix`, in the order of the series."""
    for step in patched.steps:
        for path in step.touched:
            if path.startswith(prefix):
                yield FileChange(step, path)
