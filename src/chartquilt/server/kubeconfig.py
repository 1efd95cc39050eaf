"""Which cluster the user means. It is always named, never the one that happens to be current."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from lightkube import SingleConfig
from lightkube.config import models

from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.yaml import read as yamlread
from chartquilt.yaml.data import dig_list, dig_map, dig_text


@dataclass(frozen=True)
class Access:
    """This is the chosen context, with the kubeconfig files that it comes from."""

    files: tuple[Path, ...]
    config: SingleConfig = field(repr=False)

    @property
    def context(self) -> str:
        return self.config.context_name

    @property
    def server(self) -> str:
        return self.config.cluster.server


def find_access(kubeconfig: str | None, context: str | None) -> Access:
    """Return the cluster of ``--kubeconfig`` and ``--context``; one of the two is enough."""
    if not kubeconfig and not context:
        raise UsageError(
            "no cluster is named, and the current one is never assumed",
            next="add --kubeconfig FILE or --context NAME",
        )
    files = {path: yamlread.load(path.read_bytes(), str(path)) for path in _files(kubeconfig)}
    name = context or dig_text(next(iter(files.values())), "current-context")
    if not name:
        raise UsageError("has no current-context", file=kubeconfig, next="add --context NAME")
    chosen = _entry(files, "context", name)[1]
    file, cluster = _entry(files, "cluster", dig_text(chosen, "cluster"))
    if not dig_text(cluster, "server").startswith(("https://", "http://")):
        raise UsageError(f"the cluster of context {name!r} has no server URL", file=str(file))
    user = _entry(files, "user", dig_text(chosen, "user"))[1] if chosen.get("user") else {}
    try:
        config = SingleConfig(
            name,
            msgspec.convert(chosen, models.Context),
            msgspec.convert(cluster, models.Cluster),
            msgspec.convert(user, models.User),
            file,
        )
    except msgspec.ValidationError as error:
        raise UsageError(f"context {name!r} is malformed: {error}", file=str(file)) from None
    return Access(tuple(files), config)


def _files(kubeconfig: str | None) -> list[Path]:
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    names = [kubeconfig] if kubeconfig else listed.split(os.pathsep)
    paths = [Path(name).expanduser().absolute() for name in names if name]
    if found := [path for path in paths if path.is_file()]:
        return found
    raise UsageError(
        f"there is no kubeconfig file at {kubeconfig or listed}", next="name one with --kubeconfig"
    )


def _entry(files: dict[Path, Any], kind: str, name: str) -> tuple[Path, dict[str, Any]]:
    """As for kubectl, the first file that has the name decides."""
    names = []
    for path, data in files.items():
        for entry in dig_list(data, f"{kind}s"):
            if dig_text(entry, "name") == name:
                return path, _anchored(dig_map(entry, kind), path.parent)
            names.append(dig_text(entry, "name"))
    raise UsageError(
        f"there is no {kind} {name!r}{did_you_mean(name, names)}",
        file=os.pathsep.join(map(str, files)),
    )


def _anchored(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A path in a kubeconfig is relative to the file that holds it."""
    paths = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
    return entry | {key: str(folder / dig_text(entry, key)) for key in paths if entry.get(key)}
