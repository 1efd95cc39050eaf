"""The tasks that act on a cluster: a throw-away one, or one that is named."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.text import count, printable, printable_json
from chartquilt.tasks.command import choice, command, emit, pairs
from chartquilt.tasks.validate import PROFILE, TARBALL

if TYPE_CHECKING:
    from chartquilt.cluster.schedule import ReleaseOutcome
    from chartquilt.cluster.wait import Survey
    from chartquilt.server.client import Cluster
    from chartquilt.workspace import Workspace

_CLUSTER = {
    "kubeconfig": "The cluster's kubeconfig file. This or --context is required.",
    "context": "A context in --kubeconfig, else in $KUBECONFIG or ~/.kube/config.",
    "tarball": TARBALL,
}
_DURATION = "Seconds, or such as 90s, 10m, 1h30m."


@command(
    "cluster.rehearse",
    {
        "tarball": TARBALL,
        "from_": "A tarball or git revision to install first, so that the upgrade is tried.",
        "profile": PROFILE,
    },
)
def rehearse(
    config: str | None = None,
    tarball: str | None = None,
    from_: str | None = None,
    profile: str | None = None,
) -> int:
    """Install and remove the application on a throw-away control plane. No container runs."""
    from chartquilt.cluster.rehearse import rehearse
    from chartquilt.workspace import Workspace

    workspace = Workspace.open(config, tarball)
    with ExitStack() as stack:
        old = _earlier(workspace, from_, stack) if from_ else None
        known = profile if old and (old.build is None or profile in old.profiles) else None
        bad = rehearse(workspace.app(profile), old.app(known) if old else None, _write)
    _require_success(bad)
    return 0


@command("cluster.apply", {**_CLUSTER, "profile": PROFILE})
def apply(
    config: str | None = None,
    kubeconfig: str | None = None,
    context: str | None = None,
    tarball: str | None = None,
    profile: str | None = None,
) -> None:
    """Install or upgrade the enabled releases with plain Helm, as Flux would."""
    from chartquilt.cluster.apply import Installer
    from chartquilt.cluster.helm import helm_for
    from chartquilt.workspace import Workspace

    with _connect(kubeconfig, context) as cluster:
        app = Workspace.open(config, tarball).app(profile)
        with helm_for(cluster.access, app.target.helm) as helm:
            _require_success(Installer(cluster, helm, _begin, _report).apply(app))


@command("cluster.remove", {**_CLUSTER, "yes": "Do not ask first."})
def remove(
    config: str | None = None,
    kubeconfig: str | None = None,
    context: str | None = None,
    tarball: str | None = None,
    yes: bool = False,
) -> None:
    """Uninstall the enabled releases, those that depend on others first."""
    from chartquilt.cluster import records
    from chartquilt.cluster.apply import Installer, enabled, refuse_flux
    from chartquilt.cluster.helm import helm_for
    from chartquilt.workspace import Workspace

    with _connect(kubeconfig, context) as cluster:
        app = Workspace.open(config, tarball).app()
        releases = enabled(app)
        if not yes:
            refuse_flux(cluster, releases)
            _confirm(cluster, [r.name for r in releases if records.record_of(cluster, r)])
        with helm_for(cluster.access, app.target.helm) as helm:
            _require_success(Installer(cluster, helm, _begin, _report).remove(releases, app))


@command(
    "cluster.wait",
    {
        **_CLUSTER,
        "namespace": "Wait for all that this namespace holds, in place of an application.",
        "timeout": f"How long to wait. {_DURATION} Default: 30m.",
        "once": "Look once, and do not wait.",
        "format": "text (the default) or json.",
    },
)
def wait(
    config: str | None = None,
    kubeconfig: str | None = None,
    context: str | None = None,
    tarball: str | None = None,
    namespace: str | None = None,
    timeout: str = "30m",
    once: bool = False,
    format: str = "text",
) -> int:
    """Wait until the application's releases and workloads are ready."""
    from chartquilt.cluster.apply import enabled
    from chartquilt.cluster.wait import Scope, live_progress, wait
    from chartquilt.workspace import Workspace

    choice("--format", format, ("text", "json"))
    seconds = _seconds(timeout)
    if namespace and tarball:
        raise UsageError("--namespace and --tarball both say what to wait for; give one")
    with _connect(kubeconfig, context) as cluster:
        releases = () if namespace else enabled(Workspace.open(config, tarball).app())
        scope = Scope(releases, _namespace(namespace))
        survey = wait(cluster, scope, 0 if once else seconds, live_progress())
    if format == "json":
        emit(
            printable_json(
                json.dumps({"format": 1, "state": survey.state, **asdict(survey)}, indent=2)
            )
            + "\n"
        )
    else:
        _write(_as_text(survey, "not ready" if once else f"timed out after {seconds:g} s"))
    return int(survey.state != "ready")


