"""Render the states of all tracks, with as few runs of Helm as attribution needs.

A patch to a library does the same small thing in release after release. So each patch is first
rendered alone in two of the releases that it reaches, which shows its *edits*: a field's path with
its old and new value, the chart's name aside. Elsewhere, a run of such patches gets one render. If
every change across the run is an edit of exactly one of them, the states between are put together
from those edits. Otherwise the run is split, down to single patches if need be.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from chartquilt.base import parallel
from chartquilt.charts.chart import Chart
from chartquilt.gotemplate.helpers import is_helper
from chartquilt.render.lean import can_parse
from chartquilt.review.fields import ORDER, differences, field_at, folds
from chartquilt.review.lines import line_balance
from chartquilt.review.route import Cause
from chartquilt.review.shape import FieldPath, Key, Keyed, Objects, plain, spell
from chartquilt.review.track import Track
from chartquilt.review.view import View

_SAMPLES = 2
"""In how many releases a patch is seen alone before it shares a render."""
_SPLITS = 8
"""How many runs are split in one round. What they show may spare the others a render."""


class FieldEdit(NamedTuple):
    """A change in words that hold for any release."""

    path: str
    change: str
    object: str = ""
    """Set where the object itself comes or goes."""


_FOLDED = "folded"
_Place = tuple[Key, FieldPath]


@dataclass
class _Habits:
    """What one patch did in the releases where it was rendered alone."""

    samples: int = 0
    edits: Counter[FieldEdit] = field(default_factory=Counter)
    lines: set[bytes] = field(default_factory=set)
    """The lines of the charts' files that it changed there."""

    @property
    def paths(self) -> set[str]:
        return {e.path for e in self.edits if not e.object and e.change != _FOLDED}

    @property
    def variety(self) -> float:
        """The share of its edits that only one release has shown."""
        own = [seen for edit, seen in self.edits.items() if edit.change != _FOLDED]
        return own.count(1) / (len(own) or 1)


def render_states(tracks: Sequence[Track]) -> None:
    """Give each track a view of every state, round by round."""
    habits: dict[Cause, _Habits] = defaultdict(_Habits)
    _check_helpers(tracks)
    _render([(track, index) for track in tracks for index in (0, len(track.legs))])
    gaps = [(track, 0, len(track.legs)) for track in tracks]
    wanted = _samples(tracks)
    # A first look at every third state spares most renders within a run that is broken.
    _render([(track, index) for track in tracks for index in sorted(wanted[track.name])[::3]])
    for track, start, end in gaps:
        for pair in _split(track, start, end):
            _fill_broken(track, *pair)
    while gaps:
        _render([(track, index) for track, *_ in gaps for index in wanted.pop(track.name, ())])
        gaps = [(track, *pair) for track, start, end in gaps for pair in _split(track, start, end)]
        for track, start, end in gaps:
            if end - start == 1:
                _learn(habits, track, end)
        gaps = [gap for gap in gaps if gap[2] - gap[1] > 1 and not _fill(habits, *gap)]
        for track, start, end in sorted(gaps, key=lambda gap: gap[1] - gap[2])[:_SPLITS]:
            wanted[track.name].add(_split_point(habits, track, start, end))


def _check_helpers(tracks: Sequence[Track]) -> None:
    """One run of Helm reads the libraries of all states, which would each need one."""
    charts = (f.chart for track in tracks for f in track.frames if isinstance(f.chart, Chart))
    libraries = {id(one): one for chart in charts for one in chart.subcharts.values()}
    files = (file for one in libraries.values() for file in one.files.prefixed("charts/a").items())
    if len(libraries) > 2 and (helpers := {file.data for path, file in files if is_helper(path)}):
        can_parse(helpers, tracks[0].end.app.target.helm)


def _render(states: Sequence[tuple[Track, int]]) -> None:
    todo = {(t.name, t.frames[index].key): (t, t.frames[index]) for t, index in states}
    largest_first = sorted(todo.values(), key=lambda state: -state[1].size)
    parallel.each(lambda state: state[0].view(state[1]), largest_first, "rendering", extra=1)


def _samples(tracks: Sequence[Track]) -> dict[str, set[int]]:
    """By release, the states around each cause that is to be seen alone there."""
    reach = Counter(leg.causes for track in tracks for leg in track.legs)

    def typical_and_large(track: Track) -> tuple[int, int]:
        common = sum(1 if 2 * reach[leg.causes] > len(tracks) else -1 for leg in track.legs)
        return -common, -track.end.size

    seen = Counter[tuple[Cause, ...]]()
    wanted: dict[str, set[int]] = defaultdict(set)
    for track in sorted(tracks, key=typical_and_large):
        if not (track.view(track.start).error or track.view(track.end).error):
            for index, leg in enumerate(track.legs, 1):
                seen[leg.causes] += 1
                if seen[leg.causes] <= _SAMPLES or leg.patch is None:
                    wanted[track.name] |= {index - 1, index}
    return wanted


def _split(track: Track, start: int, end: int) -> Iterator[tuple[int, int]]:
    known = [i for i in range(start, end + 1) if track.has_view(track.frames[i])]
    return pairwise(known)


def _learn(habits: dict[Cause, _Habits], track: Track, index: int) -> None:
    cause = track.legs[index - 1].patch
    before, after = (track.view(frame) for frame in track.frames[index - 1 : index + 1])
    if cause and not (before.error or after.error):
        own = habits[cause]
        own.samples += 1
        own.edits.update({edit for _, edit in _edits(before.objects, after.objects, track)})
        own.lines |= _changed_lines(track, index)


