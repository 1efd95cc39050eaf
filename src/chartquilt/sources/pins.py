"""The pins of one run: those that the lock holds, and those that the run adds."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from chartquilt.base import progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.project import lock
from chartquilt.project.lock import ChartPin, Pin
from chartquilt.project.project import Project


class Pins:
    """The lock as one run sees it. It is safe to share between threads."""

    def __init__(self, project: Project, *, afresh: bool, only: str | None = None) -> None:
        """`afresh` lets every pin move, or with `only` those that go by that name."""
        self._project = project
        self._guard = threading.Lock()
        self._used: dict[object, Pin] = {}
        self.locked = lock.read_lock(project)
        moving = {pin for pin in self.locked if afresh and only in (None, name_of(project, pin))}
        self._binding = _by_slot(self.locked - moving)

    @lazy
    def _sharing(self) -> list[Project]:
        return [self._project, *lock.other_clusters(self._project)]

    def get(self, slot: object) -> Pin | None:
        """Return the pin of a source's name, or of a dependency's (chart, repository,
        constraint).
        """
        with self._guard:
            return self._used.get(slot) or self._binding.get(slot)

    def use(self, pin: Pin) -> None:
        """Note that this run relies on `pin`."""
        with self._guard:
            self._used[_slot(pin)] = pin

    def keep(self, pins: Iterable[Pin]) -> None:
        """Hold on to those of another project's `pins` that this run has not replaced."""
        with self._guard:
            self._used = {_slot(pin): pin for pin in pins} | self._used

    @property
    def used(self) -> frozenset[Pin]:
        """The pins that this run has relied on."""
        with self._guard:
            return frozenset(self._used.values())

    @property
    def of_dependencies(self) -> tuple[ChartPin, ...]:
        """Those of the used pins that are for a chart's dependency, sorted."""
        charts = (pin for pin in self.used if isinstance(pin, ChartPin) and not pin.source)
        return tuple(sorted(charts, key=lock.describe))

    @property
    def with_unreached(self) -> frozenset[Pin]:
        """The pins that were used, and the lock's pins of charts that no used one replaces."""
        with self._guard:
            charts = {_slot(pin): pin for pin in self.locked if not pin.source}
            return frozenset((charts | self._used).values())

    @property
    def current(self) -> frozenset[Pin]:
        """What the lock should hold. A build may not have looked at every pin, so those stay."""
        with self._guard:
            pins = (self._binding | self._used).values()
        sources = (item for one in self._sharing for item in one.config.sources.items())
        pinnable = {name for name, source in sources if not source.path}
        return frozenset(pin for pin in pins if not pin.source or pin.source in pinnable)

    def save(self) -> None:
        """Write the lock if this run used a pin that it lacks."""
        if added := self.used - self.locked:
            lines = sorted(map(lock.describe, added))
            allow_change("; ".join(lines))
            lock.write_lock(self._project, self.current)
            self.locked = self.current
            for line in lines:
                progress.say(f"pinned in {lock.FILE_NAME}: {line}")


def name_of(project: Project, pin: Pin) -> str:
    """Return what ``lock --source`` calls a pin: its source, else its chart if no source has that
    name.
    """
    if pin.source:
        return pin.source
    if isinstance(pin, ChartPin) and pin.chart not in project.config.sources:
        return pin.chart
    return ""


def allow_change(missing: str) -> None:
    """Raise an error under ``--locked``, which says that the lock lacks `missing`."""
    if settings.current().locked:
        raise ChartquiltError(
            f"--locked forbids a change to {lock.FILE_NAME}, which lacks {missing}",
            next=f"run chartquilt lock, and commit {lock.FILE_NAME}",
        )


def _slot(pin: Pin) -> object:
    if isinstance(pin, ChartPin) and not pin.source:
        return pin.chart, pin.repository, pin.constraint
    return pin.source


def _by_slot(pins: frozenset[Pin]) -> dict[object, Pin]:
    slots: dict[object, Pin] = {}
    for pin in sorted(pins, key=lock.describe):
        if (other := slots.setdefault(_slot(pin), pin)) != pin:
            raise ChartquiltError(
                "one thing is pinned twice",
                file=lock.FILE_NAME,
                details=map(lock.describe, (other, pin)),
                next="remove one of the entries, or run: chartquilt lock",
            )
    return slots
