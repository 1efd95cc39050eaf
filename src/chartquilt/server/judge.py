"""The server's verdicts, through the cache. It starts only for objects that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from chartquilt.base import cache, progress
from chartquilt.base.once import turn
from chartquilt.server.plane import control_plane
from chartquilt.server.programs import server_version
from chartquilt.server.session import judge_on
from chartquilt.server.submission import Submission
from chartquilt.server.surroundings import Surroundings
from chartquilt.server.verdict import ServerVerdict

ServerVerdicts = list[ServerVerdict | None]
"""One for each submission; None where the server could not judge it."""


def judge(
    kubernetes: str, surroundings: Surroundings, batches: Sequence[Sequence[Submission]]
) -> list[ServerVerdicts]:
    """Return the verdicts for each batch, such as one release's objects, which is cached on its
    own.
    """
    setting = cache.key("verdicts", server_version(kubernetes), surroundings)
    keys = [cache.key(setting, batch) for batch in batches]
    with turn(setting):
        known = {
            key: cache.recall(key, ServerVerdicts) if batch else []
            for key, batch in zip(keys, batches, strict=True)
        }
        new = {key: batch for key, batch in zip(keys, batches, strict=True) if known[key] is None}
        if new:
            submissions = [one for batch in new.values() for one in batch]
            verdicts = iter(_ask_server(kubernetes, surroundings, submissions))
            for key, batch in new.items():
                known[key] = list(islice(verdicts, len(batch)))
                cache.remember(key, known[key])
    return [known[key] or [] for key in keys]


def _ask_server(
    kubernetes: str, surroundings: Surroundings, submissions: Sequence[Submission]
) -> ServerVerdicts:
    with progress.stage("API server"), control_plane(kubernetes, controllers=False) as plane:
        return judge_on(plane, surroundings, submissions)
