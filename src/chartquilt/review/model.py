"""A review: what every output format is a view of. All text in it is already masked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from chartquilt.checks.findings import Finding
from chartquilt.history.causes import ChangeKind, Origin
from chartquilt.history.effects import Effect
from chartquilt.install.plan import Link, PlannedRelease

ReasonKind = Literal["condition", "override", "same", "unused"]

BOTH_SIDES = "neither side has its chart"
NOT_COMPARED = "a revision's files cannot be had"


@dataclass(frozen=True)
class DiffLine:
    """A line of a diff. `old` and `new` are its numbers on the sides that have it."""

    sign: Literal[" ", "-", "+"]
    text: str
    old: int | None
    new: int | None


@dataclass(frozen=True)
class DiffHunk:
    """Changed lines with their context, and their patches where the field has several."""

    lines: tuple[DiffLine, ...]
    patches: tuple[str, ...] = ()

    @property
    def start(self) -> int:
        return next((line.new for line in self.lines if line.new), self.lines[0].old) or 1


@dataclass(frozen=True)
class PatchLine:
    """A line of a patch's file, with its text."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Field:
    """A field that differs, and its causes."""

    path: str
    old: Any
    new: Any
    origin: Origin
    patches: tuple[str, ...]
    hunks: tuple[DiffHunk, ...]
    is_text: bool
    """Whether it holds several lines of text, so that line numbers mean something."""
    uncertain: bool = False
    """Whether `patches` are only those that may have changed it."""
    written: PatchLine | None = None
    """The line of one of `patches` that gives the new value, where that was asked for."""


@dataclass(frozen=True)
class Change:
    """An object that differs. `release` is None for the metadata and for shared manifests."""

    release: str | None
    namespace: str | None
    object: str
    change: ChangeKind
    origin: Origin
    source: str | None
    patches: tuple[str, ...]
    fields: tuple[Field, ...]
    whole: tuple[DiffHunk, ...] = ()
    """An added or removed object, as YAML."""

    @property
    def uncertain(self) -> bool:
        return any(field.uncertain for field in self.fields)


@dataclass(frozen=True)
class Restart:
    """A workload whose pods the upgrade replaces."""

    release: str
    namespace: str | None
    object: str
    reason: str


@dataclass(frozen=True)
class Unrendered:
    """A side on which a release does not render."""

    release: str
    side: Literal["old", "new"]
    reason: str
    patches: tuple[str, ...]
    """With these, the release first renders (old), or renders no more (new)."""
    compared: bool
    """Whether its objects are compared all the same, from the first state that renders."""
    note: str = ""
    """What was compared in place of that, or else `BOTH_SIDES` or `NOT_COMPARED`."""
    unchecked: bool = False
    """Whether its chart is only not at hand, which is no fault."""


@dataclass(frozen=True)
class Folded:
    """Fields that only follow from other changes."""

    release: str
    version_labels: int
    checksums: int


@dataclass(frozen=True)
class Bump:
    """A chart's version, or an image's reference. None where a side lacks it."""

    name: str
    old: str | None
    new: str | None
    releases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reason:
    """Why a patch, or a part of it, changes no object."""

    kind: ReasonKind
    message: str
    file: str | None = None
    """Where the condition or the override stands, with `line`."""
    line: int | None = None
    releases: tuple[str, ...] = ()
    more: tuple[str, ...] = ()
    """The values that the end of `message` only counts."""


@dataclass(frozen=True)
class Preview:
    """What a patch does to one release once its condition holds."""

    release: str
    settings: str
    """What makes the condition hold, in words."""
    values: dict[str, Any]
    changes: tuple[Change, ...]
    error: str | None = None
    """Why the release then does not render with the patch, though it does without."""
    repairs: bool = False
    """Whether the release then renders only with the patch."""


@dataclass(frozen=True)
class LinesRun:
    """How many template lines a patch adds, and how many of them a render runs."""

    lines: int
    run: int


@dataclass(frozen=True)
class PatchReview:
    """A patch that is added, removed or edited, and what it does."""

    source: str
    name: str
    change: ChangeKind
    subject: str
    effect: Effect
    note: str
    releases: tuple[str, ...]
    """Those whose charts it reaches."""
    changes: tuple[Change, ...]
    """What it does at its place in the series."""
    coverage: LinesRun | None = None
    reasons: tuple[Reason, ...] = ()
    """Why it has no effect; for one that has, the conditions that keep some lines from running."""
    previews: tuple[Preview, ...] = ()


@dataclass(frozen=True)
class FileChange:
    """A file of a chart that differs."""

    file: str
    change: ChangeKind
    patches: tuple[str, ...]
    hunks: tuple[DiffHunk, ...]


@dataclass(frozen=True)
class OrderNode:
    """A release in the install order. `needs` and `needed` are the new and old ``dependsOn``."""

    name: str
    needs: tuple[str, ...]
    needed: tuple[str, ...]
    change: ChangeKind | None
    disabled: bool


@dataclass(frozen=True)
class Review:
    """All that differs between two sides."""

    application: str
    old: str
    new: str
    profile: str | None
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]
    restarts: tuple[Restart, ...]
    unrendered: tuple[Unrendered, ...]
    folded: tuple[Folded, ...]
    charts: tuple[Bump, ...]
    images: tuple[Bump, ...]
    patches: tuple[PatchReview, ...]
    files: tuple[FileChange, ...]
    order: tuple[OrderNode, ...]
    stages: tuple[PlannedRelease, ...]
    """The order within each release that differs, on the new side."""
    waits: tuple[Link, ...] = ()
    """What the objects of `stages` wait for."""
    unchecked: tuple[str, ...] = ()
    """What Flux would apply too, but the project does not hold."""
    idle_sources: tuple[PatchReview, ...] = ()
    """Each source whose own files change, and change no object, described as a patch is."""

    @property
    def differs(self) -> bool:
        """Whether the sides differ. A release that cannot be compared may, and so counts."""
        parts = self.changes, self.findings, self.unrendered, self.folded, self.charts, self.files
        return any((*parts, self.restarts))

    @property
    def disabled(self) -> frozenset[str]:
        """The releases that are compared, but not installed unless somebody enables them."""
        return frozenset(node.name for node in self.order if node.disabled)

    def having(self, effect: Effect) -> list[PatchReview]:
        """The patches with this effect."""
        return [patch for patch in self.patches if patch.effect == effect]
