"""The lines of templates, values and manifests that cause a fault in the order model."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base import cache
from chartquilt.checks import locator
from chartquilt.checks.findings import Location
from chartquilt.install.faults import Deleted, Fault
from chartquilt.install.messages import LoopSegment, segments
from chartquilt.install.model import Model, Wait
from chartquilt.install.parts import Part
from chartquilt.kube.hooks import DELETE_POLICY, HOOK, WEIGHT
from chartquilt.kube.workloads import pod_template_path
from chartquilt.yaml.data import KeyPath, dig, dig_map


def of_fault(model: Model, fault: Fault) -> tuple[Location, ...]:
    if isinstance(fault, Deleted):
        return (*_annotations(fault.hook, DELETE_POLICY), of_wait(fault.wait))
    return tuple(
        dict.fromkeys(
            location for segment in segments(fault) for location in _of_segment(model, segment)
        )
    )


def of_wait(wait: Wait) -> Location:
    """Return the line, of a template or of the values, that names what a pod waits for."""
    part = wait.part
    path = (*(pod_template_path(part.body) or ()), "spec", *wait.dependency.path)
    holder = dig_map(part.body, *path)
    if wait.dependency.is_declared:
        word = wait.need.name or next((label for _, label in wait.need.labels), "")
        return of_path(part, (*path, "value") if holder else path, word)
    names = [key for key in ("secretName", "claimName", "name") if key in holder]
    return of_path(part, (*path, *names[:1]))


def of_path(part: Part, path: KeyPath, word: str = "") -> Location:
    """Return the line that wrote `path`, or a `word` there. A map or list is found by its key."""

    def find() -> Location:
        return locator.in_templates(part.release, part.request, part.resource, path, word=word)[0]

    # These rules run again after any edit, and finding a line means reading a whole trace.
    release = locator.searched(part.release), part.request
    return cache.memo(cache.key("location", release, part.resource, path, word), Location, find)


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
