"""Work on releases side by side, each as soon as those before it are done."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Literal

from chartquilt.base.errors import ChartquiltError

Done = Literal["installed", "upgraded", "unchanged", "removed", "absent"]
State = Done | Literal["failed", "stalled", "not started"]

_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class Outcome:
    release: str
    state: State
    details: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.state not in ("failed", "stalled", "not started")


Stalls = Callable[[Collection[str]], list[Outcome]]
"""Given the releases in progress: an outcome for each once none can move, and nothing till then."""


def side_by_side(
    after: Mapping[str, Collection[str]],
    work: Callable[[str], Done],
    stop: Callable[[], None],
    report: Callable[[Outcome], None],
    stalls: Stalls | None = None,
) -> list[Outcome]:
    """Do `work` on each key of `after`, once it has succeeded on those that the key lists.

    There is no limit on how many run at once, since two releases may wait for each other's pods.
    `stop` makes all `work` end early.
    """
    outcomes: dict[str, Outcome] = {}
    running: dict[str, Future[Outcome]] = {}

    def note(outcome: Outcome) -> None:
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
                        running[name] = pool.submit(_attempt, work, name)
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
        note(Outcome(name, "not started", (f"it waits for {', '.join(awaited(name))}",)))
    return [outcomes[name] for name in after]


def _attempt(work: Callable[[str], Done], name: str) -> Outcome:
    try:
        return Outcome(name, work(name))
    except ChartquiltError as error:
        return Outcome(name, "failed", tuple(map(str.strip, str(error).splitlines())))
