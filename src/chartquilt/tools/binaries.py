"""Find Helm, kustomize and flux: the user's where the version suits, else our pinned builds."""

from __future__ import annotations

import os
import re
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from chartquilt.base import disk, progress, settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.tools import process

HELM_VERSIONS = {3: "3.19.0", 4: "4.2.0"}
KUSTOMIZE_VERSION = "5.8.1"
FLUX_VERSION = "2.8.8"

_INSTALL_SECONDS = 1800
_VERSION_ARGUMENTS = {"helm": ["version", "--short"], "kustomize": ["version"], "flux": ["-v"]}
_guard = threading.Lock()

Numbers = tuple[int, ...]


@dataclass(frozen=True)
class Tool:
    """A program that was found or installed."""

    name: str
    path: Path
    version: str
    origin: Literal["environment", "PATH", "conda-forge"]


def numbers(version: str) -> Numbers:
    """Return the numbers of a version, if any: ``(2, 8, 8)`` for ``v2.8.8-rc.1``."""
    match = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def helm(major: int) -> Tool:
    """Return Helm of that major version, installed if need be."""
    return _find(
        "helm", "kubernetes-helm", HELM_VERSIONS[major], lambda v: v[0] == major and v >= (3, 14)
    )


def kustomize() -> Tool:
    """Return kustomize 5 or later, installed if need be."""
    return _find("kustomize", "kustomize", KUSTOMIZE_VERSION, lambda v: v >= (5,))


def flux(target: str = FLUX_VERSION) -> Tool:
    """Return the flux program. The user's is taken if it is of the `target`'s minor release."""
    return _find("flux", "flux", FLUX_VERSION, lambda v: v[:2] == numbers(target)[:2])


def folder() -> Path:
    """Return where installed tools lie: apart from the cache, which may be deleted at any time."""
    named = os.environ.get("CHARTQUILT_TOOLS")
    found = disk.user_folder(named, "CHARTQUILT_TOOLS", "data")
    return found if named else found / "tools"


def _find(name: str, package: str, pinned: str, suits: Callable[[Numbers], bool]) -> Tool:
    variable = f"CHARTQUILT_{name.upper()}"
    with _guard:
        if named := os.environ.get(variable):
            tool = _probe(name, shutil.which(named), "environment")
            if tool is None:
                raise UsageError(
                    f"{variable} names {named}, which is no working {name}",
                    next=f"correct {variable}, or unset it",
                )
            if not suits(numbers(tool.version)):
                _warn_once(f"{variable} names {name} {tool.version}; the target asks for another")
            return tool
        tool = _probe(name, _on_path(name, os.environ.get("PATH")), "PATH")
        if tool and suits(numbers(tool.version)):
            return tool
        advice = f"put {name} {pinned} on PATH, or name it with {variable}"
        return Tool(name, install(package, pinned, advice) / name, pinned, "conda-forge")


@cache
def _on_path(name: str, path: str | None) -> str | None:
    """Return the program's path, and remember it.

    Each cache key asks for a tool's version, and a search for each would show.
    """
    return shutil.which(name, path=path)


def _probe(name: str, path: str | None, origin: Literal["environment", "PATH"]) -> Tool | None:
    if path is None:
        return None
    absolute = Path(path).absolute()
    version = _version_of(name, absolute)
    return Tool(name, absolute, version, origin) if version else None


@cache
def _version_of(name: str, path: Path) -> str | None:
    try:
        output = process.run([path, *_VERSION_ARGUMENTS[name]]).text
    except ChartquiltError:
        return None
    match = re.search(r"\d+\.\d+[\w.+-]*", output)
    return match[0] if match else None


@cache
def _warn_once(message: str) -> None:
    progress.warn(message, cached=False)


def install(package: str, version: str, supply: str) -> Path:
    """Return the ``bin`` folder of a conda-forge package, which is installed on first use.

    `supply` tells a user who is offline how to provide the program.
    """
    prefix = folder() / f"{package}-{version}"
    if prefix.is_dir():
        return prefix / "bin"
    missing = f"{package} {version} is not installed"
    if settings.current().offline:
        raise ChartquiltError(f"{missing}, and --offline forbids a download", next=supply)
    if not disk.is_writable(folder()):
        raise ChartquiltError(
            f"{missing}, and {folder()} cannot be written",
            next=f"set CHARTQUILT_TOOLS to a folder that can, or {supply}",
        )
    with disk.exclusive(folder() / f".{prefix.name}.lock"):
        if prefix.is_dir():
            return prefix / "bin"
        progress.say(f"installing {package} {version} from conda-forge into {folder()}")
        partial = folder() / f".{prefix.name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        # The solver runs apart, so that the memory it needs goes back afterwards.
        solver = [sys.executable, "-P", str(Path(__file__).with_name("conda.py"))]
        with progress.bar(f"installing {package}"):
            result = process.run(
                [*solver, f"{package}=={version}", partial], timeout=_INSTALL_SECONDS, check=False
            )
        if result.status:
            raise ChartquiltError(
                f"{missing}, and conda-forge did not supply it",
                details=result.stderr.strip().splitlines()[-3:],
                next=f"connect and run this again, or {supply}",
            )
        partial.rename(prefix)
    return prefix / "bin"
