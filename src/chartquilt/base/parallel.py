"""Do the same work on many items side by side, in threads or in processes.

Threads suit work that waits for another program. Python runs only one of them at a time, so work
of our own goes to forked processes. Both give the results, and the first error, in the order of
the items.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from chartquilt.base import progress, settings, watchdog
from chartquilt.base.errors import ChartquiltError

T = TypeVar("T")
R = TypeVar("R")

MANY = 8
"""With fewer items than this, starting processes takes longer than it saves."""

_GRACE_SECONDS = 5
_ENDINGS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

_jobs: list[Callable[[], Any]] = []
"""In a worker process: one call for each item. It is empty in the first process."""


def in_threads(
    work: Callable[[T], R], items: Iterable[T], label: str, *, extra: int = 0
) -> list[R]:
    """Return the result of `work` on every item. `label` names the progress bar.

    `extra` adds threads beyond the number of jobs, for work that waits part of its time.
    """
    todo = list(items)
    if not todo:
        return []
    jobs = settings.current().jobs
    with ThreadPoolExecutor(jobs + extra if jobs > 1 else 1) as pool:
        try:
            futures = [pool.submit(copy_context().run, _unless_ending, work, item) for item in todo]
            _wait_for(futures, label)
        except (KeyboardInterrupt, SystemExit):
            settings.current().run.stop()
            pool.shutdown(cancel_futures=True)
            settings.current().run.stopped.clear()
            raise
    return [future.result() for future in futures]


def in_processes(work: Callable[[T], R], items: Iterable[T], label: str) -> list[R]:
    """Do as `in_threads` does, for `work` whose only effects are its result and cache entries.

    A worker inherits `work` and the items when it is forked, so only results are pickled. With
    few items, or where a fork is not safe, threads do the work.
    """
    todo = list(items)
    if len(todo) < MANY or not _can_fork():
        return in_threads(work, todo, label, extra=1)
    jobs: list[Callable[[], R]] = [partial(work, item) for item in todo]
    count = min(len(jobs), settings.current().jobs)
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, context, partial(_begin_as_worker, jobs)) as pool:
        workers = set()
        try:
            futures = [pool.submit(_run_job, index) for index in range(len(jobs))]
            workers = set(multiprocessing.active_children()) - others
            for worker in workers:
                watchdog.watch(worker.pid or 0, signal.SIGTERM)
            _wait_for(futures, label)
            return [future.result().unpack() for future in futures]
        except BrokenProcessPool:
            progress.mark_transient()
            raise ChartquiltError(
                "a worker process was killed", next="give the job more memory, or pass --jobs 1"
            ) from None
        except (KeyboardInterrupt, SystemExit):
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            pool.shutdown(cancel_futures=True)
            raise
        finally:
            for worker in workers:
                watchdog.forget(worker.pid or 0)


def _unless_ending(work: Callable[[T], R], item: T) -> R:
    settings.check_interrupted()
    return work(item)


def _wait_for(futures: Sequence[Future[Any]], label: str) -> None:
    with progress.bar(label, len(futures)) as advance:
        pending = set(futures)
        while pending:
            # A signal that another thread receives does not end a wait without a time limit.
            done, pending = wait(pending, timeout=0.2)
            advance(len(done))


def _can_fork() -> bool:
    """Return whether workers may be started.

    A fork copies one thread, and with it every lock that another thread holds, for ever. On macOS
    the system's own libraries do not survive one.
    """
    return (
        sys.platform == "linux"
        and settings.current().jobs > 1
        and threading.active_count() == 1
        and multiprocessing.parent_process() is None
    )


@dataclass
class _Outcome:
    """What a worker sends back for one item."""

    result: Any = None
    error: ChartquiltError | None = None
    messages: list[Callable[[], None]] = field(default_factory=list)
    """A worker prints nothing. These calls say in the first process what it would have said."""
    runaway_charts: dict[str, str] = field(default_factory=dict)

    def unpack(self) -> Any:
        for message in self.messages:
            message()
        settings.run_state().runaway_charts.update(self.runaway_charts)
        if self.error:
            raise self.error
        return self.result


def _begin_as_worker(jobs: list[Callable[[], Any]]) -> None:
    _jobs[:] = jobs
    for ending in _ENDINGS:
        signal.signal(ending, _end_worker)
    os.setpgid(0, 0)  # The watchdog signals process groups.
    watchdog.start_afresh()


def _run_job(index: int) -> _Outcome:
    outcome = _Outcome(runaway_charts=settings.run_state().runaway_charts)
    progress.relay_to(outcome.messages.append)
    settings.check_interrupted()
    try:
        outcome.result = _jobs[index]()
    except ChartquiltError as error:
        outcome.error = error
    return outcome


def _end_worker(*_: object) -> None:
    """Let the work unwind at its next check, so that programs and temporary folders go too."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_GRACE_SECONDS)
    settings.current().run.stop()
