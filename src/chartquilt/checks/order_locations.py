"""The lines of templates, values and manifests that cause a fault in the order model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from chartquilt.base import cache
from chartquilt.charts.packaged import all_files
from chartquilt.checks import locator
from chartquilt.checks.findings import Location
from chartquilt.install.faults import Deleted, Fault
from chartquilt.install.messages import LoopSegment, segments
from chartquilt.install.model import Model, Wait
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part
from chartquilt.kube.hooks import DELETE_POLICY, HOOK, WEIGHT
from chartquilt.kube.workloads import pod_template_path
from chartquilt.yaml.data import KeyPath, dig, dig_map, merge


def of_fault(model: Model, fault: Fault) -> tuple[Location, ...]:
    if isinstance(fault, Deleted):
        return (*_annotations(fault.hook, DELETE_POLICY), of_wait(fault.wait))
    return tuple(
        dict.fromkeys(
            location for segment in segments(fault) for location in _of_segment(model, segment)
        )
    )


def of_wait(wait: Wait) -> Location:
    """The template's line if it spells the name out, else the place in the values that does."""
    return _cached(wait.part, wait.dependency, lambda: _find_wait(wait))


def of_path(part: Part, path: KeyPath) -> Location:
    """The line that wrote `path`. For a map or list, that is the line of its key."""
    value = not isinstance(dig(part.body, *path), dict | list)

    def find() -> Location:
        return locator.in_templates(part.release, part.resource, path, value=value)[0]

    return _cached(part, path, find)


def _cached(part: Part, sought: object, find: Callable[[], Location]) -> Location:
    """These rules run again after any edit, and finding a line means unpacking its chart."""
    release = locator.searched(part.release), part.release.values.data
    key = cache.key("location", release, part.resource, sought)
    return cache.memo(key, Location, find)


def _find_wait(wait: Wait) -> Location:
    part = wait.part
    path = (*(pod_template_path(part.resource.body) or ()), "spec", *wait.dependency.path)
    holder = dig_map(part.resource.body, *path)
    path += tuple(key for key in ("secretName", "claimName", "name") if key in holder)[:1]
    location = locator.in_templates(part.release, part.resource, path)[0]
    if not wait.dependency.via.startswith("DEPENDENCY_") or _spells(part, location, wait.need):
        return location
    listed = _in_values(part, wait.need)
    return (listed and locator.in_values(part.release, listed)) or location


def _of_segment(model: Model, segment: LoopSegment) -> Iterator[Location]:
    yield of_wait(segment.wait)
    if not segment.edges:
        return
    chain = [edge for edge in segment.edges if edge.reason == "dependsOn"]
    for edge in chain:
        release = model.releases[edge.source.key]
        at = "spec", "dependsOn", release.depends_on.index(edge.options[0].key)
        yield locator.in_manifests(model.app.application, release.manifest, at)
    held = segment.edges[-1].options[0]
    names = (WEIGHT, HOOK) if held.phase == segment.maker.phase and not chain else (HOOK,)
    for event in [held] if chain else [segment.maker, held]:
        yield from _annotations(event.part, *names) if event.part else ()


def _annotations(part: Part, *names: str) -> Iterator[Location]:
    for path in (("metadata", "annotations", name) for name in names):
        if dig(part.resource.body, *path) is not None:
            yield of_path(part, path)


def _spells(part: Part, location: Location, need: Need) -> bool:
    assert part.release.chart is not None
    file = all_files(part.release.chart.loaded).get(location.path or "")
    lines = file.data.decode(errors="replace").split("\n") if file else []
    line = "".join(lines[location.line - 1 : location.line]) if location.line else ""
    return {need.name or need.labels[0][1]} <= set(re.findall(r"[\w.-]+", line))


def _in_values(part: Part, need: Need) -> KeyPath | None:
    """Of the list entries that name `need`, the one whose keys read most like the pod's name."""
    assert part.release.chart is not None
    values = merge(part.release.chart.defaults, part.release.values.data)
    # OpenStack-Helm lists a Service by its key under `endpoints`.
    names = [need.name] + [
        key
        for key, endpoint in dig_map(values, "endpoints").items()
        if need.kind == "Service" and need.name in dig_map(endpoint, "hosts").values()
    ]
    found = [path for path, entry in _entries(values, ()) if _names(entry, need, names)]
    own = _words(f"{part.resource.name} {part.resource.template}")

    def likeness(path: KeyPath) -> int:
        keys = [_words(step) for step in path[:-2] if isinstance(step, str)]
        return max((len(words) for words in keys if words <= own), default=0)

    best = max(found, key=likeness, default=None)
    return best if best and (likeness(best) or len(found) == 1) else None


def _entries(data: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(data, dict):
        for key, child in data.items():
            yield from _entries(child, (*path, key))
    elif isinstance(data, list):
        for index, entry in enumerate(data):
            yield (*path, index), entry


def _names(entry: Any, need: Need, names: list[str]) -> bool:
    if need.labels:
        return dig_map(entry, "labels") == dict(need.labels)
    given = entry.get("service", entry.get("name")) if isinstance(entry, dict) else entry
    return isinstance(given, str) and given.rpartition(":")[2] in names


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))
