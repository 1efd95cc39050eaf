"""Work on releases side by side, each as soon as those before it are done."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from typing import Literal

from chartquilt.base.errors import ChartquiltError

Done = Literal["installed", "upgraded", "unchanged", "removed", "absent", "skipped"]
ReleaseState = Done | Literal["failed", "stalled", "not started"]

_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class ReleaseOutcome:
    """An outcome says how the work on one release ended."""

    release: str
    state: ReleaseState
    details: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the releases that wait for this one may start."""
        return self.state not in ("failed", "stalled", "not started")


Stalls = Callable[[Collection[str]], list[ReleaseOutcome]]
"""Given the releases in progress: an outcome for each once none can move, and nothing till then."""


def side_by_side(
    after: Mapping[str, Collection[str]],
    work: Callable[[str], Done],
    stop: Callable[[], None],
    report: Callable[[ReleaseOutcome], None],
    stalls: Stalls | None = None,
) -> list[ReleaseOutcome]:
    """Do `work` on each key of `after`, once it has succeeded on those that the key lists.

    There is no limit on how many run at once, since two releases may wait for each other's pods.
    `stop` makes all `work` end early.
    """
    outcomes: dict[str, ReleaseOutcome] = {}
    running: dict[str, Future[ReleaseOutcome]] = {}

    def note(outcome: ReleaseOutcome) -> None:
        running.pop(outcome.release, None)
        outcomes[outcome.release] = outcome
        report(outcome)

    def awaited(name: str) -> list[str]:
        return [other for other in after[name] if other not in outcomes or not outcomes[other].ok]

    with ThreadPoolExecutor(max(1, len(after))) as pool:
        try:
            while True:
                for name in after:
                    if name not in outcomes and name not in running and not awaited(name):
                        running[name] = pool.submit(copy_context().run, _attempt, work, name)
                if not running:
                    break
                done = wait(running.values(), _TICK_SECONDS, FIRST_COMPLETED).done
                for future in done:
                    note(future.result())
                if stalls and not done and (stalled := stalls(list(running))):
                    stop()
                    for outcome in stalled:
                        note(outcome)
        except BaseException:
            stop()
            raise
    for name in [name for name in after if name not in outcomes]:
        note(ReleaseOutcome(name, "not started", (f"it waits for {', '.join(awaited(name))}",)))
    return [outcomes[name] for name in after]


def _attempt(work: Callable[[str], Done], name: str) -> ReleaseOutcome:
    try:
        return ReleaseOutcome(name, work(name))
    except ChartquiltError as error:
        return ReleaseOutcome(name, "failed", tuple(map(str.strip, str(error).splitlines())))
