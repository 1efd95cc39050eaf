"""Whether a patch has an effect: whether some release has other objects without it.

Objects are compared by their meaning, so a patch that only reorders labels has no effect. A
release that renders only with the patch counts as changed by it.

`judge_patches` answers for the steps of a diff. `with_and_without` and `may_change` answer for two
builds of a project, as a rebase has them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from chartquilt.base import parallel
from chartquilt.base.text import count
from chartquilt.gotemplate.lexer import is_template
from chartquilt.history.blame import blame_along
from chartquilt.history.causes import Cause
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import ReleaseState, RenderedState, Renderer
from chartquilt.history.unrun import Probing
from chartquilt.kube.fields import changed_fields, differences
from chartquilt.render.installation import Installation

Effect = Literal["changes", "none", "unknown"]

EffectsSeen = Mapping[Cause, Effect]
"""What the steps of one release show of each cause."""


@dataclass(frozen=True)
class Verdict:
    """The effect of a patch, with a note for the reader where it needs one."""

    effect: Effect
    note: str = ""
    indirect: bool = False
    """Whether the effect shows only at the end of the series."""


def with_and_without(
    whole: Installation, without: Installation
) -> Iterator[tuple[str, RenderedState, RenderedState]]:
    """Yield each release whose chart a patch changes: its label, and its objects without and with.

    `whole` has the patch, and `without` lacks it. The quickest to render come first.
    """
    patched = {(release.namespace, release.name): release for release in whole.releases}
    for release in sorted(without.releases, key=lambda release: release.size):
        twin = patched.get((release.namespace, release.name))
        if release.chart is None or (twin and twin.chart == release.chart):
            continue
        if twin is None or twin.chart is None:
            yield release.label, RenderedState(), RenderedState(error="it has no chart")
            continue
        state = ReleaseState(whole, twin, twin.chart)
        renderer = Renderer(state)
        before = renderer.rendered(ReleaseState(without, release, release.chart))
        yield release.label, before, renderer.rendered(state)


def may_change(before: RenderedState, after: RenderedState) -> bool:
    """Return whether a patch may change a release. A failed render does not show it to be idle."""
    return bool(before.error or after.error) or _differ(before, after)


def judge_patches(
    causes: Sequence[Cause],
    histories: Sequence[ReleaseHistory],
    other_profiles: Sequence[Sequence[ReleaseHistory]],
    seen: Mapping[str, EffectsSeen],
) -> dict[Cause, Verdict]:
    """Return the verdict on each patch: first at its place, and then left out of the series.

    `histories` are those of the profile on show, and `other_profiles` has those of each further
    one. `seen` has what `effects_seen` gives for each of `histories`, by its name.
    """
    idle_in: dict[Cause, set[str]] = {}
    evident = []
    for cause in causes:
        idle_in[cause] = {name for name in seen if seen[name].get(cause) == "none"}
        if any(effects.get(cause) == "changes" for effects in seen.values()):
            evident.append(cause)
    effective: dict[Cause, Verdict] = {}
    for judge in (_judge_in_place, _judge_in_finished_series):
        for group in (histories, *other_profiles):
            undecided = [cause for cause in causes if cause not in effective]
            results = parallel.in_threads(partial(judge, undecided), group, "patches", extra=1)
            for history, verdicts in zip(group, results, strict=True):
                for cause, verdict in verdicts.items():
                    if verdict.effect == "none":
                        idle_in[cause].add(history.name)
                    elif verdict.effect == "changes":
                        shown = verdict if group is histories else _only_under(history.profile)
                        effective.setdefault(cause, shown)
            # These come second, since a verdict at the patch's place may have a note.
            for cause in evident:
                effective.setdefault(cause, Verdict("changes"))
    return {
        cause: effective.get(cause) or _judge_idle(cause, histories, idle_in[cause])
        for cause in causes
    }


def reached(cause: Cause, histories: Sequence[ReleaseHistory]) -> list[ReleaseHistory]:
    """Return the histories in which `cause` has a step."""
    return [history for history in histories if history.number_of(cause)]


def effects_seen(history: ReleaseHistory, steps: Sequence[RenderedStep]) -> EffectsSeen:
    """Return what `steps` show of each cause, also where the cause's own states do not render."""
    seen: dict[Cause, Effect] = {}
    for step in steps:
        if len(step.causes) == 1:
            seen[step.causes[0]] = "changes" if _differ(step.before, step.after) else "none"
    for step in steps:
        if step.left_out is None:
            continue
        blame = blame_along(history, [step])
        for key, path in changed_fields(step.before.everything, step.after.everything):
            for change in blame(key, path):
                for cause in change.causes:
                    if seen.get(cause) != "changes":
                        seen[cause] = "unknown" if change.uncertain else "changes"
    return seen


