"""Real Helm, aimed at one cluster and nothing else."""

from __future__ import annotations

import itertools
import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import shorten
from chartquilt.cluster.records import HelmRecord
from chartquilt.flux.postrender.plugin import plugin_manifest
from chartquilt.flux.postrender.program import PostRenderJob
from chartquilt.server.kubeconfig import Access
from chartquilt.tools import binaries
from chartquilt.tools.children import Children, tail
from chartquilt.tools.helm import environment, error_message

# Asked to stop, Helm marks its release as failed. Killed, it leaves it pending for ever.
_GRACE_SECONDS = 15
_FILTER = ("-P", "-m", "chartquilt.flux.postrender.program")


class Helm:
    """Runs Helm commands, any number at once, with all their files in one scratch folder."""

    def __init__(self, access: Access, major: int, folder: Path, *, rehearsing: bool) -> None:
        self.tool = binaries.helm(major)
        self.major = binaries.numbers(self.tool.version)[0]
        self.logs: dict[str, Path] = {}
        """By release: where the Helm that now works on it writes."""
        self._folder = folder
        self._serial = itertools.count()
        self._grace = 0 if rehearsing else _GRACE_SECONDS
        # The rates are helm-controller's. Under --debug, Helm says what it is waiting for.
        self._flags = [f"--kube-context={access.context}", "--qps=50", "--burst-limit=300"]
        if rehearsing:
            self._flags.append("--debug")
        plugin = folder / "plugins" / "chartquilt" / "plugin.yaml"
        plugin.parent.mkdir(parents=True)
        # Helm splits the command at spaces before it expands variables, so any path survives this.
        manifest = plugin_manifest("${CHARTQUILT_PYTHON}")
        plugin.write_text(json.dumps(manifest if self.major > 3 else {"name": "chartquilt"}))
        env = environment(folder, access.files) | {"CHARTQUILT_PYTHON": sys.executable}
        self._children = Children(
            folder, env, if_orphaned=signal.SIGKILL if rehearsing else signal.SIGTERM
        )

    def upgrade(
        self, name: str, flags: Sequence[str], chart: bytes, values: bytes, plan: PostRenderJob
    ) -> None:
        """Run ``helm upgrade``, with what it renders going through `plan`."""
        renderer = "chartquilt" if self.major > 3 else sys.executable
        arguments = (*_FILTER, str(self._file(msgspec.json.encode(plan), "json")))
        flags = [*flags, f"--post-renderer={renderer}"]
        flags += [f"--post-renderer-args={argument}" for argument in arguments]
        flags += [f"--values={self._file(values, 'json').name}"]
        self._run("upgrade", name, plan.namespace, flags, f"./{self._file(chart, 'tgz').name}")

    def uninstall(self, name: str, namespace: str, flags: Sequence[str]) -> None:
        """Run ``helm uninstall``."""
        self._run("uninstall", name, namespace, flags)

    def conflict_flags(self, record: HelmRecord | None) -> list[str]:
        """Return the flags that settle a conflict over a field as Flux does.

        Flux wins each conflict over a field. A release that Helm 3 wrote has no such thing.
        """
        server_side = record is None or record.body.get("apply_method") == "ssa"
        return ["--force-conflicts"] if self.major > 3 and server_side else []

    def stop(self) -> None:
        """End every Helm that runs, and start no more."""
        self._children.end(self._grace)

    def _file(self, data: bytes, suffix: str) -> Path:
        path = self._folder / f"{next(self._serial)}.{suffix}"
        path.write_bytes(data)
        return path

    def _run(self, verb: str, name: str, namespace: str, flags: Sequence[str], *rest: str) -> None:
        log, key = self._file(b"", "log"), f"{namespace}/{name}"
        flags = [*self._flags, f"--namespace={namespace}", *flags]
        self.logs[key] = log
        try:
            child = self._children.start([self.tool.path, verb, *flags, "--", name, *rest], log)
            if status := child.wait():
                raise ChartquiltError(_cause(log) or f"helm ended with status {status}")
        finally:
            del self.logs[key]


@contextmanager
def helm_for(access: Access, major: int, *, rehearsing: bool = False) -> Iterator[Helm]:
    """Yield a `Helm` for the cluster, and end all its programs on the way out."""
    with disk.scratch() as folder:
        helm = Helm(access, major, folder, rehearsing=rehearsing)
        try:
            yield helm
        finally:
            helm.stop()


def _cause(log: Path) -> str:
    # A refused change to a Job's template is quoted whole, and the reason comes last.
    return shorten(error_message("\n".join(tail(log, 10_000))), 700)