def _split_point(habits: dict[Cause, _Habits], track: Track, start: int, end: int) -> int:
    """Next to the patch whose edits are hardest to foresee; where a side fails, in the middle."""
    if any(track.view(track.frames[index]).error for index in (start, end)):
        return (start + end) // 2

    def doubt(index: int) -> tuple[float, int]:
        cause = track.legs[index - 1].patch
        known = cause is not None and habits[cause].samples >= _SAMPLES
        return habits[cause].variety if cause and known else 2, -abs(2 * index - start - end)

    return min(max(range(start + 1, end + 1), key=doubt), end - 1)


def _fill(habits: dict[Cause, _Habits], track: Track, start: int, end: int) -> bool:
    """Work out the states between two rendered ones, if that can be done."""
    first, last = track.view(track.frames[start]), track.view(track.frames[end])
    between = track.frames[start + 1 : end]
    if first.error or last.error:
        return _fill_broken(track, start, end)
    owners = _owners(habits, track, start, end)
    if owners is None:
        return False
    states, objects = [], first.objects
    for index in range(start + 1, end + 1):
        objects = dict(objects)
        for key, path in owners[index]:
            objects[key] = _with_field(objects.get(key), last.objects.get(key), path)
        objects = {key: body for key, body in objects.items() if body is not None}
        states.append(objects)
    if any(differences(objects, last.objects)):
        return False
    for frame, objects in zip(between, states, strict=False):
        track.assume(frame, View(frame.manifests, objects))
    return True


def _fill_broken(track: Track, start: int, end: int) -> bool:
    """Between two states that fail in the same template, all are taken to fail."""
    first, last = track.view(track.frames[start]), track.view(track.frames[end])
    if first.failing_template is None or first.failing_template != last.failing_template:
        return False
    for frame in track.frames[start + 1 : end]:
        track.assume(frame, View(frame.manifests, error=first.error))
    return True


def _owners(
    habits: dict[Cause, _Habits], track: Track, start: int, end: int
) -> dict[int, list[_Place]] | None:
    """For each leg, the fields that it changes; None where that is not certain for all of them."""
    causes = {index: track.legs[index - 1].patch for index in range(start + 1, end + 1)}
    members = {i: habits[c] for i, c in causes.items() if c and habits[c].samples >= _SAMPLES}
    paths = [path for member in members.values() for path in member.paths]
    if len(members) < len(causes) or len(paths) > len(set(paths)):
        return None
    unseen = {i: b"\n".join(_changed_lines(track, i) - m.lines) for i, m in members.items()}
    owners: dict[int, list[_Place]] = {index: [] for index in members}
    made_by: dict[Key, int] = {}
    before, after = (track.view(track.frames[index]).objects for index in (start, end))
    for (key, path), edit in _edits(before, after, track):
        found = [index for index, member in members.items() if edit in member.edits]
        if not path and len(found) == 1:
            made_by[key] = found[0]
        elif key in made_by and found != [made_by[key]]:
            # A later patch of the run may have changed the new object.
            later = (index for index in members if index > made_by[key])
            found = [index for index in later if edit._replace(object="") in members[index].edits]
        elif edit.change == _FOLDED:
            # Its patches are named only where it comes or goes between the two sides.
            ends = (
                field_at(track.view(f).objects.get(key), path) for f in (track.start, track.end)
            )
            found = found[:1] if folds(path, *ends) else found
        elif path and not edit.object:
            # A patch may do by hand, in this chart alone, what another does everywhere else.
            name = str(path[-1]).encode(errors="replace")
            found += [i for i, lines in unseen.items() if i not in found and name in lines] * 2
        if len(found) != 1 or path[-1:] == (ORDER,):
            return None
        if path or key not in after:
            owners[found[0]].append((key, path))
    return owners


def _edits(old: Objects, new: Objects, track: Track) -> Iterator[tuple[_Place, FieldEdit]]:
    """An object that comes or goes has an edit with an empty path, before those of its fields."""

    def general(text: str) -> str:
        return text.replace(track.chart_name, "\0")

    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        label = general(key.label) if before is None or after is None else ""
        if label:
            yield (key, ()), FieldEdit("", "added" if before is None else "removed", label)
        for path in differences(before, after) if after is not None else ():
            values = field_at(before, path), field_at(after, path)
            if folds(path, *values):
                change = _FOLDED
            elif all(isinstance(value, str) and "\n" in value for value in values):
                change = repr(line_balance(*values))
            else:
                change = repr(plain(list(values)))
            yield (key, path), FieldEdit(general(spell(path)), general(change), label)


def _changed_lines(track: Track, index: int) -> set[bytes]:
    edit, name = track.edit(index), track.chart_name.encode(errors="replace")
    return {line.replace(name, b"\0") for line in (edit.changed_lines if edit else ())}


def _with_field(value: Any, goal: Any, path: FieldPath) -> Any:
    """A copy of `value` that has at `path` what `goal` has there."""
    if not path:
        return goal
    step = path[0]
    if isinstance(value, list) and isinstance(step, int):
        return [*value[:step], _with_field(value[step], goal[step], path[1:]), *value[step + 1 :]]
    result = type(goal if value is None else value)(value or ())
    result[step] = _with_field(result.get(step), goal.get(step) if goal else None, path[1:])
    if result[step] is None:
        del result[step]
    if isinstance(result, Keyed) and goal and result.keys() <= goal.keys():
        result = Keyed((pick, result[pick]) for pick in goal if pick in result)
    return result if result or goal is not None else None
