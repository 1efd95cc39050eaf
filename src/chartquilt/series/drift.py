"""What a new upstream changes behind patches that merged well, the gravest first.

Releases that stop rendering lead, then objects that vanish, patches that lost their effect or miss
a new workload, and last the overrides that nothing reads any more.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, nearest
from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart
from chartquilt.kube.workloads import POD_KINDS, pod_template_path
from chartquilt.patches.apply import Patched, Step
from chartquilt.render.installation import Installation
from chartquilt.rules.unused_value import unread_overrides
from chartquilt.series.conflict import some
from chartquilt.series.effects import vanished_objects
from chartquilt.series.lines import significant
from chartquilt.series.renames import Renames, chart_of
from chartquilt.series.trial import Trial
from chartquilt.series.weakened import Changes, weakened_patches
from chartquilt.yaml.data import KeyPath, dig, spell_path

_WORKLOAD_KIND = re.compile(
    rb"^kind: *[\"']?(%s)[\"']?\s*$" % "|".join(POD_KINDS).encode(), re.MULTILINE
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_NEARLY_ALL = 0.8
_MOST_NAMES = 8


def find_drift(
    trial: Trial, old: Patched, tree: Tree, renames: Renames, changes: Changes
) -> tuple[str, ...]:
    """Return one line for each thing to look at. `tree` is the new upstream with the patches."""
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
        drift += weakened_patches(trial, old, tree, changes)
        overrides = _dead_overrides(trial, old.tree, tree)
        for name, template, line in _missed_objects(trial, old, tree):
            if not any(name == patch and path.endswith(template) for patch, path in missed):
                drift.append(line)
    except ChartquiltError as error:
        progress.warn(f"the objects before and after are not all compared: {error.message}")
    return (*drift, *missed.values(), *overrides)


def _versions_behind(trial: Trial, old: Tree, new: Tree) -> list[str]:
    """Return a line for each version that releases ask for and their charts no longer have."""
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
    """Yield a line for each release that stops rendering only under a profile."""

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
    """Return a line for each release with overrides that only the old chart read."""
    unread_before = _unread_overrides(trial, old)
    old_charts = {release.name: release.chart for release in trial.app(old).releases}
    new_charts = {release.name: release.chart for release in trial.app(new).releases}
    died: dict[str, list[str]] = {}
    for (release, path), meant in _unread_overrides(trial, new).items():
        if (release, path) in unread_before:
            continue
        was, now = old_charts.get(release), new_charts.get(release)
        is_renamed = meant and was and now and _is_respelt(path, meant) and _is_new(meant, was, now)
        died.setdefault(release, []).append(f"{path} (now {meant}?)" if is_renamed else path)
    lines = []
    for release, paths in died.items():
        verb = "has" if len(paths) == 1 else "have"
        lines.append(
            f"{count(len(paths), 'override')} of {release} {verb} died: "
            f"the chart no longer reads {some(_with_braces(paths), _MOST_NAMES)}"
        )
    return lines


def _unread_overrides(trial: Trial, tree: Tree) -> dict[tuple[str, str], str | None]:
    """Return each unread override by its release and path, with the path that it may stand for."""
    found = {}
    for profile in trial.profiles:
        for rendered in trial.rendered(tree, profile=profile).renders:
            if rendered.error:
                continue
            for override in unread_overrides(rendered.release):
                meant = spell_path(override.meant) if override.meant else None
                found[rendered.release.name, spell_path(override.path)] = meant
    return found


def _is_respelt(old: str, new: str) -> bool:
    """Return whether two paths have the same words, unlike ``lb_agent`` and ``ovn_agent``."""
    first, second = ({*map(str.lower, _WORD.findall(path))} for path in (old, new))
    gone, came = first - second, second - first
    return not gone or not came or all(nearest(word, came) for word in gone)


def _is_new(path: str, old: PackagedChart, new: PackagedChart) -> bool:
    """Return whether the key at `path` came with the new chart, and so may replace another."""
    had, has = (path in map(spell_path, _key_paths(chart.defaults, ())) for chart in (old, new))
    word = re.compile(rb"\b%s\b" % re.escape(path.rpartition(".")[2].encode()))
    return (has and not had) or not any(word.search(file.data) for file in old.files.values())


def _with_braces(paths: list[str]) -> list[str]:
    """Join the paths that differ only in their last key: ``a.b`` and ``a.c`` give ``a.{b,c}``."""
    groups: dict[str, list[str]] = {}
    for path in paths:
        parts = re.fullmatch(r"(\S+\.)([\w-]+)", path)
        parent, key = parts.groups() if parts else (path, "")
        groups.setdefault(parent, []).append(key)
    return [
        parent + keys[0] if len(keys) == 1 else parent + "{" + ",".join(keys) + "}"
        for parent, keys in groups.items()
    ]


def _workload_templates(tree: Tree, charts: set[str | None]) -> dict[str, str]:
    """Return the kind of workload in each template of `charts` that has one."""
    paths = (p for p in tree if "templates/" in p and chart_of(p, tree) in charts)
    return {p: kind[1].decode() for p in paths if (kind := _WORKLOAD_KIND.search(tree[p].data))}


def _added_keys(step: Step) -> dict[str, set[str]]:
    """Return the keys of the lines that a patch adds, by file."""
    added: dict[str, set[str]] = {}
    for change in step.changes:
        lines = [x.text for one in change.placed for x in one.hunk.lines if x.sign == "+"]
        keys = {re.split(r":\s", f"{line} ")[0].strip("\"' ") for line in significant(lines)}
        added.setdefault(change.path, set()).update(keys)
    return added


def _missed_templates(
    step: Step, old: Patched, tree: Tree, renames: Renames
) -> Iterator[tuple[str, str]]:
    """Yield the path and kind of each new workload that lacks what the patch gives to the others.

    A patch that adds ``priorityClassName`` to nearly all Jobs of a chart misses a new Job. One
    that adds it to nearly all workloads misses a new one of any kind.
    """
    added = _added_keys(step)
    edited = [p for p in added if p in step.before and _WORKLOAD_KIND.search(step.before[p].data)]
    times = Counter(key for path in edited for key in added[path])
    most = max(times.values(), default=0)
    if most < 2:
        return
    common_keys = {key for key in times if times[key] == most}
    old_charts = {chart_of(path, step.before) for path in edited}
    workloads = _workload_templates(step.before, old_charts)
    kinds = {workloads[p] for p in edited if p in workloads and added[p] & common_keys}
    if most < _NEARLY_ALL * sum(kind in kinds for kind in workloads.values()):
        return
    is_for_all_kinds = most >= _NEARLY_ALL * len(workloads)
    known = {renames.follow(p) for p in (*workloads, *_workload_templates(old.tree, old_charts))}
    new_charts = {chart_of(renames.follow(path), tree) for path in edited}
    for path, kind in _workload_templates(tree, new_charts).items():
        lacks_key = any(key.encode("latin-1") not in tree[path].data for key in common_keys)
        if path not in known and lacks_key and (is_for_all_kinds or kind in kinds):
            yield path, kind


def _missed_objects(trial: Trial, old: Patched, tree: Tree) -> Iterator[tuple[str, str, str]]:
    """Find new workloads that lack a field which the series gives to all others of their release.

    This sees what a patched helper adds, too. Yield the patch, the workload's template and a line.
    """
    before, after = _pods(trial.rendered(old.tree)), _pods(trial.rendered(tree))
    new = {key: pod for key, pod in after.items() if key not in before}
    if not new:
        return
    unpatched = _pods(trial.rendered(old.upstream, {release for release, _ in new}))
    for (release, label), pod in new.items():
        others = [key for key in unpatched if key[0] == release and key in before]
        if len(others) < 2:
            continue
        given = set.intersection(*(before[key].fields - unpatched[key].fields for key in others))
        for path in sorted(given - pod.fields):
            if patch := _patch_that_adds(path[-1], old):
                line = f"{patch} misses the new {label} of {release}: no {spell_path(path)}"
                yield patch, pod.template, line
                break


def _patch_that_adds(key: object, patched: Patched) -> str | None:
    """Return the name of the first patch that adds a line with `key`."""
    for step in patched.steps:
        if any(key in keys for keys in _added_keys(step).values()):
            return step.entry.name
    return None


class _Pod(NamedTuple):
    """The template file of a workload, and the fields that its pods have."""

    template: str
    fields: set[KeyPath]


def _pods(app: Installation) -> dict[tuple[str, str], _Pod]:
    """Return the pod of each workload, by its release and its ``Kind/name``."""
    pods = {}
    for rendered, resource in app.resources():
        if (path := pod_template_path(resource.body)) is not None:
            fields = set(_key_paths(dig(resource.body, *path), ()))
            pods[rendered.release.name, resource.label] = _Pod(resource.template, fields)
    return pods


def _key_paths(data: Any, path: KeyPath) -> Iterator[KeyPath]:
    """Yield the path of every key below `path`. The items of a list share the list's path."""
    if not isinstance(data, dict):
        return
    for key, value in data.items():
        yield (*path, key)
        items = value if isinstance(value, list) else [value]
        for item in items:
            yield from _key_paths(item, (*path, key))
