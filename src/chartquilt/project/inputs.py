"""The places on disk that a project's configuration names."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chartquilt.project.project import Project


def read_whole(project: Project) -> Iterator[Path]:
    """Yield the files that the project reads, and the folders of which it reads every file."""
    config = project.config
    names = [project.file.name, config.app.metadata, config.templates]
    names += [release.values for release in config.releases.values()]
    if config.output == "starlingx":
        names.append(config.manifests)
    for source in config.sources.values():
        names += [source.archive, *source.copy.values(), *source.append.values()]
    for profile in config.profiles.values():
        names += [profile] if isinstance(profile, str) else profile.values()
    plugins = [one if isinstance(one, str) else one.path for one in config.app.plugins]
    for pattern in (*config.target.objects, *plugins):
        names += [pattern, *glob.glob(pattern, root_dir=project.root, recursive=True)]
    return _existing(project, names)


def read_in_part(project: Project) -> Iterator[Path]:
    """Yield the folders from which the project picks its charts, patches and manifests."""
    names = [project.config.manifests, project.config.app.debian]
    for source in project.config.sources.values():
        names += [source.path, source.git, source.patches, source.debian]
    return _existing(project, names)


def _existing(project: Project, names: list[str | None]) -> Iterator[Path]:
    for name in filter(None, names):
        if name.startswith("file://"):
            name = unquote(urlsplit(name).path)
        path = Path(os.path.normpath(project.root / name))
        if os.path.exists(path):
            yield path
