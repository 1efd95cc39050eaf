"""What is wrong with a Debian package, or between it and the configuration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Fault:
    """A fault becomes a finding of the rule `debian`."""

    message: str
    file: str
    """The file to look at, relative to the configuration."""
    line: int | None = None
    source: str | None = None
    severity: Literal["error", "warning"] = "error"
    step: str | None = None
    """For a step that is not carried over, the text by which a waiver names it."""
