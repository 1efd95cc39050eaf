"""chartquilt.lock: what each request of the configuration and its charts came to."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.project.config import Text
from chartquilt.project.project import Project, load_project
from chartquilt.project.reader import read_typed
from chartquilt.yaml import write as yamlwrite

FILE_NAME = "chartquilt.lock"
COMMIT = r"[0-9a-f]{40}([0-9a-f]{24})?"

_HEADER = "# Written by chartquilt. Commit this file; `chartquilt lock` moves its pins.\n"

Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z", description="It takes 64 hex digits.")]
CommitId = Annotated[str, Meta(pattern=rf"^{COMMIT}\Z", description="It takes a whole commit id.")]


class GitPin(Struct, frozen=True, order=True):
    """This pins a git source's ref to a commit."""

    source: Text
    repository: Text
    ref: Text
    commit: CommitId


class ArchivePin(Struct, frozen=True, order=True):
    """This pins an archive source to its digest."""

    source: Text
    archive: Text
    sha256: Sha256


class ChartPin(Struct, frozen=True, kw_only=True, omit_defaults=True, order=True):
    """This pins a chart's constraint to a version and a digest."""

    source: str = ""
    """Empty for a chart's dependency."""
    chart: Text
    repository: Text
    constraint: str
    version: Text
    sha256: Sha256


Pin = GitPin | ArchivePin | ChartPin


class Lock(Struct, frozen=True, omit_defaults=True):
    """This is the shape of chartquilt.lock."""

    format: Literal[1]
    git: tuple[GitPin, ...] = ()
    archives: tuple[ArchivePin, ...] = ()
    charts: tuple[ChartPin, ...] = ()


def read_lock(project: Project) -> frozenset[Pin]:
    """Return the project's pins; none where it has no lock."""
    if not os.path.lexists(project.root / FILE_NAME):
        return frozenset()
    try:
        lock, _ = read_typed(project.read(FILE_NAME, ("lock",)), FILE_NAME, Lock)
    except UsageError as error:
        error.next = f"restore {FILE_NAME} from git, or delete it and run: chartquilt lock"
        raise
    pins: tuple[Pin, ...] = (*lock.git, *lock.archives, *lock.charts)
    return frozenset(pins)


def other_clusters(project: Project) -> list[Project]:
    """Return the projects for the repository's other clusters: they lie beside it, and share its
    lock.
    """
    if not project.config.manifests:
        return []
    others = []
    for file in sorted(project.root.glob("*.y*ml")):
        with suppress(ChartquiltError, OSError):
            if file != project.file and re.search(rb"\bmanifests['\"]?:", disk.read_file(file)):
                others.append(load_project(str(file)))
    return others


def write_lock(project: Project, pins: frozenset[Pin]) -> None:
    """Replace the project's lock with one that holds `pins`."""
    disk.write_atomic(project.root / FILE_NAME, lock_bytes(pins))


def lock_bytes(pins: frozenset[Pin]) -> bytes:
    """Return the content of a lock that holds `pins`, sorted."""
    lock = Lock(
        format=1,
        git=tuple(sorted(pin for pin in pins if isinstance(pin, GitPin))),
        archives=tuple(sorted(pin for pin in pins if isinstance(pin, ArchivePin))),
        charts=tuple(sorted(pin for pin in pins if isinstance(pin, ChartPin))),
    )
    return (_HEADER + yamlwrite.dump(msgspec.to_builtins(lock))).encode()


def describe(pin: Pin) -> str:
    """Return one line on `pin`, for people."""
    match pin:
        case GitPin():
            return f"source {pin.source}: {pin.ref} is commit {pin.commit}"
        case ArchivePin():
            return f"source {pin.source}: sha256 {pin.sha256}"
    owner = f"source {pin.source}" if pin.source else "dependency"
    return f"{owner}: {pin.chart} {pin.version}, sha256 {pin.sha256}"
