"""A live copy of part of a cluster, kept up by watches."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from lightkube.operators import not_equal

from chartquilt.base.errors import ChartquiltError
from chartquilt.kube.apis import Object
from chartquilt.server import client

_ATTEMPTS = 20
_FIELDS: dict[client.Kind, dict[str, Any]] = {
    client.SECRET: {"type": not_equal("helm.sh/release.v1")},
    client.EVENT: {"reason": "FailedCreate"},
}

ObjectsByName = dict[tuple[str, str], Object]


@dataclass(frozen=True)
class Snapshot:
    """The cluster at one moment."""

    kinds: dict[str, ObjectsByName]
    changed_at: float

    def all(self, kind: str) -> Iterable[Object]:
        """Return every object of a kind that is watched."""
        return self.kinds[kind].values()

    def get(self, kind: str, namespace: str, name: str) -> Object | None:
        """Return one object, or None if it is absent or its kind is not watched."""
        return self.kinds.get(kind, {}).get((namespace, name))


class Mirror:
    """Watches some kinds, and keeps the latest state of their objects."""

    def __init__(self, cluster: client.Cluster, kinds: Iterable[client.Kind]) -> None:
        self.changed = threading.Event()
        self.failure: ChartquiltError | None = None
        self._cluster = cluster
        self._kinds: dict[str, ObjectsByName] = {}
        self._changed_at = time.monotonic()
        self._listener: Callable[[Object], None] | None = None
        self._closed = threading.Event()
        self._guard = threading.Lock()
        for kind in kinds:
            self._kinds[kind.name] = {}
            # A watch cannot be called off: it ends with the server.
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()

    def view(self) -> Snapshot:
        """Return a copy of the present state."""
        with self._guard:
            return Snapshot(
                {kind: dict(found) for kind, found in self._kinds.items()}, self._changed_at
            )

    @contextmanager
    def listening(self, listener: Callable[[Object], None]) -> Iterator[None]:
        """Call `listener` with each new state of an object, however short-lived."""
        self._listener = listener
        try:
            yield
        finally:
            self._listener = None

    def close(self) -> None:
        """Let each watch end when it next fails."""
        self._closed.set()

    def _follow(self, kind: client.Kind) -> None:
        for _ in range(_ATTEMPTS):
            try:
                for event, obj in self._cluster.watch(kind, _FIELDS.get(kind, {})):
                    self._note(kind, event, obj)
            # lightkube raises a RuntimeError once its client is closed.
            except (ChartquiltError, RuntimeError) as error:
                cause = str(error)
            if self._closed.wait(0.2):
                return
            with self._guard:
                self._kinds[kind.name] = {}
                self._changed_at = time.monotonic()
        self.failure = ChartquiltError(f"the watch on {kind.plural} keeps failing: {cause}")

    def _note(self, kind: client.Kind, event: str, obj: Object) -> None:
        key = client.namespace_of(obj), client.name_of(obj)
        if (listener := self._listener) and event != "DELETED":
            # Closed output is for the main thread to find and report.
            with suppress(OSError):
                listener(obj)
        with self._guard:
            if event == "DELETED":
                self._kinds[kind.name].pop(key, None)
            else:
                self._kinds[kind.name][key] = obj
            # A controller repeats its complaint for ever, and that is no progress.
            if kind is not client.EVENT:
                self._changed_at = time.monotonic()
        self.changed.set()
