"""Each patch by itself: its changes, its coverage, and why it has no effect where it has none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from chartquilt.base import parallel
from chartquilt.base.once import lazy
from chartquilt.coverage.measure import measure
from chartquilt.coverage.model import PatchCoverage
from chartquilt.history import effects
from chartquilt.history.causes import Cause
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.kube.fields import changed_fields
from chartquilt.review.changes import changes_of
from chartquilt.review.mask import Masker
from chartquilt.review.model import LinesRun, PatchReview, Reason
from chartquilt.review.reasons import explain


def coverage_of(
    side: ProjectState, releases: set[str] | None
) -> dict[tuple[str, str], PatchCoverage]:
    """By source and patch: the lines that run in `releases`, or in all."""
    workspace = side.workspace
    if workspace.build is None:
        return {}
    provenance = workspace.build.provenance
    apps = [replace(side.app(p), provenance=provenance) for p in (None, *workspace.profiles)]
    return {(one.source, one.patch): one for one in measure(apps, releases=releases).patches}


@dataclass(frozen=True)
class PatchReviews:
    """`histories` are the releases that differ, and `steps` has the steps of each by its name."""

    new: ProjectState
    histories: Sequence[ReleaseHistory]
    steps: Mapping[str, Sequence[RenderedStep]]
    verdicts: Mapping[Cause, effects.Verdict]
    masker: Masker

    def patches(self) -> list[PatchReview]:
        _ = self._coverage
        # To explain an idle patch takes renders, and no core should be left with one at the end.
        causes = sorted(self.verdicts, key=lambda cause: self.verdicts[cause].effect == "changes")
        done = dict(zip(causes, parallel.in_processes(self._patch, causes, "patches"), strict=True))
        return [done[cause] for cause in self.verdicts]

    def idle_sources(self) -> Iterator[PatchReview]:
        """Each source whose own files change, and change no object."""
        causes = (leg.causes for history in self.histories for leg in history.steps)
        for cause in dict.fromkeys(one[0] for one in causes if not one[1:]):
            if cause.origin == "upstream" and cause.source and self._is_idle(cause):
                histories = effects.reached(cause, self.histories)
                reasons, previews = explain(cause, histories, self.masker)
                names, name = tuple(history.name for history in histories), f"source {cause.source}"
                bare = PatchReview(cause.source, name, "changed", "", "none", "", names, ())
                yield from [replace(bare, reasons=reasons, previews=previews)] if reasons else []

    def _is_idle(self, cause: Cause) -> bool:
        own = [step for steps in self.steps.values() for step in steps if cause in step.causes]
        return not any(any(changed_fields(one.before.objects, one.after.objects)) for one in own)

    @lazy
    def _coverage(self) -> dict[tuple[str, str], PatchCoverage]:
        """That of the new side's finished series, in the releases that the patches reach."""
        reached = {
            t.name: t for c in self.verdicts if c.new for t in effects.reached(c, self.histories)
        }
        names = {history.end.release.name for history in reached.values() if history.end.release}
        return coverage_of(self.new, names) if names else {}

    def _patch(self, cause: Cause) -> PatchReview:
        histories, verdict = effects.reached(cause, self.histories), self.verdicts[cause]
        changes = [
            change
            for history in histories
            for step in self.steps[history.name]
            if cause in step.causes
            for change in changes_of(cause, history, step, self.masker)
        ]
        covered = self._coverage.get((cause.source or "", cause.patch or "")) if cause.new else None
        review = PatchReview(
            source=cause.source or "",
            name=cause.patch or "",
            change=cause.change,
            subject=self.masker.text(cause.subject),
            effect=verdict.effect,
            note=verdict.note,
            releases=tuple(history.name for history in histories),
            changes=tuple(changes),
            coverage=LinesRun(covered.lines, covered.run) if covered else None,
        )
        if verdict.effect == "changes":
            return replace(review, reasons=self._gates(covered) if covered else ())
        reasons, previews = explain(cause, histories, self.masker)
        return replace(review, reasons=reasons, previews=previews)

    def _gates(self, covered: PatchCoverage) -> tuple[Reason, ...]:
        found = (
            Reason(
                "condition", self.masker.text(f"not run: {gate.condition}"), gate.file, gate.line
            )
            for gate in covered.gates
        )
        return tuple(dict.fromkeys(found))