def step_to_finished(cause: Cause, history: ReleaseHistory) -> RenderedStep | None:
    """Return the step to the finished series from the same without one patch, if there is one."""
    without = history.without([cause], history.finished)
    if without is None or not history.renders(history.finished):
        return None
    return RenderedStep((cause,), history.rendered(without), history.rendered(history.finished))


def _judge_in_place(causes: Sequence[Cause], history: ReleaseHistory) -> dict[Cause, Verdict]:
    """Judge each patch by the states just before and after it."""
    verdicts = {}
    for cause in causes:
        if number := history.number_of(cause):
            verdicts[cause] = _judge_step(history, number)
    return verdicts


def _judge_step(history: ReleaseHistory, number: int) -> Verdict:
    before = history.rendered(history.states[number - 1])
    after = history.rendered(history.states[number])
    if before.error and not after.error:
        return Verdict("changes", f"{history.name} does not render without it")
    if after.error and not before.error and not history.renders(history.end):
        return Verdict("changes", f"{history.name} stops rendering with it")
    if before.error or after.error:
        return Verdict("unknown")
    return Verdict("changes" if _differ(before, after) else "none")


def _judge_in_finished_series(
    causes: Sequence[Cause], history: ReleaseHistory
) -> dict[Cause, Verdict]:
    """Judge each patch by leaving it out, as only a later patch may use what it adds.

    Mostly none does, so patches are first left out together. Lines that never run need no render.
    """
    finished = history.finished
    removable = [c for c in causes if history.number_of(c) and history.without([c], finished)]
    if not removable or not history.renders(finished):
        return {}
    verdicts = {cause: Verdict("none") for cause in removable if _never_runs(cause, history)}
    for group in _independent_groups([c for c in removable if c not in verdicts], history):
        if _are_idle_together(group, history):
            verdicts |= dict.fromkeys(group, Verdict("none"))
            continue
        for cause in group:
            if step := step_to_finished(cause, history):
                verdicts[cause] = _judge_left_out(history.name, step.before, step.after)
    return verdicts


def _judge_left_out(release: str, without: RenderedState, finished: RenderedState) -> Verdict:
    """Judge a patch by a release without it, and with the finished series, which renders."""
    if without.error:
        return Verdict("changes", f"{release} does not render without it")
    if _differ(without, finished):
        return Verdict("changes", "it shows only at the end of the series", indirect=True)
    return Verdict("none")


def _are_idle_together(causes: Sequence[Cause], history: ReleaseHistory) -> bool:
    without = history.without(causes, history.finished)
    if without is None or not history.renders(without):
        return False
    return not _differ(history.rendered(without), history.rendered(history.finished))


def _never_runs(cause: Cause, history: ReleaseHistory) -> bool:
    """Return whether the patch changes only template lines that the finished series never runs."""
    edit = history.edit(history.number_of(cause))
    without = history.without([cause], history.finished)
    if edit is None or without is None or not all(map(is_template, edit.paths)):
        return False
    probing = Probing(history.finished, {})
    return all(probing.differs_only_unrun(without, path) for path in edit.paths)


def _independent_groups(causes: Sequence[Cause], history: ReleaseHistory) -> Iterator[list[Cause]]:
    """Divide patches into groups whose members share no file, and so cannot cancel each other."""
    while causes:
        group = []
        taken: set[str] = set()
        for cause in causes:
            edit = history.edit(history.number_of(cause))
            if edit and taken.isdisjoint(edit.paths):
                group.append(cause)
                taken.update(edit.paths)
        yield group
        causes = [cause for cause in causes if cause not in group]


def _judge_idle(cause: Cause, histories: Sequence[ReleaseHistory], idle_in: set[str]) -> Verdict:
    """Judge a patch that was seen to change nothing in `idle_in`, and nowhere to change a thing."""
    own = reached(cause, histories)
    if not own and cause.change == "changed":
        return Verdict("none", "it was edited, and the charts' files come out as before")
    if not own:
        return Verdict("none", "it changes no file of a release's chart")
    if failing := [history for history in own if history.name not in idle_in]:
        names = ", ".join(history.name for history in failing)
        if idle_in and all(history.disabled for history in failing):
            return Verdict("none", f"not judged in {names}, disabled and not rendering")
        note = f"{names} {'does' if len(failing) == 1 else 'do'} not render around it"
        if idle_in:
            note += f", and it has none in the other {count(len(idle_in), 'release')}"
        return Verdict("unknown", note)
    if cause.change == "added" and not any(one.without([cause], one.finished) for one in own):
        return Verdict("none", "judged at its place, as later patches change its lines")
    return Verdict("none")


def _only_under(profile: str | None) -> Verdict:
    return Verdict("changes", f"only under profile {profile}" if profile else "without the profile")


def _differ(before: RenderedState, after: RenderedState) -> bool:
    return any(differences(before.everything, after.everything))
