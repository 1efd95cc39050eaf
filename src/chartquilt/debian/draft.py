"""The settings while they are gathered from packages, with notes on what cannot be inferred."""

from __future__ import annotations

import json
import os
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian.faults import Fault
from chartquilt.debian.makefile import RecipeLine
from chartquilt.debian.packages import Package
from chartquilt.debian.versions import counted_folders, revision_setting


@dataclass
class ConfigDraft:
    home: Path
    """The folder of the configuration file."""
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    tokens: dict[str, str | None] = field(default_factory=dict)
    """None where only a real build knows the value."""
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    must_exist: set[tuple[Path, str]] = field(default_factory=set)
    """Each package's folder, with each entry of its `exclude` that has to match."""

    def label(self, path: Path) -> str:
        return os.path.relpath(path, self.home)

    def note(self, text: str) -> None:
        # YAML allows only printable characters, in a comment too.
        text = "".join(sign if sign.isprintable() else "?" for sign in " ".join(text.split()))
        if text not in self.notes:
            self.notes.append(text)

    def note_steps(self, package: Package, steps: list[RecipeLine]) -> None:
        """Record each step as not carried over: an error of every build, and a note of `init`."""
        for step in steps:
            file = self.label(step.file or package.rules_file)
            text = " ".join(step.text.split())
            self.note(f"{file}:{step.line}: a step that is not carried over: {text}")
            message = (
                f"this step may change a chart, and is not carried over: {text}\n"
                "do the same with a patch or a setting, and then add the waiver\n"
                f"- {{rule: debian, step: {json.dumps(text, ensure_ascii=False)}, reason: WHY}}"
            )
            fault = Fault(message, file, step.line, step=text)
            if fault not in self.faults:
                self.faults.append(fault)

    def token(self, token: str, value: str | None) -> None:
        if self.tokens.setdefault(token, value) != value:
            self.tokens[token] = None  # The packages disagree, and a token has one value.

    def counted(self, package: Package, **versions: str | None) -> dict[str, Any]:
        """The settings `versions`, and the package's `revision` if one of them needs it."""
        given = {key: version for key, version in versions.items() if version}
        if not any(PLACEHOLDER in version for version in given.values()):
            return given
        folders = [folder for folder, _ in counted_folders(package)]
        if not folders:
            return {key: one.replace(PLACEHOLDER, package.revision) for key, one in given.items()}
        for folder in (folder for folder in folders if not os.path.exists(folder)):
            self.note(
                f"revision: it counts {self.label(folder)}, which is not here; clone it there"
            )
        if package.own_suffix:
            self.note(
                f"revision: the changelog of {package.folder.name} ends in {package.own_suffix}, "
                "which its rules mistake for the revision; the counted one is used"
            )
        return {**given, "revision": revision_setting(package, self.label)}

    def comment(self) -> str:
        wrapper = textwrap.TextWrapper(
            100, "# - ", "#   ", break_long_words=False, break_on_hyphens=False
        )
        lines = [wrapper.fill(note) + "\n" for note in self.notes]
        return "".join(["# Left to do or to check by hand:\n", *lines]) if lines else ""
