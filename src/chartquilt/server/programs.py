"""Which etcd and Kubernetes programs a throw-away control plane runs."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from functools import cache as remembered
from pathlib import Path

from chartquilt.base import cache, progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.tools import binaries, process

ETCD_VERSION = "3.4.16"
KUBERNETES_VERSION = "1.34.3"
KUBERNETES_VERSIONS = "1.25.3", "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", KUBERNETES_VERSION
"""conda-forge's last build of each minor release."""

_PACKAGE = "kubernetes-server"
_VARIABLE = "CHARTQUILT_CONTROL_PLANE"
_OFFLINE_HINT = (
    f"name a folder with etcd, kube-apiserver and kube-controller-manager in {_VARIABLE}"
)


def server_version(kubernetes: str) -> str:
    """Return the version of the API server that stands in for the target's, installed if need be.

    It is the user's own, else the nearest build. Where that cannot be downloaded, it is the
    nearest one that is installed.
    """
    if os.environ.get(_VARIABLE):
        return _own_version(program("kube-apiserver", ""))
    wanted = _nearest(KUBERNETES_VERSIONS, kubernetes)
    return _obtainable(wanted, kubernetes, binaries.folder(), settings.current().offline)


def server_note(kubernetes: str) -> str:
    """Return the line that tells the user which server judges the objects."""
    version = server_version(kubernetes)
    if is_same_release(version, kubernetes):
        return f"API server: Kubernetes {version}"
    return f"API server: Kubernetes {version}, the nearest available to the target's {kubernetes}"


def is_same_release(one: str, other: str) -> bool:
    """Return whether two versions of Kubernetes have the same major and minor number."""
    return binaries.numbers(one)[:2] == binaries.numbers(other)[:2]


def program(name: str, version: str) -> Path:
    """Return the path of etcd, or of a Kubernetes program in `version`."""
    if folder := os.environ.get(_VARIABLE):
        if found := shutil.which(name, path=folder):
            return Path(found).absolute()
        raise ChartquiltError(f"{_VARIABLE} names {folder}, which holds no program {name}")
    package = ("etcd", ETCD_VERSION) if name == "etcd" else (_PACKAGE, version)
    return binaries.install(*package, _OFFLINE_HINT) / name


def _nearest(versions: Iterable[str], kubernetes: str) -> str:
    """Of two that are equally near, the newer knows all the fields of the target's."""
    minor = binaries.numbers(kubernetes)[1]
    return min(
        sorted(versions, reverse=True), key=lambda one: abs(binaries.numbers(one)[1] - minor)
    )


@remembered
def _obtainable(wanted: str, kubernetes: str, folder: Path, offline: bool) -> str:
    try:
        program("kube-apiserver", wanted)
    except ChartquiltError as error:
        installed = [one for one in KUBERNETES_VERSIONS if (folder / f"{_PACKAGE}-{one}").is_dir()]
        if not installed:
            raise
        if not offline:
            progress.warn(error.message)
        return _nearest(installed, kubernetes)
    return wanted


def _own_version(path: Path) -> str:
    def ask() -> str:
        result = process.run([path, "--version"], check=False)
        found = re.search(r"\d+\.\d+\.\d+", result.text)
        if result.status or not found:
            raise ChartquiltError(
                f"{path} --version ended with status {result.status}",
                details=result.stderr.strip().splitlines()[-5:] or ["it prints no version"],
                next=f"correct {_VARIABLE}, or unset it",
            )
        return found[0]

    status = path.stat()
    return cache.memo(cache.key("version", str(path), status.st_size, status.st_mtime), str, ask)
