"""A project: its configuration, and the files that the configuration names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import structs

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean, together
from chartquilt.base.paths import ignore_output
from chartquilt.base.tree import Tree
from chartquilt.debian.faults import Fault
from chartquilt.debian.packages import Package
from chartquilt.project import journal, line_ends
from chartquilt.project.config import Config, Source
from chartquilt.project.copied import compare_copies
from chartquilt.project.inherit import Inheritance, Settings
from chartquilt.project.platforms import PLATFORMS, unknown_platform, with_platform_defaults
from chartquilt.project.reader import read_checked
from chartquilt.yaml.data import KeyPath, spell_path
from chartquilt.yaml.nodes import Node

FILE_NAME = "chartquilt.yaml"

_FOLDER_NAME = re.compile(r"\w[\w.+-]*")
KINDS = {"path": (), "git": ("ref",), "archive": ("sha256",), "helm": ("chart", "chartVersion")}
"""The kinds of source, each with the keys that it requires."""


@dataclass(frozen=True)
class Gap:
    """Files that a git revision names and that cannot be had. Today's stand in for them."""

    reason: str
    sources: tuple[str, ...]
    """The sources that read them. Empty where manifests or values do, and so every release."""


@dataclass(frozen=True)
class Project:
    """A project is a configuration file, read, with the position of each setting."""

    file: Path
    config: Config
    nodes: Node
    at: tuple[Path, str] | None = None
    """For a project that was laid out from git: its folder in the checkout, and the commit."""
    gaps: tuple[Gap, ...] = ()
    origins: Mapping[KeyPath, tuple[str, int | None]] = field(default_factory=dict)
    """The file and line of each setting that a Debian package gave."""
    packages: Mapping[str, Package] = field(default_factory=dict)
    """By source, the Debian package that it names or was copied from."""
    debian_faults: tuple[Fault, ...] = ()
    optional_excludes: Mapping[str, list[str]] = field(default_factory=dict)
    """By source, the entries of `exclude` that its Debian package lets match nothing."""

    @property
    def root(self) -> Path:
        """The folder that holds the configuration."""
        return self.file.parent

    def output(self, *parts: str) -> Path:
        """Return a path below ``build/``. Its parents are no links, so it cannot lie elsewhere."""
        path = Path("build", *parts)
        disk.refuse_links(self.root, path.parent if parts else path)
        ignore_output(self.root)
        return self.root / path

    def error(self, keys: KeyPath, problem: str, *, next: str | None = None) -> UsageError:
        """Return an error at the setting `keys`. `problem` goes on from the setting's name."""
        file, line = self.place(*keys)
        return UsageError(f"{spell_path(keys)} {problem}", file=file, line=line, next=next)

    def place(self, *keys: str | int) -> tuple[str, int | None]:
        """Return the file and line that give the setting `keys`."""
        for length in range(len(keys), 0, -1):
            if keys[:length] in self.origins:
                return self.origins[keys[:length]]
        return self.file.name, self.nodes.line_of(*keys)

    def label(self, path: Path) -> str:
        """Return `path` as messages and findings show it: relative to the project."""
        return os.path.relpath(path, self.root)

    def path(self, name: str, keys: KeyPath) -> Path:
        """Return the existing file or folder `name`, which the setting `keys` gave.

        The configuration may name a place outside the project, where a reviewer sees it.
        A symbolic link may not lead there.
        """
        path = Path(os.path.normpath(self.root / name))
        if not os.path.exists(path):
            raise self.error(keys, f"names {name}, which does not exist")
        if path.is_relative_to(self.root) and not path.resolve().is_relative_to(self.root):
            raise self.error(
                keys,
                f"names {name}, where a symbolic link leads outside the project",
                next="name the link's target itself",
            )
        return path

    def read(self, name: str, keys: KeyPath) -> bytes:
        """Return the content of the file `name`, which the setting `keys` gave."""
        path = self.path(name, keys)
        if not path.is_file():
            raise self.error(keys, f"names {name}, which is not a file")
        return line_ends.file_as_committed(path, disk.read_file(path))

    def read_folder(self, name: str, keys: KeyPath) -> Tree:
        """Return the files of the folder `name`, which the setting `keys` gave."""
        path = self.path(name, keys)
        if not path.is_dir():
            raise self.error(keys, f"names {name}, which is not a folder")
        tree = disk.read_folder(path, skip=[self.root / "build", self.root / ".venv"])
        return line_ends.tree_as_committed(path, tree)

    def patched_source(self, name: str | None) -> str:
        """Return the source that ``--source`` means; it may be left out where one alone has
        patches.
        """
        sources = self.config.sources
        if name is not None:
            if name not in sources:
                raise UsageError(f"there is no source {name!r}{did_you_mean(name, sources)}")
            return name
        candidates = [key for key, source in sources.items() if source.patches] or list(sources)
        if len(candidates) != 1:
            raise UsageError("which source?", next=f"add --source {' | '.join(candidates)}")
        return candidates[0]


