"""Our own work on every core, in forked copies of this process.

Threads run Python one at a time. A worker inherits all that was read before it began, gets the
number of an item, and sends back the result, so only results are pickled. It prints nothing:
`progress` hands its messages to the process that started it.

Workers change nothing but time. Where forking is not safe, threads do the work, and an item on
which a worker fails is done again here, where its error then arises in the usual order.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from chartquilt.base import cache, parallel, process, progress, settings, watchdog

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")

_ENOUGH = 8
_REMEMBERED = 4000
_GRACE_SECONDS = 5
_FAILED = "failed"
_ENDINGS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def are_worthwhile(purpose: str, inputs: Iterable[object]) -> bool:
    """Whether many of `inputs` are new to this cache, so that there is real work to share."""
    return len(new_among(purpose, inputs, lambda one: one)) >= _ENOUGH


def new_among(purpose: str, items: Iterable[T], inputs: Callable[[T], object]) -> list[T]:
    """The items whose `inputs` this cache has not met: a guess at what it cannot answer.

    There are none among few items, or where no worker can be had.
    """
    keyed = [(cache.key(inputs(item))[:16], item) for item in items]
    if len(keyed) < _ENOUGH:
        return []
    name = cache.key("seen", purpose)
    seen = dict.fromkeys(cache.recall(name, list[str]) or ())
    new = {key: item for key, item in keyed if key not in seen}
    if new:
        cache.remember(name, [*seen, *new][-_REMEMBERED:])
    return list(new.values()) if new and _can_fork() else []


def if_many(work: Callable[[T], R], items: Iterable[T], label: str) -> list[R]:
    """`each`, or with few items `parallel.each`."""
    todo = list(items)
    return (each if len(todo) >= _ENOUGH else parallel.each)(work, todo, label)


def each(work: Callable[[T], R], items: Iterable[T], label: str) -> list[R]:
    """As `parallel.each`, for `work` whose only effects are its result and the cache's entries."""
    todo = list(items)
    if len(todo) < 2 or not _can_fork():
        return parallel.each(work, todo, label)
    from multiprocessing.connection import wait

    results: dict[int, R] = {}
    waiting = iter(range(len(todo)))
    with ExitStack() as stack:
        count = min(len(todo), settings.current().jobs)
        started = (stack.enter_context(_worker(work, todo, jobs=1)) for _ in range(count))
        busy = {pipe: n for pipe in filter(None, started) if (n := _give(pipe, waiting)) >= 0}
        # The display has a thread, so it may begin only after the last fork.
        with progress.bar(label, len(todo)) as advance:
            while busy:
                for ready in wait(list(busy)):
                    pipe: Any = ready
                    if (answer := _receive(pipe)) is not None:
                        index = busy.pop(pipe)
                        advance(1)
                        if answer != _FAILED:
                            results[index] = answer[0]
                            if (following := _give(pipe, waiting)) >= 0:
                                busy[pipe] = following
    left = [index for index in range(len(todo)) if index not in results]
    results |= zip(left, parallel.each(work, [todo[n] for n in left], label), strict=True)
    return [results[index] for index in range(len(todo))]


@contextmanager
def ahead(works: Iterable[Callable[[], object]], label: str) -> Iterator[Callable[[], None]]:
    """Let a worker fill the cache with `works`, if one can be had. Yields the wait for its end."""
    work = list(works)
    with ExitStack() as stack:
        jobs = settings.current().jobs
        pipe = (
            stack.enter_context(_worker(_in_turn, [work], jobs)) if work and _can_fork() else None
        )
        running = [pipe] if pipe and _give(pipe, iter([0])) == 0 else []

        def finish() -> None:
            if running:
                pipe = running.pop()
                with progress.bar(label):
                    while _receive(pipe) is None:
                        pass
                _give(pipe, iter(()))

        yield finish


def _in_turn(works: list[Callable[[], object]]) -> None:
    for work in works:
        work()


def _can_fork() -> bool:
    """A fork copies one thread, and with it every lock that another thread holds, for ever.

    On macOS the system's own libraries do not survive one.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if (
        sys.platform != "linux"
        or settings.current().jobs < 2
        or not is_main
        or progress.is_relayed()
    ):
        return False
    with suppress(OSError):
        # A thread that has just been told to end needs a moment.
        for _ in range(20):
            if len(os.listdir("/proc/self/task")) == 1:
                return True
            time.sleep(0.001)
    return False


@contextmanager
def _worker(
    work: Callable[[T], object], items: Sequence[T], jobs: int
) -> Iterator[Connection | None]:
    """The pipe to a new worker, which is ended on the way out; None if the system refuses one."""
    from multiprocessing.connection import Pipe

    # Until the worker has its own handlers, a signal would unwind our stack in it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    pid, ours = 0, None
    with suppress(OSError):
        ours, theirs = Pipe()
        with theirs:
            if (pid := os.fork()) == 0:
                ours.close()
                _serve(theirs, work, items, jobs)
        os.setpgid(pid, pid)
        watchdog.watch(pid, signal.SIGTERM)
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield ours if pid else None
    finally:
        if ours:
            ours.close()
        if pid:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGTERM)
                watchdog.forget(pid)
                os.waitpid(pid, 0)


def _give(pipe: Connection, waiting: Iterator[int]) -> int:
    """The number of the item that the worker now has. At -1 there is none, and it ends."""
    with suppress(OSError):
        pipe.send(index := next(waiting, -1))
        return index
    return -1


def _receive(pipe: Connection) -> Any:
    """A result in a tuple, or `_FAILED`; None after a message, which is passed on."""
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        return _FAILED
    if callable(message):
        message()
        return None
    answer, runaways = message
    settings.run_state().runaway_charts.update(runaways)
    return answer


def _serve(
    pipe: Connection, work: Callable[[T], object], items: Sequence[T], jobs: int
) -> NoReturn:
    guard = threading.Lock()

    def send(message: object) -> None:
        with guard:
            pipe.send(message)

    try:
        gc.freeze()  # A collection would write to every inherited page, and so copy it.
        watchdog.start_afresh()
        for ending in _ENDINGS:
            signal.signal(ending, _end)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        progress.relay_to(send)
        with settings.override(jobs=jobs):
            runaways = settings.run_state().runaway_charts
            for index in iter(pipe.recv, -1):
                try:
                    send(((work(items[index]),), runaways))
                except Exception:
                    send((_FAILED, runaways))
    finally:
        try:
            watchdog.dismiss()
        finally:
            os._exit(0)


def _end(*_: object) -> None:
    """Let the work unwind at its next check, so that programs and temporary folders go too."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_GRACE_SECONDS)
    run = settings.current().run
    run.stopped.set()
    for child in list(run.programs):
        process.send_signal(child, signal.SIGKILL)
