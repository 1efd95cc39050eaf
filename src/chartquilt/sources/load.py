"""The sources of a project and the charts that they depend on, as the lock pins them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from chartquilt.base import cache, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import turn
from chartquilt.base.tree import Tree
from chartquilt.project import lock
from chartquilt.project.lock import ArchivePin, ChartPin, GitPin, Pin
from chartquilt.project.project import Project
from chartquilt.sources import archives, git
from chartquilt.sources.pins import Pins, allow_change
from chartquilt.sources.remote import connect
from chartquilt.sources.submodules import with_empty_marked
from chartquilt.tools.download import download, public

T = TypeVar("T")


@dataclass(frozen=True)
class _Found:
    identity: str
    load: Callable[[], Tree]


class Sources:
    """Fetches the sources and dependencies of one run, each once. Threads may share it.

    `relock` pins every source but a folder, and asks again what each ref and constraint means,
    as far as ``--locked`` and ``--offline`` allow. With `only`, it asks again for that name alone.
    """

    def __init__(self, project: Project, *, relock: bool = False, only: str | None = None) -> None:
        self.project = project
        self._pins_all = relock and not settings.current().locked
        afresh = self._pins_all and not settings.current().offline
        self.pins = Pins(project, afresh=afresh, only=only)
        self._results: dict[object, Any] = {}

    def identity(self, name: str) -> str:
        """Return a digest that decides the source's content.

        A pinned source is not loaded for it.
        """
        return self._found(name).identity

    def tree(self, name: str) -> Tree:
        """Return the source's files, unpatched."""
        with self._at(name):
            return self._once(("tree", name), self._found(name).load)

    def dependency(self, name: str, constraint: str, repository: str) -> bytes:
        """Return the archive of a chart's dependency, from a Helm repository or an OCI registry."""
        return self._once(
            (name, constraint, repository),
            lambda: self._chart_archive(self._chart(name, constraint, repository), repository),
        )

    def prefer(self, name: str, constraint: str, repository: str, version: str) -> None:
        """Let `version` meet a dependency, unless the lock has a pin for it."""
        address = public(repository).rstrip("/")
        if self.pins.get((name, address, constraint)) is None:
            version, data = self._pull(name, version, repository)
            pin = ChartPin(
                source="", chart=name, repository=address, constraint=constraint,
                version=version, sha256=archives.keep(data),
            )  # fmt: skip
            self.pins.use(pin)

    def digest_of_lock(self) -> str:
        """Return a digest of the dependencies' pins, those of this run so far included."""
        pins = sorted(repr(pin) for pin in self.pins.current if not pin.source)
        return cache.sha256(repr(pins).encode())

    def finish(self) -> None:
        """Record the pins that the lock lacked. Without any, no lock is written."""
        self.pins.save()

    def _once(self, key: object, work: Callable[[], T]) -> T:
        with turn((id(self), key)):
            if key not in self._results:
                self._results[key] = work()
            result: T = self._results[key]
            return result

    @contextmanager
    def _at(self, name: str) -> Iterator[None]:
        """Give an error that has no place that of the source."""
        try:
            yield
        except ChartquiltError as error:
            if error.file is None:
                error.message = f"source {name}: {error.message}"
                error.file = self.project.file.name
                error.line = self.project.nodes.line_of("sources", name)
            raise

    def _found(self, name: str) -> _Found:
        with self._at(name):
            return self._once(("found", name), partial(self._find, name))

    def _find(self, name: str) -> _Found:
        source = self.project.config.sources[name]
        if source.git and source.ref:
            return self._git(name, source.git, source.ref)
        if source.archive and source.sha256:
            return self._archive(name, source.archive, source.sha256.lower())
        if source.helm and source.chart and source.chart_version:
            pin = self._chart(source.chart, source.chart_version, source.helm, name)
            read = partial(self._chart_archive, pin, source.helm)
            label = f"{pin.chart}-{pin.version}.tgz"
            return _Found(pin.sha256, partial(archives.unpack, pin.sha256, label, read))
        tree = self.project.read_folder(source.path or "", ("sources", name, "path"))
        tree = with_empty_marked(tree, self.project.root / (source.path or ""))
        return _Found(tree.digest, lambda: tree)

    def _pinned_by_config(self, pin: Pin) -> None:
        """Such a source needs no entry in the lock, but one that is there must not go stale."""
        entry = self.pins.get(pin.source)
        if entry not in (None, pin):
            allow_change("the pin that the configuration has now")
        if entry or self._pins_all:
            self.pins.use(pin)

    def _git(self, name: str, address: str, ref: str) -> _Found:
        if not ref.isprintable():
            raise self.project.error(("sources", name, "ref"), f"cannot be {ref!r}")
        root, shown = self.project.root, public(address)
        if re.fullmatch(lock.COMMIT, ref.lower()):
            commit = ref.lower()
            self._pinned_by_config(GitPin(name, shown, ref, commit))
        else:
            pin = self.pins.get(name)
            if isinstance(pin, GitPin) and (pin.repository, pin.ref) == (shown, ref):
                commit = pin.commit
            else:
                allow_change(f"the commit of {ref}")
                commit = git.commit_of(address, ref, root)
            self.pins.use(GitPin(name, shown, ref, commit))
        return _Found(commit, partial(git.marked_tree_of, address, commit, root))

    def _archive(self, name: str, address: str, sha256: str) -> _Found:
        label = public(address)
        self._pinned_by_config(ArchivePin(name, label, sha256))

        def checked(data: bytes) -> bytes:
            if (found := cache.sha256(data)) != sha256:
                file, line = self.project.place("sources", name, "sha256")
                raise ChartquiltError(
                    f"{label} does not have the sha256 of source {name}",
                    file=file,
                    line=line,
                    details=[f"expected {sha256}", f"found    {found}"],
                    next="find out why it changed; if it is the archive you want, put its sha256",
                )
            return data

        if "://" in address and not address.startswith("file://"):
            read = partial(archives.obtain, sha256, label, lambda: checked(download(address)))
            return _Found(sha256, partial(archives.unpack, sha256, label, read))
        # A file is checked on every run, or the cache would hide that it has changed.
        path = unquote(urlsplit(address).path) if "://" in address else address
        mirrored = not os.path.exists(self.project.root / path) and archives.from_mirror(sha256)
        data = mirrored or checked(self.project.read(path, ("sources", name, "archive")))
        return _Found(sha256, partial(archives.unpack, sha256, label, lambda: data))

    def _chart(self, chart: str, constraint: str, repository: str, source: str = "") -> ChartPin:
        request = chart, public(repository).rstrip("/"), constraint
        pin = self.pins.get(source or request)
        if not isinstance(pin, ChartPin) or (pin.chart, pin.repository, pin.constraint) != request:
            allow_change(f"{chart} {constraint} from {request[1]}")
            version, data = self._pull(chart, constraint, repository)
            pin = ChartPin(
                source=source, chart=chart, repository=request[1], constraint=constraint,
                version=version, sha256=archives.keep(data),
            )  # fmt: skip
        self.pins.use(pin)
        return pin

    def _chart_archive(self, pin: ChartPin, repository: str) -> bytes:
        def fetch() -> bytes:
            version, data = self._pull(pin.chart, pin.version, repository)
            _require(pin, version, data)
            return data

        return archives.obtain(pin.sha256, f"{pin.chart} {pin.version}", fetch)

    def _pull(self, chart: str, constraint: str, repository: str) -> tuple[str, bytes]:
        helm = self.project.config.target.helm
        remote = self._once(("remote", repository), lambda: connect(repository, helm))
        pulled = remote.pull(chart, constraint)
        same = chart, public(repository).rstrip("/"), pulled.version
        for pin in self.pins.locked:
            if isinstance(pin, ChartPin) and (pin.chart, pin.repository, pin.version) == same:
                _require(pin, pulled.version, pulled.data)
        pulled.verify()
        return pulled.version, pulled.data


def _require(pin: ChartPin, version: str, data: bytes) -> None:
    if version != pin.version:
        raise ChartquiltError(
            f"{pin.repository} no longer has {pin.chart} {pin.version}",
            file=lock.FILE_NAME,
            next="supply its archive with --mirror, or move the pin with: chartquilt lock",
        )
    if (found := cache.sha256(data)) != pin.sha256:
        raise ChartquiltError(
            f"{pin.chart} {pin.version} in {pin.repository} was republished with other content",
            file=lock.FILE_NAME,
            details=[f"locked sha256 {pin.sha256}", f"served sha256 {found}"],
            next="find out why; to accept it, remove its entry and run: chartquilt lock",
        )
