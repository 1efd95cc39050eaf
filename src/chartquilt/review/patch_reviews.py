"""Each patch by itself: its changes, its coverage, and why it has no effect where it has none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from chartquilt.base import parallel
from chartquilt.coverage.measure import measure
from chartquilt.coverage.model import PatchCoverage
from chartquilt.history import effects
from chartquilt.history.causes import Cause
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.kube.fields import changed_fields
from chartquilt.masking.masker import Masker
from chartquilt.review.changes import changes_of
from chartquilt.review.model import LinesRun, PatchReview, Reason
from chartquilt.review.reasons import explain

Coverage = dict[tuple[str, str], PatchCoverage]
"""The lines that run, by source and patch."""


@dataclass(frozen=True)
class PatchReviews:
    """Reviews each patch by itself.

    `histories` are those of the releases that differ, and `steps` has the steps of each by its
    name.
    """

    new: ProjectState
    histories: Sequence[ReleaseHistory]
    steps: Mapping[str, Sequence[RenderedStep]]
    verdicts: Mapping[Cause, effects.Verdict]
    masker: Masker

    def patches(self) -> list[PatchReview]:
        """Return the review of each patch, in the order of the series."""
        review = partial(self._patch, self._coverage())
        # To explain an idle patch takes renders, and no core should be left with one at the end.
        causes = sorted(self.verdicts, key=lambda cause: self.verdicts[cause].effect == "changes")
        done = dict(zip(causes, parallel.in_processes(review, causes, "patches"), strict=True))
        return [done[cause] for cause in self.verdicts]

    def idle_sources(self) -> Iterator[PatchReview]:
        """Yield a review for each source whose own files change, and change no object."""
        steps = (step for history in self.histories for step in history.steps)
        for cause in dict.fromkeys(step.causes[0] for step in steps if len(step.causes) == 1):
            if cause.origin != "upstream" or not cause.source or not self._is_idle(cause):
                continue
            histories = effects.reached(cause, self.histories)
            reasons, previews = explain(cause, histories, self.masker)
            if reasons:
                yield PatchReview(
                    source=cause.source,
                    name=f"source {cause.source}",
                    change="changed",
                    subject="",
                    effect="none",
                    note="",
                    releases=tuple(history.name for history in histories),
                    changes=(),
                    reasons=reasons,
                    previews=previews,
                )

    def _is_idle(self, cause: Cause) -> bool:
        own = [step for steps in self.steps.values() for step in steps if cause in step.causes]
        return not any(any(changed_fields(one.before.objects, one.after.objects)) for one in own)

    def _coverage(self) -> Coverage:
        """Measure the new side's finished series, in the releases that its patches reach."""
        names = set()
        for cause in self.verdicts:
            for history in effects.reached(cause, self.histories):
                if cause.new and history.end.release:
                    names.add(history.end.release.name)
        workspace = self.new.workspace
        if not names or workspace.build is None:
            return {}
        provenance = workspace.build.provenance
        profiles = None, *workspace.profiles
        apps = [replace(self.new.app(profile), provenance=provenance) for profile in profiles]
        return {(one.source, one.patch): one for one in measure(apps, releases=names).patches}

    def _patch(self, coverage: Coverage, cause: Cause) -> PatchReview:
        histories, verdict = effects.reached(cause, self.histories), self.verdicts[cause]
        changes = [
            change
            for history in histories
            for step in self.steps[history.name]
            if cause in step.causes
            for change in changes_of(cause, history, step, self.masker)
        ]
        covered = coverage.get((cause.source or "", cause.patch or "")) if cause.new else None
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
        """Return the conditions that keep some of a patch's lines from running."""
        found = (
            Reason(
                "condition", self.masker.text(f"not run: {gate.condition}"), gate.file, gate.line
            )
            for gate in covered.gates
        )
        return tuple(dict.fromkeys(found))