def find_config(named: str | None = None) -> Path | None:
    """Return the file `named`, else the nearest chartquilt.yaml at or above the current folder."""
    if named is None:
        folders = (Path.cwd(), *Path.cwd().parents)
        return next((f / FILE_NAME for f in folders if (f / FILE_NAME).is_file()), None)
    path = Path(named, FILE_NAME) if os.path.isdir(named) else Path(named)
    if not os.path.isfile(path):
        raise UsageError(f"--config names {named}, where there is no configuration file")
    return path.parent.resolve() / path.name


def load_project(named: str | None = None) -> Project:
    """Read the project that `find_config` finds, after finishing an interrupted change."""
    file = find_config(named)
    if file is None:
        raise UsageError(
            f"there is no {FILE_NAME} in this folder or above it",
            next="name one with --config, or start a project with: chartquilt init",
        )
    journal.finish_interrupted(file.parent)
    return parse_project(disk.read_file(file), file)


def parse_project(data: bytes, file: Path) -> Project:
    """Return the project that `file` would give if it held `data`."""
    return project_of(file, *read_checked(data, file.name, Config))


def project_of(
    file: Path, written: Settings, nodes: Node, repository: Path | None = None
) -> Project:
    """Return the project with the settings `written`, and those of the Debian packages they name.

    `repository` is the root of a git revision that was laid out.
    """
    inheritance = Inheritance(
        written, file.parent, Project(file, Config(), nodes).error, repository
    )
    try:
        config = msgspec.convert(inheritance.settings(), Config)
    except msgspec.ValidationError as error:
        problem = f"a Debian package gives a setting that cannot be used: {error}"
        raise UsageError(problem, file=file.name) from None
    config = structs.replace(config, target=with_platform_defaults(config.target, nodes))
    copied, faults = compare_copies(written, file, nodes, repository)
    project = Project(
        file,
        config,
        nodes,
        origins=inheritance.origins,
        packages=inheritance.source_packages | copied,
        debian_faults=(*inheritance.draft.faults, *faults),
        optional_excludes=inheritance.optional_excludes,
    )
    if problems := list(_problems(project)):
        raise together(problems)
    return project


def _problems(project: Project) -> Iterator[ChartquiltError]:
    config = project.config
    yield from _missing_settings(project)
    if config.target.platform not in (None, *PLATFORMS):
        yield project.error(("target", "platform"), unknown_platform(str(config.target.platform)))
    if (profile := config.target.profile) is not None and profile not in config.profiles:
        hint = did_you_mean(profile, config.profiles)
        yield project.error(("target", "profile"), f"names {profile}, which is no profile{hint}")
    for index, plugin in enumerate(config.app.plugins):
        if not isinstance(plugin, str) and not plugin.path:
            yield project.error(("app", "plugins", index, "path"), "is required")
    for name, source in config.sources.items():
        if not _FOLDER_NAME.fullmatch(name):
            yield project.error(("sources", name), "needs a name of letters, digits and . _ + -")
        yield from _source_problems(project, name, source)
    for name in config.releases:
        if "/" in name or name in (".", "..", "base") or not name.isprintable():
            yield project.error(("releases", name), "cannot be the name of a release's folder")


def _missing_settings(project: Project) -> Iterator[ChartquiltError]:
    """Yield what the chosen output needs, each with what to write."""
    config, output = project.config, project.config.output
    if output == "starlingx":
        sample = "write app: {name: my-app, version: 1.0-0}, or for charts alone output: charts"
        if project.nodes.find("app"):
            for key in ("name", "version"):
                if not getattr(config.app, key):
                    yield project.error(("app", key), "is required", next=sample)
        else:
            yield project.error(("app",), "is required", next=sample)
    if output != "charts" and not config.releases and not config.manifests:
        sample = "write releases: {my-chart: {}} or manifests: FOLDER, or else output: charts"
        yield project.error(("releases",), "or manifests is required", next=sample)
    if not config.sources and output != "flux":
        sample = "write sources: {upstream: {path: FOLDER}}"
        yield project.error(("sources",), "must name at least one source", next=sample)


def _source_problems(project: Project, name: str, source: Source) -> Iterator[ChartquiltError]:
    given = {
        key
        for attribute, key in zip(
            source.__struct_fields__, source.__struct_encode_fields__, strict=True
        )
        if getattr(source, attribute) is not None
    }
    kinds = [kind for kind in KINDS if kind in given]
    if len(kinds) != 1:
        yield project.error(("sources", name), "needs exactly one of path, git, archive and helm")
        return
    for kind, keys in KINDS.items():
        for key in keys:
            if kind in given and key not in given:
                yield project.error(("sources", name, key), f"is required with {kind}")
            elif key in given and kind not in given:
                yield project.error(("sources", name, key), f"goes only with {kind}")
