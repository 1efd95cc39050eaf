"""Whether a patch changes any object, under the plain values or any profile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chartquilt.base.text import count
from chartquilt.review.fields import differences
from chartquilt.review.model import Effect
from chartquilt.review.route import Cause
from chartquilt.review.track import Track, Transition
from chartquilt.review.view import View


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    note: str = ""
    indirect: bool = False
    """Whether the effect shows only at the end of the series."""


def reached(cause: Cause, tracks: Sequence[Track]) -> list[Track]:
    return [track for track in tracks if any(cause in leg.causes for leg in track.legs)]


def judge(cause: Cause, tracks: Sequence[Track], others: Sequence[Sequence[Track]]) -> Verdict:
    """`tracks` are those of the profile on show, and `others` those of each further one."""
    own = reached(cause, tracks)
    if not own and cause.change == "changed":
        return Verdict("none", "it was edited, and the charts' files come out as before")
    if not own:
        return Verdict("none", "it changes no file of a release's chart")
    known: set[str] = set()
    for test in (_in_place, _left_out):
        for group in (tracks, *others):
            for track in reached(cause, group):
                verdict = test(cause, track)
                if verdict.effect == "changes":
                    return verdict if group is tracks else _only_under(track.profile)
                known |= {track.name} if verdict.effect == "none" else set()
    if unknown := [track.name for track in own if track.name not in known]:
        verb = "does" if len(unknown) == 1 else "do"
        rest = f", and it has none in the other {count(len(known), 'release')}" if known else ""
        return Verdict("unknown", f"{', '.join(unknown)} {verb} not render around it{rest}")
    if cause.change == "added" and not any(any(steps_left_out(cause, track)) for track in own):
        return Verdict("none", "judged at its place, as later patches need it to apply")
    return Verdict("none")


def _only_under(profile: str | None) -> Verdict:
    return Verdict("changes", f"only under profile {profile}" if profile else "without the profile")


def _in_place(cause: Cause, track: Track) -> Verdict:
    index, leg = next((i, leg) for i, leg in enumerate(track.legs) if cause in leg.causes)
    before = track.view(track.legs[index - 1].frame if index else track.start)
    after = track.view(leg.frame)
    if before.error and not after.error:
        return Verdict("changes", f"{track.name} does not render without it")
    if after.error and not before.error and track.view(track.end).error:
        return Verdict("changes", f"{track.name} stops rendering with it")
    if before.error or after.error:
        return Verdict("unknown")
    return Verdict("changes" if any(_changed(before, after)) else "none")


def _left_out(cause: Cause, track: Track) -> Verdict:
    """A value or helper that a patch adds may be used only by a later patch, or by new values."""
    for step in steps_left_out(cause, track):
        if step.before.error:
            return Verdict("changes", f"{track.name} does not render without it")
        if any(_changed(step.before, step.after)):
            return Verdict("changes", "it shows only at the end of the series", indirect=True)
        return Verdict("none")
    return Verdict("unknown")


def steps_left_out(cause: Cause, track: Track) -> Iterator[Transition]:
    """The whole new series with only this patch as it was, against the whole new series."""
    side, source = track.new, cause.source or ""
    if side.states is None:
        return
    whole = side.states.whole if cause.new else side.state
    entries = list(whole[source].entries)
    if cause.new:
        index = entries.index(cause.new)
        entries[index : index + 1] = [cause.old] if cause.old else []
    elif cause.old:
        entries.insert(track.old.state[source].entries.index(cause.old), cause.old)
    after = track.view_at(side, whole)
    if after and not after.error:
        stack = replace(whole[source], entries=tuple(entries))
        before = track.view_at(side, {**whole, source: stack})
        yield from [Transition((cause,), before, after)] if before else []


def _changed(before: View, after: View) -> Iterator[bool]:
    return (True for _ in differences(before.everything, after.everything))
