"""The one place that knows how to run Helm. There are three ways:

- `run_helm` works on charts alone: no cluster, and none of the user's settings or plugins;
- `run_with_logins` reaches a registry, with the user's logins and credential helpers;
- `environment` is for a Helm that `children` starts against one cluster.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from chartquilt.base import limits, progress, settings
from chartquilt.base.text import shorten
from chartquilt.tools import binaries, process
from chartquilt.tools.process import SHORT_LIVED

_HOMES = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR", "TMPDIR")


def environment(folder: Path, kubeconfigs: Sequence[Path] = ()) -> dict[str, str]:
    """Return the whole environment of a Helm that keeps its files in `folder`.

    It knows only the clusters of `kubeconfigs`. Plugins are looked for in ``folder/plugins``.
    """
    # HELM_KUBEAPISERVER and its like would lead Helm to another cluster than the named one.
    env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    files = os.pathsep.join(map(str, kubeconfigs or [folder / "no-cluster"]))
    return env | dict.fromkeys(_HOMES, str(folder)) | {"KUBECONFIG": files}


def run_helm(
    major: int, arguments: Sequence[str], folder: Path, *, chart: str = ""
) -> process.Result:
    """Run Helm in the scratch `folder`, within the limits on time, memory and output.

    Beyond a limit it raises `process.LimitError`. `chart` is the digest of the chart that Helm
    works on: once that has broken a limit, the rest of the run gets the same error at once.
    """
    runaways = settings.run_state().runaway_charts
    if chart in runaways:
        progress.mark_transient()
        raise process.LimitError(runaways[chart])
    env = {**dict.fromkeys(os.environ), **environment(folder), **SHORT_LIVED, "TZ": "UTC"}
    # Our own work decides what runs next, so it goes first; nothing waits for a lint.
    nice = 10 if arguments[0] == "lint" else 5
    command = [str(binaries.helm(major).path), *arguments]
    try:
        result = process.run(command, cwd=folder, env=env, check=False, nice=nice, bounded=True)
    except process.LimitError as error:
        error.message += ": look for a loop or an include without end in the chart's templates"
        if chart:
            runaways[chart] = error.message
        raise
    if not result.status:
        return result
    # Lint prints its errors on standard output.
    stdout = _without_recursion(result.text).encode() if arguments[0] == "lint" else result.stdout
    return replace(result, stdout=stdout, stderr=_without_recursion(result.stderr))


def run_with_logins(major: int, arguments: Sequence[str], folder: Path) -> process.Result:
    """Run Helm in the scratch `folder` with the user's own settings, to pull or push a chart."""
    command = [str(binaries.helm(major).path), *arguments]
    # Helm's debug output would show the Authorization header. A push records a time in its zone.
    env = {"HELM_DEBUG": None, "TZ": "UTC"}
    return process.run(command, cwd=folder, env=env, timeout=limits.REGISTRY_SECONDS, check=False)


def error_message(stderr: str) -> str:
    """Return Helm's error on one line,
    without the log before it or the advice and stack after it.
    """
    cause = re.split(r"^Error: ", stderr, maxsplit=1, flags=re.MULTILINE)[-1]
    # Under --debug, Helm 3 repeats the error with a stack trace.
    cause = re.split(r"^helm\.go:\d+: |Use --debug flag", cause, flags=re.MULTILINE)[0]
    return " ".join(cause.split()).removeprefix("UPGRADE FAILED: ")


def _without_recursion(output: str) -> str:
    """For a helper that includes itself, Helm quotes each of 1,000 calls, on one line or many."""
    if "nested reference name" not in output:
        return output
    messages = re.split(r"(?m)^(?=Error[: ]|\[[A-Z]+\] |==> |\d+ chart\(s\) linted)", output)
    return "".join(
        shorten(" ".join(message.split()), 600) + "\n"
        if "nested reference name" in message
        else message
        for message in messages
    )
