"""An OCI registry, reached through Helm, which so uses its own logins and credential helpers."""

from __future__ import annotations

import os
import re
from pathlib import Path

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.sources.pulled import Absent, Pulled, version_of
from chartquilt.tools import download
from chartquilt.tools.helm import run_with_logins

DIGEST = r"sha256:[0-9a-f]{64}"

_ADDRESS = re.compile(r"oci://(?P<server>(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?)(/[\w.-]+)*")
_ABSENT = re.compile(
    r"(?im): not found$|name.unknown|manifest.unknown|not locate a version|NOT_FOUND:"
)
_DENIED = re.compile(r"unauthorized|denied|credential|status code 40[13]", re.I)


class Registry:
    """The charts below an ``oci://HOST/PATH``. `helm` is the major version to use."""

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
        self.server = parts["server"]
        self.is_local = download.is_loopback(parts["host"].strip("[]"))
        self._plain = False
        self._helm = helm

    def pull(self, chart: str, constraint: str) -> Pulled:
        """Download the highest version of `chart` that meets `constraint`."""
        reference = f"{self.address}/{chart}"
        with disk.scratch() as folder, progress.bar(f"pulling {chart}"):
            what = f"pull {reference} {constraint}"
            digest = self._run(what, folder, "pull", reference, f"--version={constraint or '*'}")
            (archive,) = folder.iterdir()
            data = disk.read_file(archive)
        return Pulled(reference, version_of(data, reference), data, oci_digest=digest)

    def push(self, file_name: str, archive: bytes) -> str:
        """Push a chart's archive, and return the digest of its OCI manifest.

        The same archive gives the same digest, at any time and in any registry.
        """
        with disk.scratch() as folder:
            (folder / "chart.tgz").write_bytes(archive)
            # The manifest records the file's time: see ``push`` in Helm's pkg/pusher/ocipusher.go.
            os.utime(folder / "chart.tgz", (0, 0))
            what = f"push {file_name} to {self.address}"
            return self._run(what, folder, "push", "chart.tgz", self.address)

    def logins_file(self) -> Path:
        """Return where ``helm registry login`` keeps its logins."""
        with disk.scratch() as folder:
            found = run_with_logins(self._helm, ["env", "HELM_REGISTRY_CONFIG"], folder)
        return Path(found.text.rstrip("\n"))

    def failure(self, what: str, stderr: str) -> ChartquiltError:
        """Return the error for a program that could not do `what` with this registry."""
        said = re.sub(r"\w+://[^\s\"]+", lambda url: download.public(url[0]), stderr.strip())
        error_type = Absent if _ABSENT.search(said) else ChartquiltError
        return error_type(
            f"cannot {what}",
            details=said.splitlines()[-3:],
            next=f"helm registry login {self.server}" if _DENIED.search(said) else None,
        )

    def _run(self, what: str, folder: Path, *arguments: str) -> str:
        """Run Helm, and return the digest that it reports."""
        plain = self._plain
        flags = ["--plain-http"] if plain else []
        result = run_with_logins(self._helm, [*arguments, *flags], folder)
        if not result.status:
            digest = re.search(rf"(?m)^Digest: ({DIGEST})", f"{result.stderr}\n{result.text}")
            return digest[1] if digest else ""
        # As Docker does, we go without TLS only where nothing leaves the machine.
        if self.is_local and not plain and "HTTP response to HTTPS client" in result.stderr:
            self._plain = True
            return self._run(what, folder, *arguments)
        raise self.failure(what, result.stderr)
