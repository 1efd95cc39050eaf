"""Whether a patch changes any object, under the plain values or any profile."""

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
from chartquilt.history.release_state import RenderedState
from chartquilt.history.unrun import Probing
from chartquilt.kube.fields import changed_fields, differences

Effect = Literal["changes", "none", "unknown"]

_Tried = dict[Cause, set[str]]
"""For each patch, the releases in which it was seen to change nothing."""


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    note: str = ""
    indirect: bool = False
    """Whether the effect shows only at the end of the series."""


def reached(cause: Cause, histories: Sequence[ReleaseHistory]) -> list[ReleaseHistory]:
    """The histories whose chart the cause changes."""
    return [history for history in histories if history.index_of(cause)]


def seen_in(history: ReleaseHistory, steps: Sequence[RenderedStep]) -> dict[Cause, Effect]:
    """What a release's steps show of each cause, also where its own states do not render."""
    seen: dict[Cause, Effect] = {}
    for step in (step for step in steps if len(step.causes) == 1):
        seen[step.causes[0]] = "changes" if _differ(step.before, step.after) else "none"
    for step in (step for step in steps if step.left_out is not None):
        blame = blame_along(history, [step])
        for field in changed_fields(step.before.everything, step.after.everything):
            for change in blame(*field):
                for cause in (c for c in change.causes if seen.get(c) != "changes"):
                    seen[cause] = "unknown" if change.uncertain else "changes"
    return seen


def judge_all(
    causes: Sequence[Cause],
    histories: Sequence[ReleaseHistory],
    others: Sequence[Sequence[ReleaseHistory]],
    seen: Mapping[str, Mapping[Cause, Effect]] | None = None,
) -> dict[Cause, Verdict]:
    """`histories` are those of the profile on show, and `others` those of each further one.

    `seen` has what `seen_in` gives for each of `histories`, by its name.
    """
    verdicts: dict[Cause, Verdict] = {}
    known = (seen or {}).items()
    idle: _Tried = {c: {name for name, own in known if own.get(c) == "none"} for c in causes}
    evident = [c for c in causes if any(own.get(c) == "changes" for _, own in known)]
    for test in (_in_place, _left_out):
        for group in (histories, *others):
            undecided = [cause for cause in causes if cause not in verdicts]
            tried = parallel.in_threads(partial(test, undecided), group, "patches", extra=1)
            for history, found in zip(group, tried, strict=True):
                for cause, verdict in found.items():
                    if verdict.effect == "none":
                        idle[cause].add(history.name)
                    elif verdict.effect == "changes":
                        shown = verdict if group is histories else _only_under(history.profile)
                        verdicts.setdefault(cause, shown)
            verdicts = dict.fromkeys(evident, Verdict("changes")) | verdicts
    return {
        cause: verdicts.get(cause) or _no_effect(cause, histories, idle[cause]) for cause in causes
    }


def _no_effect(cause: Cause, histories: Sequence[ReleaseHistory], idle: set[str]) -> Verdict:
    own = reached(cause, histories)
    if not own and cause.change == "changed":
        return Verdict("none", "it was edited, and the charts' files come out as before")
    if not own:
        return Verdict("none", "it changes no file of a release's chart")
    failing = [history for history in own if history.name not in idle]
    names, verb = ", ".join(t.name for t in failing), "does" if len(failing) == 1 else "do"
    if failing and idle and all(history.disabled for history in failing):
        return Verdict("none", f"not judged in {names}, disabled and not rendering")
    if failing:
        rest = f", and it has none in the other {count(len(idle), 'release')}" if idle else ""
        return Verdict("unknown", f"{names} {verb} not render around it{rest}")
    if cause.change == "added" and not any(t.without([cause], t.finished) for t in own):
        return Verdict("none", "judged at its place, as later patches change its lines")
    return Verdict("none")


def _only_under(profile: str | None) -> Verdict:
    return Verdict("changes", f"only under profile {profile}" if profile else "without the profile")


def _in_place(causes: Sequence[Cause], history: ReleaseHistory) -> dict[Cause, Verdict]:
    return {
        cause: _across(history, index) for cause in causes if (index := history.index_of(cause))
    }


def _across(history: ReleaseHistory, index: int) -> Verdict:
    before, after = (history.rendered(state) for state in history.states[index - 1 : index + 1])
    if before.error and not after.error:
        return Verdict("changes", f"{history.name} does not render without it")
    if after.error and not before.error and history.rendered(history.end).error:
        return Verdict("changes", f"{history.name} stops rendering with it")
    if before.error or after.error:
        return Verdict("unknown")
    return Verdict("changes" if _differ(before, after) else "none")


def _left_out(causes: Sequence[Cause], history: ReleaseHistory) -> dict[Cause, Verdict]:
    """A value or helper that a patch adds may be used only by a later patch, or by new values.

    Mostly none is, so all are first left out together. Lines that never run need no render.
    """
    own = [c for c in causes if history.index_of(c) and history.without([c], history.finished)]
    if not own or (finished := history.rendered(history.finished)).error:
        return {}
    silent = [cause for cause in own if _is_never_run(cause, history)]
    verdicts = dict.fromkeys(silent, Verdict("none"))
    for group in _apart([cause for cause in own if cause not in silent], history):
        together = history.without(group, history.finished)
        if (
            together
            and not (view := history.rendered(together)).error
            and not _differ(view, finished)
        ):
            verdicts |= dict.fromkeys(group, Verdict("none"))
        else:
            steps = ((cause, step) for cause in group for step in steps_left_out(cause, history))
            verdicts |= {cause: _at_the_end(step, history) for cause, step in steps}
    return verdicts


def _is_never_run(cause: Cause, history: ReleaseHistory) -> bool:
    edit, without = (
        history.edit(history.index_of(cause)),
        history.without([cause], history.finished),
    )
    if edit is None or without is None or not all(map(is_template, edit.paths)):
        return False
    probing = Probing(history.finished, {})
    return all(probing.differs_only_unrun(without, path) for path in edit.paths)


def _apart(causes: Sequence[Cause], history: ReleaseHistory) -> Iterator[list[Cause]]:
    """Groups of patches that share no file, and so cannot cancel each other."""
    while causes:
        group, taken = [], set[str]()
        for cause in causes:
            edit = history.edit(history.index_of(cause))
            if edit and taken.isdisjoint(edit.paths):
                group.append(cause)
                taken.update(edit.paths)
        yield group
        causes = [cause for cause in causes if cause not in group]


def _at_the_end(step: RenderedStep, history: ReleaseHistory) -> Verdict:
    if step.before.error:
        return Verdict("changes", f"{history.name} does not render without it")
    if _differ(step.before, step.after):
        return Verdict("changes", "it shows only at the end of the series", indirect=True)
    return Verdict("none")


def steps_left_out(cause: Cause, history: ReleaseHistory) -> Iterator[RenderedStep]:
    """The step to the finished series from the same with only this patch as it was before."""
    without = history.without([cause], history.finished)
    if without and not (after := history.rendered(history.finished)).error:
        yield RenderedStep((cause,), history.rendered(without), after)


def _differ(before: RenderedState, after: RenderedState) -> bool:
    return any(differences(before.everything, after.everything))
