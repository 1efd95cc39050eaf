"""Work side by side in threads, for what waits on a program. `workers` is for our own work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from chartquilt.base import process, progress, settings

T = TypeVar("T")
R = TypeVar("R")


def _unless_ending(work: Callable[[T], R], item: T) -> R:
    settings.check_interrupted()
    return work(item)


def each(work: Callable[[T], R], items: Iterable[T], label: str, *, extra: int = 0) -> list[R]:
    """`work` on every item, with results, and the first error, in the order of `items`.

    `extra` adds threads beyond the number of jobs, for work that waits part of its time.
    """
    todo = list(items)
    if not todo:
        return []
    jobs = settings.current().jobs
    threads = jobs + extra if jobs > 1 else 1
    pool = ThreadPoolExecutor(threads)
    try:
        with progress.bar(label, len(todo)) as advance:
            futures = [pool.submit(copy_context().run, _unless_ending, work, item) for item in todo]
            for future in futures:
                future.add_done_callback(lambda _: advance(1))
            # A signal that another thread receives does not end a wait without a time limit.
            while wait(futures, timeout=0.2).not_done:
                pass
            return [future.result() for future in futures]
    except (KeyboardInterrupt, SystemExit):
        with process.stopping():
            pool.shutdown(cancel_futures=True)
        raise
    finally:
        pool.shutdown()
