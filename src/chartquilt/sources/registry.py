"""An OCI registry, reached through Helm, which so uses its own logins and credential helpers."""

from __future__ import annotations

import re
from pathlib import Path

from chartquilt.base import disk, download, progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.helm import run_with_logins
from chartquilt.sources.pulled import Pulled, version_of

_ADDRESS = re.compile(r"oci://(?P<server>(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?)(/[\w.-]+)*")
_ABSENT = re.compile(r": not found$|name unknown|manifest unknown|not locate a version", re.M)
_DENIED = re.compile(r"unauthorized|denied|credential|status code 40[13]", re.I)


class Absent(ChartquiltError):
    """The registry answered, and does not have the chart in that version."""


class Registry:
    def __init__(self, address: str, helm: int) -> None:
        self.address = address.rstrip("/")
        parts = _ADDRESS.fullmatch(self.address)
        if parts is None and "@" in address:
            raise UsageError(
                "an oci:// address cannot hold credentials",
                next="leave them out, and run: helm registry login HOST",
            )
        if parts is None:
            raise UsageError(f"{download.public(address)} is not of the form oci://HOST/PATH")
        self._server = parts["server"]
        self._is_local = download.is_loopback(parts["host"].strip("[]"))
        self._plain = False
        self._helm = helm

    def pull(self, chart: str, constraint: str) -> Pulled:
        reference = f"{self.address}/{chart}"
        with disk.scratch() as folder, progress.bar(f"pulling {chart}"):
            what = f"pull {reference} {constraint}"
            self._run(what, folder, "pull", reference, f"--version={constraint or '*'}")
            (archive,) = folder.iterdir()
            data = disk.read_file(archive)
        return Pulled(reference, version_of(data, reference), data)

    def push(self, file_name: str, archive: bytes) -> None:
        with disk.scratch() as folder:
            (folder / "chart.tgz").write_bytes(archive)
            self._run(
                f"push {file_name} to {self.address}", folder, "push", "chart.tgz", self.address
            )

    def _run(self, what: str, folder: Path, *arguments: str) -> None:
        plain = self._plain
        result = run_with_logins(self._helm, [*arguments, *["--plain-http"] * plain], folder)
        if not result.status:
            return
        said = result.stderr.strip()
        # As Docker does, we go without TLS only where nothing leaves the machine.
        if self._is_local and not plain and "HTTP response to HTTPS client" in said:
            self._plain = True
            self._run(what, folder, *arguments)
            return
        lines = re.sub(r"\w+://[^\s\"]+", lambda url: download.public(url[0]), said).splitlines()
        raise (Absent if _ABSENT.search(said) else ChartquiltError)(
            f"cannot {what}",
            details=lines[-3:],
            next=f"helm registry login {self._server}" if _DENIED.search(said) else None,
        )