@command(
    "cluster.migrate",
    {
        **_CLUSTER,
        "release": "The release to move.",
        "node_selector": "KEY=VALUE that the new nodes have as a label. May be repeated.",
        "namespace": "The release's namespace, where its name is not enough.",
        "timeout": f"How long plain Helm waits before it rolls back. {_DURATION} Default: 5m.",
    },
)
def migrate(
    config: str | None = None,
    kubeconfig: str | None = None,
    context: str | None = None,
    tarball: str | None = None,
    release: str | None = None,
    node_selector: Sequence[str] = (),
    namespace: str | None = None,
    timeout: str = "5m",
) -> None:
    """Move a running release to other nodes, and change nothing else."""
    from chartquilt.cluster.migrate import Migration, migrate
    from chartquilt.project.config import TargetSettings
    from chartquilt.project.project import find_config
    from chartquilt.workspace import Workspace

    if not release or not node_selector:
        raise UsageError("cluster.migrate needs --release R and --node-selector KEY=VALUE")
    selector = pairs("--node-selector", node_selector)
    move = Migration(release, _namespace(namespace), selector, _seconds(timeout))
    with _connect(kubeconfig, context) as cluster:
        app = Workspace.open(config, tarball).app() if tarball or find_config(config) else None
        _write(
            migrate(cluster, move, app, app.target.helm if app else TargetSettings().helm) + "\n"
        )


def _earlier(workspace: Workspace, name: str, stack: ExitStack) -> Workspace:
    """Return what ``--from`` names: a tarball, or a revision, whose files `stack` keeps."""
    from chartquilt.pipeline import Pipeline
    from chartquilt.sources.revision import project_at
    from chartquilt.starlingx.tarball import open_tarball
    from chartquilt.workspace import Workspace

    project = workspace.project
    if project is None or name.endswith((".tgz", ".tar.gz")) or Path(name).is_file():
        return Workspace(tarball=open_tarball(name), project=project)
    return Workspace(Pipeline(project_at(project.file, name, stack.enter_context(disk.scratch()))))


def _connect(kubeconfig: str | None, context: str | None) -> Cluster:
    from chartquilt.server.client import Cluster
    from chartquilt.server.kubeconfig import find_access

    return Cluster(find_access(kubeconfig, context))


def _seconds(text: str) -> float:
    number = r"([0-9]{1,6}(?:\.[0-9]+)?)"
    match = re.fullmatch(f"(?:{number}h)?(?:{number}m)?(?:{number}s?)?", text)
    if not text or not match:
        raise UsageError(f"--timeout takes seconds, or such as 90s, 10m, 1h30m; not {text!r}")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return hours * 3600 + minutes * 60 + seconds


def _namespace(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", name):
        raise UsageError(f"--namespace takes the name of a namespace, not {name!r}")
    return name


def _confirm(cluster: Cluster, names: list[str]) -> None:
    if not names:
        return
    where = f"context {cluster.access.context} ({cluster.access.server})"
    progress.say(f"This removes from {where}: {', '.join(names)}")
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        progress.say("")
    if not answer:
        raise UsageError("there was no answer, so nothing was removed", next="add --yes")
    if answer.strip().lower() not in ("y", "yes"):
        raise ChartquiltError("nothing was removed")


def _write(text: str) -> None:
    emit(printable(text))


def _begin(release: str, doing: str) -> None:
    progress.say(f"{doing} {release}")


def _report(outcome: ReleaseOutcome) -> None:
    _write(f"{outcome.release}: {outcome.state}\n" + "".join(f"  {d}\n" for d in outcome.details))


def _require_success(outcomes: Sequence[ReleaseOutcome]) -> None:
    states: dict[str, list[str]] = {}
    for outcome in outcomes:
        if not outcome.ok:
            states.setdefault(outcome.state, []).append(outcome.release)
    causes_first = sorted(states, key=lambda state: state == "not started")
    if states:
        raise ChartquiltError("; ".join(f"{s}: {', '.join(states[s])}" for s in causes_first))


def _as_text(survey: Survey, gave_up: str) -> str:
    if survey.state == "ready":
        return f"ready: {count(survey.total, 'object')}\n"
    head = "failed" if survey.state == "failed" else gave_up
    lines = [f"{head}: {survey.summary}"]
    lines += [f"  {item.namespace}/{item.object}: {item.reason}" for item in survey.unready]
    return "".join(f"{line}\n" for line in lines)
