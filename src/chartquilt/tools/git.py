"""The one place that runs git. No hook runs, nothing prompts, and messages are in English."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR
from chartquilt.tools import process

MODES = {b"100644": REGULAR, b"100755": EXECUTABLE, b"120000": LINK}
SUBMODULE_MARK = ".chartquilt-submodule"
"""The one file in a git source's folder that is a submodule. It holds the submodule's commit."""
OTHER_REPOSITORY = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR"))
"""Git sets these for a hook, from which we may be run. They would point git elsewhere."""

_ENVIRONMENT: dict[str, str | None] = {
    **OTHER_REPOSITORY,
    **dict.fromkeys(("GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")),
    **dict.fromkeys(("GIT_NAMESPACE", "GIT_SHALLOW_FILE")),
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_NO_USER = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_CONFIG = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "maintenance.auto": "false"}


def run_git(
    folder: Path,
    *arguments: str,
    input: bytes = b"",
    check: bool = True,
    config: Mapping[str, str] | None = None,
    env: Mapping[str, str | None] | None = None,
    search_above: bool = True,
    as_user: bool = True,
    timeout: float | None = None,
) -> process.Result:
    """Run git in `folder`, with `config` and `env` added.

    Without `search_above`, the repository must be `folder` itself. Without `as_user`, none of the
    user's configuration or ``GIT_*`` variables counts.
    """
    merged = dict(_ENVIRONMENT)
    if not as_user:
        inherited = [name for name in os.environ if name.startswith("GIT_")]
        merged = {**dict.fromkeys(inherited), **merged, **_NO_USER}
    merged["GIT_ALLOW_PROTOCOL"] = (
        "file" if settings.current().offline else "file:git:http:https:ssh"
    )
    if not search_above:
        merged["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    command = ["git"]
    for name, value in {**_CONFIG, **(config or {})}.items():
        command += ["-c", f"{name}={value}"]
    command += arguments
    return process.run(
        command,
        input=input,
        cwd=folder,
        env={**merged, **(env or {})},
        check=check,
        timeout=timeout,
    )


def batch_request(ids: Sequence[str]) -> bytes:
    """Return the input of a git command that reads one object id a line."""
    return "".join(f"{id}\n" for id in ids).encode()


def read_batch(output: bytes, ids: Sequence[str], folder: Path) -> list[bytes]:
    """Return the contents of the objects `ids`, from the output of ``cat-file --batch``."""
    stream, objects = io.BytesIO(output), []
    for id in ids:
        size = stream.readline().split()[-1]
        if not size.isdigit():
            raise ChartquiltError(f"the repository in {folder} has lost object {id}")
        objects.append(stream.read(int(size) + 1)[:-1])
    return objects
