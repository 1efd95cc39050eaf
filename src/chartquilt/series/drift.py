"""What a new upstream changes behind patches that merged well, the gravest first.

Releases that stop rendering lead, then objects that vanish, patches that lost their effect or miss
a new workload, and last the overrides that nothing reads any more.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, nearest
from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart
from chartquilt.kube.workloads import POD_KINDS, pod_template_path
from chartquilt.patches.apply import Patched, Step
from chartquilt.render.installation import Installation
from chartquilt.rules.unused_value import unused_value
from chartquilt.series.conflict import some
from chartquilt.series.effects import Changes, idle_patches, vanished_objects
from chartquilt.series.lines import significant
from chartquilt.series.renames import Renames, chart_of
from chartquilt.series.trial import Trial
from chartquilt.yaml.data import KeyPath, dig, spell_path

_KIND = re.compile(rb"^kind: *[\"']?(%s)[\"']?\s*$" % "|".join(POD_KINDS).encode(), re.MULTILINE)
_UNREAD = re.compile(r"never reads (.+?)(?:; did you mean (.+)\?|;.*)?$", re.MULTILINE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_NEARLY_ALL = 0.8
_MOST_NAMES = 8


def find_drift(
    trial: Trial, old: Patched, tree: Tree, renames: Renames, changes: Changes | None = None
) -> tuple[str, ...]:
    """One line for each thing to look at. `tree` is the new upstream with the patches."""
    if tree.digest == old.tree.digest:
        return ()
    missed = {
        (step.entry.name, path): f"{step.entry.name} misses the new {kind} in {path}"
        for step in old.steps
        for path, kind in _missed_templates(step, old, tree, renames)
    }
    faults = trial.new_faults(tree, old.tree)
    drift = [fault.message for fault in sorted(faults, key=lambda f: (f.duplicate, f.release))]
    overrides = []
    try:
        drift += _failing_profiles(trial, old.tree, tree)
        drift += _versions_behind(trial, old.tree, tree)
        drift += vanished_objects(trial, old.tree, tree)
        drift += idle_patches(trial, old, tree, changes or {})
        overrides = _dead_overrides(trial, old.tree, tree)
        for name, template, line in _missed_objects(trial, old, tree):
            if not any(name == patch and path.endswith(template) for patch, path in missed):
                drift.append(line)
    except ChartquiltError as error:
        progress.warn(f"the objects before and after are not all compared: {error.message}")
    return (*drift, *missed.values(), *overrides)


def _versions_behind(trial: Trial, old: Tree, new: Tree) -> list[str]:
    """A line for each version that releases ask for and their charts no longer have."""
    before, after = (trial.workspace(tree).app().releases for tree in (old, new))
    fitted = {release.name for release in before if release.chart}
    behind: dict[tuple[str, str], list[str]] = {}
    for asking, following in zip(after, trial.app(new).releases, strict=True):
        if asking.name in fitted and not asking.chart and following.chart:
            versions = asking.chart_version, following.chart.version
            behind.setdefault(versions, []).append(asking.name)
    return [
        f"{count(len(names), 'release')} will not render until the manifests ask for chart "
        f"version {now} in place of {asked}: {some(names, _MOST_NAMES)}"
        for (asked, now), names in behind.items()
    ]


def _failing_profiles(trial: Trial, old: Tree, new: Tree) -> Iterator[str]:
    """The releases that stop rendering under a profile alone."""

    def errors(tree: Tree, profile: str | None) -> dict[str, str]:
        renders = trial.rendered(tree, profile=profile).renders
        return {one.release.name: one.error for one in renders if one.error and not one.unchecked}

    for profile in trial.profiles[1:]:
        known = errors(old, profile) | errors(new, None)
        for name, error in errors(new, profile).items():
            if name not in known:
                cause = " ".join(error.split())[:300]
                yield f"release {name} does not render under profile {profile}: {cause}"


def _dead_overrides(trial: Trial, old: Tree, new: Tree) -> list[str]:
    """A line for each release with overrides that the old chart read and the new one does not."""

    def unread(tree: Tree) -> dict[tuple[str, str], str | None]:
        apps = (trial.rendered(tree, profile=profile) for profile in trial.profiles)
        findings = (finding for app in apps for finding in unused_value.check(app))
        matches = ((f.release or "", _UNREAD.search(f.message)) for f in findings)
        return {(release, match[1]): match[2] for release, match in matches if match}

    before, died = unread(old), dict[str, dict[str, str | None]]()
    for (release, path), hint in unread(new).items():
        if (release, path) not in before:
            died.setdefault(release, {})[path] = hint
    charts = [{r.name: r.chart for r in trial.app(tree).releases} for tree in (old, new)]
    lines = []
    for release, hints in died.items():
        was, now = (side.get(release) for side in charts)
        paths = [
            f"{path} (now {hint}?)"
            if hint and was and now and _is_respelt(path, hint) and _is_new(hint, was, now)
            else path
            for path, hint in hints.items()
        ]
        subject = f"{count(len(paths), 'override')} of {release} {'have' if paths[1:] else 'has'}"
        listed = some(_folded(paths), _MOST_NAMES)
        lines.append(f"{subject} died: the chart no longer reads {listed}")
    return lines


def _is_respelt(old: str, new: str) -> bool:
    """Whether two paths say the same, unlike ``lb_agent`` and ``ovn_agent``."""
    first, second = ({*map(str.lower, _WORD.findall(path))} for path in (old, new))
    gone, came = first - second, second - first
    return not gone or not came or all(nearest(word, came) for word in gone)


def _is_new(path: str, old: PackagedChart, new: PackagedChart) -> bool:
    """A key that the old chart had as well succeeds no other, however alike it is spelt."""
    had, has = (path in map(spell_path, _fields(chart.defaults, ())) for chart in (old, new))
    word = re.compile(rb"\b%s\b" % re.escape(path.rpartition(".")[2].encode()))
    return (has and not had) or not any(word.search(file.data) for file in old.files.values())


def _folded(paths: list[str]) -> list[str]:
    """`paths`, with those that differ in their last key alone as ``a.{b,c}``."""
    groups: dict[str, list[str]] = {}
    for path in paths:
        siblings = re.fullmatch(r"(\S+\.)([\w-]+)", path)
        parent, key = siblings.groups() if siblings else (path, "")
        groups.setdefault(parent, []).append(key)
    return [p + (f"{{{','.join(keys)}}}" if keys[1:] else keys[0]) for p, keys in groups.items()]


def _workloads(tree: Tree, charts: set[str | None]) -> dict[str, str]:
    """The templates of `charts` that hold a workload, with its kind."""
    paths = (p for p in tree if "templates/" in p and chart_of(p, tree) in charts)
    return {p: kind[1].decode() for p in paths if (kind := _KIND.search(tree[p].data))}


def _added(step: Step) -> dict[str, set[str]]:
    """By file, the keys of the lines that a patch adds."""
    added: dict[str, set[str]] = {}
    for change in step.changes:
        lines = [x.text for one in change.placed for x in one.hunk.lines if x.sign == "+"]
        keys = {re.split(r":\s", f"{line} ")[0].strip("\"' ") for line in significant(lines)}
        added.setdefault(change.path, set()).update(keys)
    return added


def _missed_templates(
    step: Step, old: Patched, tree: Tree, renames: Renames
) -> Iterator[tuple[str, str]]:
    """New workloads that lack a line which the patch gives to nearly all in their charts."""
    added = _added(step)
    edited = [p for p in added if p in step.before and _KIND.search(step.before[p].data)]
    if len(edited) < 2:
        return
    former = {chart_of(path, step.before) for path in edited}
    workloads = _workloads(step.before, former)
    times = Counter(key for path in edited for key in added[path])
    most = max(times.values(), default=0)
    marks = [key for key, count in times.items() if count == most > 1]
    kinds = {workloads[p] for p in edited if p in workloads and added[p].intersection(marks)}
    for_all = most >= _NEARLY_ALL * len(workloads)
    if not marks or most < _NEARLY_ALL * sum(kind in kinds for kind in workloads.values()):
        return
    charts = {chart_of(renames.follow(path), tree) for path in edited}
    known = {renames.follow(path) for path in (*workloads, *_workloads(old.tree, former))}
    for path, kind in _workloads(tree, charts).items():
        lacks = any(mark.encode("latin-1") not in tree[path].data for mark in marks)
        if path not in known and lacks and (for_all or kind in kinds):
            yield path, kind


def _missed_objects(trial: Trial, old: Patched, tree: Tree) -> Iterator[tuple[str, str, str]]:
    """New workloads that lack a field which the series gives to all others, as by a helper."""
    before, after = _pods(trial.rendered(old.tree)), _pods(trial.rendered(tree))
    new = {key: pod for key, pod in after.items() if key not in before}
    releases = {release for release, _ in new}
    unpatched = _pods(trial.rendered(old.upstream, releases)) if new else {}
    for (release, label), (template, fields) in new.items():
        pairs = [
            (before[k][1], pod[1])
            for k, pod in unpatched.items()
            if k[0] == release and k in before
        ]
        given = (
            set.intersection(*(patched - plain for patched, plain in pairs)) if pairs[1:] else set()
        )
        for path in sorted(given - fields):
            steps = (s for s in old.steps if any(path[-1] in keys for keys in _added(s).values()))
            if step := next(steps, None):
                name = step.entry.name
                yield (
                    name,
                    template,
                    f"{name} misses the new {label} of {release}: no {spell_path(path)}",
                )
                break


def _pods(app: Installation) -> dict[tuple[str, str], tuple[str, set[KeyPath]]]:
    """Each workload's template, and the fields of its pod, by release and object."""
    pods = {}
    for rendered, resource in app.resources():
        if (path := pod_template_path(resource.body)) is not None:
            fields = set(_fields(dig(resource.body, *path), ()))
            pods[rendered.release.name, resource.label] = resource.template, fields
    return pods


def _fields(data: Any, path: KeyPath) -> Iterator[KeyPath]:
    for key, value in data.items() if isinstance(data, dict) else ():
        yield (*path, key)
        for item in value if isinstance(value, list) else [value]:
            yield from _fields(item, (*path, key))
