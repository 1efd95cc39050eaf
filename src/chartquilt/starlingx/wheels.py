"""Build a Python project into a wheel through PEP 517. This runs the project's code.

The build happens in a copy. Its wheel is packed again in a fixed order and with fixed times, so
that the same files give the same bytes.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import sys
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import build
from chartquilt.base import cache, disk, progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.tools import process
from chartquilt.tools.git import OTHER_REPOSITORY

_OUTPUT_LINES = 40
_ZIP_EPOCH = 315532800
"""1980-01-01, the earliest time that a zip file can hold."""


def build_wheel(files: Tree, label: str, version: str, *, stamp: bool) -> tuple[str, bytes]:
    """Return the file name and bytes of the wheel of `files`, a folder that errors call `label`.

    pbr and setuptools-scm are given `version`. Another backend's wheel gets it with `stamp`, or
    if it has none.
    """

    def build() -> tuple[str, bytes]:
        with progress.stage("wheels"), disk.scratch() as scratch:
            disk.write_tree(files, scratch / "source")
            built = _WheelBuild(scratch, label, version).run()
            has_none = built.name.split("-")[1] == "0.0.0"
            return _repacked(built, version if stamp or has_none else None)

    key = cache.key("wheel", files, version, stamp, sys.version, _installed())
    return cache.memo(key, tuple[str, bytes], build)


def _installed() -> list[str]:
    """Return the packages at hand, with their versions. Any of them may take part in a build."""
    names: list[str] = []
    for folder in sys.path:
        with suppress(OSError):
            names += [name for name in os.listdir(folder) if name.endswith("-info")]
    return sorted(names)


class _WheelBuild:
    def __init__(self, scratch: Path, label: str, version: str) -> None:
        self.scratch, self.label = scratch, label
        self.source, self.wheels = scratch / "source", scratch / "wheels"
        self.environment: dict[str, str | None] = {
            **OTHER_REPOSITORY,
            "GIT_CEILING_DIRECTORIES": str(scratch),
            "PBR_VERSION": version,
            "SETUPTOOLS_SCM_PRETEND_VERSION": version,
            "SOURCE_DATE_EPOCH": str(_ZIP_EPOCH),
            "PYTHONHASHSEED": "0",
            "PYTHONWARNINGS": "ignore",
            **({"PIP_NO_INDEX": "1"} if settings.current().offline else {}),
        }

    def run(self) -> Path:
        """Build with the packages at hand if they suffice, else in an environment of its own."""
        try:
            builder = build.ProjectBuilder(self.source, runner=self.call)
            missing = [
                chain
                for requirement in builder.build_system_requires
                for chain in build.check_dependency(requirement)
            ] or list(builder.check_dependencies("wheel"))
            if not missing:
                return Path(builder.build("wheel", self.wheels))
        except build.BuildBackendException as error:
            if isinstance(error.exception, ChartquiltError):
                raise error.exception from None
            raise self.failure(str(error)) from None
        except (build.BuildException, build.BuildSystemTableValidationError) as error:
            raise self.failure(str(error).replace(str(self.source), self.label)) from None
        if settings.current().offline:
            needed = sorted({chain[0] for chain in missing})
            raise ChartquiltError(
                f"building the wheel of {self.label} needs what is not installed:",
                details=needed,
                next=f"install it for {sys.executable}, or run once without --offline",
            )
        options = "--wheel", "--outdir", str(self.wheels), str(self.source)
        self.call([sys.executable, "-m", "build", *options])
        return next(self.wheels.glob("*.whl"))

    def call(
        self,
        cmd: Sequence[str],
        cwd: str | None = None,
        extra_environ: Mapping[str, str] | None = None,
    ) -> None:
        """Run one of the backend's hooks."""
        environment = {**self.environment, **(extra_environ or {})}
        result = process.run(cmd, cwd=Path(cwd or self.scratch), env=environment, check=False)
        if result.status:
            raise self.failure(f"{result.text}\n{result.stderr}")

    def failure(self, output: str) -> ChartquiltError:
        lines = output.replace(str(self.source), self.label).splitlines()
        details = [line for line in lines if line.strip()][-_OUTPUT_LINES:]
        return ChartquiltError(f"the wheel of {self.label} does not build", details=details)


def _repacked(wheel: Path, version: str | None) -> tuple[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        files = {member.filename: archive.read(member) for member in members}
        runs = {member.filename for member in members if member.external_attr >> 16 & 0o100}
    name, own, *tags = wheel.name.split("-")
    old = f"{name}-{own}."
    new = f"{name}-{version or own}."

    def renamed(path: str) -> str:
        is_own = path.lower().startswith((f"{old}dist-info/".lower(), f"{old}data/".lower()))
        return new + path[len(old) :] if is_own else path

    files = {renamed(path): data for path, data in files.items()}
    runs = set(map(renamed, runs))
    metadata, record = (f"{new}dist-info/{file}" for file in ("METADATA", "RECORD"))
    if version and metadata in files:
        line = f"Version: {version}".encode()
        files[metadata] = re.sub(rb"(?m)^Version: [^\r\n]*", line, files[metadata], count=1)
    order = sorted(files.keys() - {record}, key=lambda path: (".dist-info/" in path, path))
    listing = io.StringIO()
    rows = [(path, _record_hash(files[path]), len(files[path])) for path in order]
    csv.writer(listing, lineterminator="\n").writerows([*rows, (record, "", "")])
    files[record] = listing.getvalue().encode()
    packed = io.BytesIO()
    # Members are stored: the tarball compresses them, and zlib's versions give different bytes.
    with zipfile.ZipFile(packed, "w") as archive:
        for path in (*order, record):
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100755 if path in runs else 0o100644) << 16
            archive.writestr(member, files[path])
    return "-".join([name, version or own, *tags]), packed.getvalue()


def _record_hash(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
