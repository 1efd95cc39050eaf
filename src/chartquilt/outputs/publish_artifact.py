"""Manifests as a Flux OCI artifact, pushed and read back by the real ``flux``."""

from __future__ import annotations

import json
import re
from pathlib import Path

from chartquilt.base import disk, limits, semver
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tree import Tree
from chartquilt.sources.pulled import Absent
from chartquilt.sources.registry import DIGEST, Registry
from chartquilt.tools import binaries, process


class FluxArtifact:
    """`files` as ``<name>-manifests:<version>`` in a registry.

    Without a version, the tag is the start of the files' digest, so that no tag ever moves.
    """

    def __init__(self, registry: Registry, name: str, version: str, files: Tree, flux: str) -> None:
        self.files = files
        self.name = f"{name.lower()}-manifests" if name else "manifests"
        self.tag = version.replace("+", "_") or files.digest[:12]
        if not re.fullmatch(
            r"[a-z0-9]+([._-][a-z0-9]+)*:\w[\w.-]{,127}", f"{self.name}:{self.tag}", re.ASCII
        ):
            raise UsageError(
                f"a registry cannot hold the manifests as {self.name}:{self.tag}",
                next="use only letters, digits, . and - in app.name and app.version",
            )
        self.address = f"{registry.address}/{self.name}:{self.tag}"
        self._registry = registry
        self._flux = binaries.flux(flux).path

    @property
    def is_in_version_range(self) -> bool:
        """Whether an OCIRepository with ``semver: "*"`` can pick the tag.

        Flux wants three numbers (``ParseVersion`` in fluxcd/pkg), and ``*`` takes no pre-release.
        """
        return self.tag.count(".") == 2 and semver.satisfies(self.tag, "*")

    def published(self) -> tuple[Tree, str] | None:
        """Return the files and the digest that the registry has under this tag."""
        with disk.scratch() as folder:
            (folder / "files").mkdir()
            try:
                digest = self._run(folder, "pull", "--output=files")
            except Absent:
                return None
            return disk.read_folder(folder / "files"), digest

    def push(self) -> str:
        """Push the files, and return the digest. The same files and address give the same one."""
        with disk.scratch() as folder:
            disk.write_tree(self.files, folder / "files")
            origin = (
                f"--source={self._registry.address}",
                f"--revision={self.tag}@sha256:{self.files.digest}",
            )
            # By default flux leaves out pictures and archives, which a generator may read.
            return self._run(
                folder, "push", "--path=files", "--reproducible", "--ignore-paths=.git/", *origin
            )

    def _run(self, folder: Path, verb: str, *flags: str) -> str:
        command = [str(self._flux), verb, "artifact", self.address, *flags]
        command += [f"--timeout={limits.REGISTRY_SECONDS:g}s"]
        if self._registry.is_local:
            command.append("--insecure-registry")
        env = {"TMPDIR": str(folder), **self._login(folder)}
        result = process.run(
            command, cwd=folder, env=env, timeout=limits.REGISTRY_SECONDS, check=False
        )
        if result.status:
            raise self._registry.failure(f"{verb} {self.address}", result.stderr)
        digests = re.findall(rf"@({DIGEST})", result.stderr + result.text)
        if not digests:
            raise ChartquiltError(f"flux did not say which digest {self.address} has")
        return str(digests[-1])

    def _login(self, folder: Path) -> dict[str, str]:
        """flux reads Docker's logins. Helm's file has the same form, and takes precedence."""
        file = self._registry.logins_file()
        try:
            logins = json.loads(file.read_bytes())
            servers = {*logins.get("auths", ()), *logins.get("credHelpers", ())}
        except (OSError, ValueError, AttributeError, TypeError):
            return {}
        if self._registry.server not in servers:
            return {}
        (folder / "config.json").symlink_to(file.absolute())
        return {"DOCKER_CONFIG": str(folder)}
