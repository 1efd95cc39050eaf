"""metadata.yaml: what StarlingX knows of an application before it unpacks the rest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from chartquilt.application import Application, Provenance
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.base.tokens import replace_tokens
from chartquilt.debian.application import STAND_IN_VERSION
from chartquilt.debian.tokens import APP_NAME, APP_VERSION, HELM_REPO
from chartquilt.flux.write.manifests import REPOSITORY
from chartquilt.kube.apis import DEFAULT_KUBERNETES
from chartquilt.project.platforms import PLATFORMS
from chartquilt.project.project import Project
from chartquilt.starlingx import named_tokens
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig, dig_list, dig_text
from chartquilt.yaml.edit import with_value

_DEFAULT_REPO = "starlingx"
_PLATFORM_REPO = "stx-platform"
"""What `init` writes where it cannot know the application's version."""


def read_metadata(project: Project) -> bytes | None:
    """Return the content of the file that ``app.metadata`` names, if it names one."""
    name = project.config.app.metadata
    return None if name is None else project.read(name, ("app", "metadata"))


def helm_repo(project: Project, start: bytes | None) -> str:
    """Return the StarlingX repository that takes the charts.

    The metadata decides, else the token's value, else a hand-written HelmRepository.
    """
    named = dig_text(_parse(project, start)[1], "helm_repo")
    if named not in ("", HELM_REPO):
        return named
    chosen = project.config.tokens.get(HELM_REPO) or _handwritten_repo(project)
    # The applications that use the token belong to the platform.
    return chosen or (_PLATFORM_REPO if named else _DEFAULT_REPO)


def write_metadata(
    project: Project,
    start: bytes | None,
    *,
    name: str,
    version: str,
    patch_dependencies: Iterable[str],
    build_time: int | None,
) -> bytes:
    """Return `start` with this build's facts and the required keys.

    Its comments and layout stay.
    """
    text, data = _parse(project, start)
    repo = helm_repo(project, start)
    settings: dict[tuple[str, ...], Any] = {("app_name",): name, ("app_version",): version}
    if start is None or repo != _DEFAULT_REPO:
        settings["helm_repo",] = repo
    # A value of another shape stays, for validation to report.
    supported = data.get("supported_k8s_version")
    if isinstance(supported, dict | None) and dig(supported, "minimum") is None:
        settings["supported_k8s_version", "minimum"] = _oldest_kubernetes(project)
    listed = dig_list(data, "patch_dependencies")
    if added := [patch for patch in dict.fromkeys(patch_dependencies) if patch not in listed]:
        settings["patch_dependencies",] = listed + added
    if build_time is not None:
        # The form of BUILD_DATE in StarlingX's /etc/build.info.
        settings["build_date",] = f"{datetime.fromtimestamp(build_time, UTC):%Y-%m-%d %H:%M:%S %z}"
    file = _label(project)
    named = {
        APP_NAME: name,
        APP_VERSION: version,
        HELM_REPO: repo,
    }
    text = named_tokens.fill(text, file, named)
    for path, value in settings.items():
        text = with_value(text, file, path, value, scalars.python)
    return text.encode(errors="surrogateescape")


def _oldest_kubernetes(project: Project) -> str:
    """Return the oldest Kubernetes that the project names, else the oldest of its platform."""
    target = project.config.target
    if target.platform and not project.nodes.find("target", "kubernetes"):
        return PLATFORMS[target.platform].oldest_kubernetes
    return target.oldest or DEFAULT_KUBERNETES


def has_stand_in_version(application: Application, provenance: Provenance) -> bool:
    """Return whether the version is `init`'s stand-in, in an application whose Debian build decides
    it.
    """
    if application.metadata.get("app_version") != STAND_IN_VERSION:
        return False
    own = re.search(rb"(?m)^app_version:(.*)", provenance.metadata or b"")
    if own and STAND_IN_VERSION.encode() in own[1]:
        return False
    project = provenance.project
    root = project.at[0] if project.at else project.root
    # Such manifests lie at PACKAGE/SOURCE/manifests.
    return bool(project.config.manifests) and os.path.isdir(
        os.path.normpath(f"{root}/{project.config.manifests}/../../debian")
    )


def _label(project: Project) -> str:
    return project.label(project.root / (project.config.app.metadata or "metadata.yaml"))


def _parse(project: Project, start: bytes | None) -> tuple[str, dict[str, Any]]:
    file = _label(project)
    data = replace_tokens(decode(start or b"", file).encode(), project.config.tokens, file)
    documents = yamlread.load_all(data, file, scalars.python)
    if len(documents) > 1:
        raise ChartquiltError(
            "a second YAML document starts here, and StarlingX reads only one",
            file=file,
            line=documents[1].line,
        )
    if documents and not isinstance(documents[0].data, dict):
        raise ChartquiltError("must be a map of keys to values", file=file, line=documents[0].line)
    return data.decode(), documents[0].data if documents else {}


def _handwritten_repo(project: Project) -> str | None:
    folder = project.config.manifests
    name = f"{folder}/{REPOSITORY}"
    if folder is None or not (project.root / name).is_file():
        return None
    data = replace_tokens(project.read(name, ("manifests",)), project.config.tokens, name)
    last = dig_text(yamlread.load(data, name), "spec", "url").rpartition("/")[2]
    return last if last in (_DEFAULT_REPO, _PLATFORM_REPO) else None
