"""What measuring and exploring give."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from chartquilt.coverage.scenario import Scenario
from chartquilt.yaml.data import KeyPath

ArmId = tuple[str, int]
"""A template's path in a chart, and the number of one of its arms."""


@dataclass(frozen=True)
class AddedLine:
    """A template line that a patch adds, and that the rest of the series keeps."""

    file: str
    """Its path in the patched source."""
    line: int
    patch_line: int
    ran: bool
    """Under the plain values or a profile."""
    explored: bool = False
    """Only under values that exploring found."""


@dataclass(frozen=True)
class Gate:
    """A condition that keeps added lines from running under the project's own values."""

    condition: str
    file: str
    line: int
    lines: tuple[AddedLine, ...]
    """One of these `ran` only if the condition hides just a part of it."""
    release: str | None = None
    paths: tuple[KeyPath, ...] = ()
    """The values that the condition reads."""
    scenario: Scenario | None = None
    """After exploring: what makes the lines run in `release`."""
    reason: str | None = None
    """After exploring: why there is no `scenario`."""


@dataclass(frozen=True)
class PatchCoverage:
    """The template lines that one patch adds."""

    source: str
    patch: str
    file: str
    """The patch file, relative to chartquilt.yaml."""
    added: tuple[AddedLine, ...] = ()
    gates: tuple[Gate, ...] = ()

    @property
    def lines(self) -> int:
        """How many template lines it adds."""
        return len(self.added)

    @property
    def run(self) -> int:
        """How many of its lines run, with or without exploring."""
        return sum(line.ran or line.explored for line in self.added)


@dataclass(frozen=True)
class Reach:
    """A scenario, and the patched arms that it was made to reach."""

    scenario: Scenario
    arms: tuple[ArmId, ...]
    is_incomplete: bool = False
    """Whether a line reads a key that an invented map lacks."""


@dataclass(frozen=True)
class Batch:
    """Scenarios that were merged into one, which Helm rendered."""

    scenario: Scenario
    members: tuple[Reach, ...]
    opened: tuple[ArmId, ...]
    """The arms of patched templates that run only under it."""


@dataclass(frozen=True)
class Breakage:
    """A scenario under which a patched line makes Helm fail."""

    scenario: Scenario
    error: str
    severity: Literal["error", "warning"] = "error"
    reader: tuple[str, int] | None = None
    """Where the values schema forbids a value: the template and the added line that read it."""


@dataclass(frozen=True)
class Exploration:
    """What exploring one release gave."""

    reached: dict[ArmId, Scenario] = field(default_factory=dict)
    reasons: dict[ArmId, str] = field(default_factory=dict)
    batches: list[Batch] = field(default_factory=list)
    breakages: list[Breakage] = field(default_factory=list)


@dataclass(frozen=True)
class Coverage:
    """Every patch of every series, in order."""

    patches: tuple[PatchCoverage, ...]
    notes: tuple[str, ...] = ()
    """What could not be measured in full."""

    @property
    def lines(self) -> int:
        """How many template lines the patches add."""
        return sum(patch.lines for patch in self.patches)

    @property
    def run(self) -> int:
        """How many of those lines run, with or without exploring."""
        return sum(patch.run for patch in self.patches)

    @property
    def percent(self) -> float:
        """100 where patches add no template line."""
        return 100 * self.run / self.lines if self.lines else 100.0
