"""Whether a patch changes any object, under the plain values or any profile."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from chartquilt.base import parallel
from chartquilt.base.text import count
from chartquilt.gotemplate.lexer import is_template
from chartquilt.review.attribute import blame_along
from chartquilt.review.fields import changed_fields, differences
from chartquilt.review.model import Effect
from chartquilt.review.route import Cause
from chartquilt.review.track import Track, Transition
from chartquilt.review.unrun import Probing
from chartquilt.review.view import View

_Tried = dict[Cause, set[str]]
"""For each patch, the releases in which it was seen to change nothing."""


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    note: str = ""
    indirect: bool = False
    """Whether the effect shows only at the end of the series."""


def reached(cause: Cause, tracks: Sequence[Track]) -> list[Track]:
    """The tracks whose chart the cause changes."""
    return [track for track in tracks if track.index_of(cause)]


def seen_in(track: Track, steps: Sequence[Transition]) -> dict[Cause, Effect]:
    """What a release's steps show of each cause, also where its own states do not render."""
    seen: dict[Cause, Effect] = {}
    for step in (step for step in steps if len(step.causes) == 1):
        seen[step.causes[0]] = "changes" if _differ(step.before, step.after) else "none"
    for step in (step for step in steps if step.left_out is not None):
        blame = blame_along(track, [step])
        for field in changed_fields(step.before.everything, step.after.everything):
            for suspect in blame(*field):
                for cause in (c for c in suspect.causes if seen.get(c) != "changes"):
                    seen[cause] = "unknown" if suspect.uncertain else "changes"
    return seen


def judge_all(
    causes: Sequence[Cause],
    tracks: Sequence[Track],
    others: Sequence[Sequence[Track]],
    seen: Mapping[str, Mapping[Cause, Effect]] | None = None,
) -> dict[Cause, Verdict]:
    """`tracks` are those of the profile on show, and `others` those of each further one.

    `seen` has what `seen_in` gives for each of `tracks`, by its name.
    """
    verdicts: dict[Cause, Verdict] = {}
    known = (seen or {}).items()
    idle: _Tried = {c: {name for name, own in known if own.get(c) == "none"} for c in causes}
    evident = [c for c in causes if any(own.get(c) == "changes" for _, own in known)]
    for test in (_in_place, _left_out):
        for group in (tracks, *others):
            undecided = [cause for cause in causes if cause not in verdicts]
            tried = parallel.in_threads(partial(test, undecided), group, "patches", extra=1)
            for track, found in zip(group, tried, strict=True):
                for cause, verdict in found.items():
                    if verdict.effect == "none":
                        idle[cause].add(track.name)
                    elif verdict.effect == "changes":
                        shown = verdict if group is tracks else _only_under(track.profile)
                        verdicts.setdefault(cause, shown)
            verdicts = dict.fromkeys(evident, Verdict("changes")) | verdicts
    return {
        cause: verdicts.get(cause) or _no_effect(cause, tracks, idle[cause]) for cause in causes
    }


def _no_effect(cause: Cause, tracks: Sequence[Track], idle: set[str]) -> Verdict:
    own = reached(cause, tracks)
    if not own and cause.change == "changed":
        return Verdict("none", "it was edited, and the charts' files come out as before")
    if not own:
        return Verdict("none", "it changes no file of a release's chart")
    failing = [track for track in own if track.name not in idle]
    names, verb = ", ".join(t.name for t in failing), "does" if len(failing) == 1 else "do"
    if failing and idle and all(track.disabled for track in failing):
        return Verdict("none", f"not judged in {names}, disabled and not rendering")
    if failing:
        rest = f", and it has none in the other {count(len(idle), 'release')}" if idle else ""
        return Verdict("unknown", f"{names} {verb} not render around it{rest}")
    if cause.change == "added" and not any(t.without([cause], t.finished) for t in own):
        return Verdict("none", "judged at its place, as later patches change its lines")
    return Verdict("none")


def _only_under(profile: str | None) -> Verdict:
    return Verdict("changes", f"only under profile {profile}" if profile else "without the profile")


def _in_place(causes: Sequence[Cause], track: Track) -> dict[Cause, Verdict]:
    return {cause: _across(track, index) for cause in causes if (index := track.index_of(cause))}


def _across(track: Track, index: int) -> Verdict:
    before, after = (track.view(frame) for frame in track.frames[index - 1 : index + 1])
    if before.error and not after.error:
        return Verdict("changes", f"{track.name} does not render without it")
    if after.error and not before.error and track.view(track.end).error:
        return Verdict("changes", f"{track.name} stops rendering with it")
    if before.error or after.error:
        return Verdict("unknown")
    return Verdict("changes" if _differ(before, after) else "none")


def _left_out(causes: Sequence[Cause], track: Track) -> dict[Cause, Verdict]:
    """A value or helper that a patch adds may be used only by a later patch, or by new values.

    Mostly none is, so all are first left out together. Lines that never run need no render.
    """
    own = [c for c in causes if track.index_of(c) and track.without([c], track.finished)]
    if not own or (finished := track.view(track.finished)).error:
        return {}
    silent = [cause for cause in own if _is_never_run(cause, track)]
    verdicts = dict.fromkeys(silent, Verdict("none"))
    for group in _apart([cause for cause in own if cause not in silent], track):
        together = track.without(group, track.finished)
        if together and not (view := track.view(together)).error and not _differ(view, finished):
            verdicts |= dict.fromkeys(group, Verdict("none"))
        else:
            steps = ((cause, step) for cause in group for step in steps_left_out(cause, track))
            verdicts |= {cause: _at_the_end(step, track) for cause, step in steps}
    return verdicts


def _is_never_run(cause: Cause, track: Track) -> bool:
    edit, without = track.edit(track.index_of(cause)), track.without([cause], track.finished)
    if edit is None or without is None or not all(map(is_template, edit.paths)):
        return False
    probing = Probing(track.finished, {})
    return all(probing.differs_only_unrun(without, path) for path in edit.paths)


def _apart(causes: Sequence[Cause], track: Track) -> Iterator[list[Cause]]:
    """Groups of patches that share no file, and so cannot cancel each other."""
    while causes:
        group, taken = [], set[str]()
        for cause in causes:
            edit = track.edit(track.index_of(cause))
            if edit and taken.isdisjoint(edit.paths):
                group.append(cause)
                taken.update(edit.paths)
        yield group
        causes = [cause for cause in causes if cause not in group]


def _at_the_end(step: Transition, track: Track) -> Verdict:
    if step.before.error:
        return Verdict("changes", f"{track.name} does not render without it")
    if _differ(step.before, step.after):
        return Verdict("changes", "it shows only at the end of the series", indirect=True)
    return Verdict("none")


def steps_left_out(cause: Cause, track: Track) -> Iterator[Transition]:
    """The step to the finished series from the same with only this patch as it was before."""
    without = track.without([cause], track.finished)
    if without and not (after := track.view(track.finished)).error:
        yield Transition((cause,), track.view(without), after)


def _differ(before: View, after: View) -> bool:
    return any(differences(before.everything, after.everything))
