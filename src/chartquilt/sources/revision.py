"""The project as a git revision has it, laid out in a scratch folder. The checkout is only read."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tree import Tree
from chartquilt.debian import packages
from chartquilt.project import lock
from chartquilt.project.config import Config, Plugin
from chartquilt.project.inherit import Settings, debian_folders, relative_errors, top_of
from chartquilt.project.project import Gap, Project, project_of
from chartquilt.project.reader import read_checked
from chartquilt.sources import git
from chartquilt.sources.submodules import with_submodules
from chartquilt.tools.git import run_git
from chartquilt.yaml.data import dig, dig_text

_DEBIAN_FILE = re.compile(r"(^|/)debian/([^/]+/)?meta_data\.yaml$")


class BeforeProjectError(UsageError):
    """The revision is older than the project, and today's settings cannot say what it shipped."""


def project_at(file: Path, revision: str, scratch: Path, *, flag: str | None = None) -> Project:
    """Return the project of the configuration `file`, at `revision`.

    A revision that lacks the file gets today's, with that revision's other files.
    `scratch` mirrors the file system, so that every relative path leads where it did.
    `flag` is the one that named the revision, where that takes nothing else.
    """
    top = _repository(file.parent, revision, flag)
    commit = _commit(top, revision, flag)
    files = git.tree_of(str(top), commit, top)
    name = file.relative_to(top).as_posix()
    scratch = scratch.resolve()
    has_config = name in files and files.resolve(name) in files
    data = files[files.resolve(name)].data if has_config else disk.read_file(file)
    written, nodes = read_checked(data, file.name, Config)
    if not has_config:
        progress.say(f"revision {revision} has no {name}, so today's is used on its files")
    debian = list(debian_folders(written, file.parent).values())
    laid_out = Tree()
    if debian or any(_DEBIAN_FILE.search(path) for path in files):
        # A package may name any file of its repository.
        homes = [packages.package_folder(folder) for folder in debian]
        laid_out, _ = with_submodules(top, commit, lambda folder: _overlaps(folder, homes))
        disk.write_tree(laid_out, _mirrored(top, scratch))
        if not has_config:
            _fit_packages(written, file.parent, top, scratch)
        _borrow_for_packages(written, file.parent, top, scratch)
    try:
        project = project_of(_mirrored(file, scratch), written, nodes, _mirrored(top, scratch))
    except ChartquiltError as error:
        error.details += (f"in revision {revision}",)
        raise
    if not has_config:
        _require_charts(project.config, file, top, files, revision)
    todays = project.config
    project = _without_later_patches(project, file.parent, top, files)
    named = sorted({Path(os.path.normpath(file.parent / n)) for n in _named(project.config)})
    if not has_config and project.config != todays:
        _refuse_fork(file, top, files, named, revision)
    series = (
        file.parent / _before_glob(s.patches) for s in project.config.sources.values() if s.patches
    )
    folders = [Path(os.path.normpath(path.parent)) for path in series if not path.is_dir()]
    # A Flux repository's kustomizations may name any folder of it.
    read = [*named, *folders, *([file.parent] if project.config.manifests else [])]
    files, missing = with_submodules(top, commit, lambda folder: _overlaps(folder, read))
    needed = _below(files, top, [file.parent, *named, *folders])
    disk.write_tree(
        needed.changed({}, removed=[p for p in needed if p in laid_out]), _mirrored(top, scratch)
    )
    if not has_config:
        _borrow(file.parent / lock.FILE_NAME, file.parent, scratch)
    gaps = []
    for folder in (folder for folder in missing if _overlaps(folder, named)):
        shown = os.path.relpath(folder, file.parent)
        reason = f"the submodule {shown} lacks commit {missing[folder][:12]} of {revision}"
        gaps.append(Gap(reason, _sources_reading(folder, project.config, file.parent)))
        _borrow(folder, file.parent, scratch)
    for path in sorted({*named, *(f for f in folders if not f.is_relative_to(top))}):
        if _borrow(path, file.parent, scratch) and path.is_relative_to(top):
            shown = os.path.relpath(path, file.parent)
            progress.say(f"{shown} is not in revision {revision}, and is taken as it stands")
    for name in _unversioned(project.config, file.parent, top):
        progress.say_once(f"git has no history of {name}, so both sides read it as it stands")
    # Wheels are built, not committed, and no object depends on them.
    app = structs.replace(project.config.app, plugins=tuple(_plugin_folders(project.config)))
    config = structs.replace(project.config, app=app)
    return replace(project, config=config, at=(file.parent, commit), gaps=tuple(gaps))


def _fit_packages(written: Settings, root: Path, top: Path, scratch: Path) -> None:
    """Point today's ``debian`` keys at the flavours that the revision has; drop later packages."""
    # From the end, so that the index of an earlier plugin holds.
    for at, folder in reversed(debian_folders(written, root).items()):
        if not folder.is_relative_to(top):
            continue
        flavours = packages.flavour_folders(_mirrored(packages.package_folder(folder), scratch))
        if flavours and _mirrored(folder, scratch) not in flavours:
            dig(written, *at)["debian"] = os.path.relpath(flavours[0], _mirrored(root, scratch))
        elif not flavours and at != ("app",):
            del dig(written, *at[:-1])[at[-1]]


def _borrow_for_packages(written: Settings, root: Path, top: Path, scratch: Path) -> None:
    """Take from the disk the packages, and their files, that lie in other repositories."""
    folders = debian_folders(written, root)
    for folder in folders.values():
        if not folder.is_relative_to(top):
            home = top_of(folder, folders)
            holds_ours = top.is_relative_to(home)
            _borrow(packages.package_folder(folder) if holds_ours else home, root, scratch)
    mirrored = debian_folders(written, _mirrored(root, scratch))
    elsewhere = set()
    for folder in {one for one in mirrored.values() if (one / "meta_data.yaml").is_file()}:
        with relative_errors(_mirrored(root, scratch)):
            home = top_of(folder, mirrored, _mirrored(top, scratch))
            package = packages.read_package(folder, home, None)
        for given in [dig_text(package.meta, "src_path"), *(one.given for one in package.supplies)]:
            place = package.place(given)
            if place.is_relative_to(scratch) and not place.is_relative_to(_mirrored(top, scratch)):
                elsewhere.add(root.anchor / place.relative_to(scratch))
    # A source may be the folder that holds such a path, and no link may lead out of a source.
    for path in sorted({*elsewhere, *(path.parent for path in elsewhere)}):
        _borrow(path, root, scratch)


def _require_charts(config: Config, file: Path, top: Path, files: Tree, revision: str) -> None:
    """Refuse a revision from before the project, which today's files would stand in for whole."""
    for name in filter(None, [config.manifests, *(one.path for one in config.sources.values())]):
        path = Path(os.path.normpath(file.parent / name))
        if path.is_relative_to(top) and not _below(files, top, [path]) and _is_ours(path, top):
            raise BeforeProjectError(
                f"revision {revision} has no {file.name}, nor {name}", next="name a later revision"
            )


def _refuse_fork(file: Path, top: Path, files: Tree, named: list[Path], revision: str) -> None:
    """Refuse a revision that has a chart of its own in place of today's patches.

    It shipped that fork, and today's settings would give the unpatched upstream.
    """
    charts = sorted((top / path).parent for path in files if Path(path).name == "Chart.yaml")
    for chart in charts:
        if chart.is_relative_to(file.parent) and not any(map(chart.is_relative_to, named)):
            shown = os.path.relpath(chart, file.parent)
            raise BeforeProjectError(
                f"revision {revision} has no {file.name} and no patches, but a chart in {shown}",
                next="name a later revision; vendor --check compares the patched chart with a fork",
            )


def _is_ours(path: Path, top: Path) -> bool:
    """Return whether git could have had `path`: it is not ignored, nor left to a submodule."""
    listing = "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"
    listed = run_git(top, *listing, f":(literal){path.relative_to(top)}", check=False).stdout
    return any((top / os.fsdecode(one)).is_file() for one in listed.split(b"\0"))


def _overlaps(folder: Path, places: Iterable[Path]) -> bool:
    return any(folder.is_relative_to(place) or place.is_relative_to(folder) for place in places)


def _sources_reading(folder: Path, config: Config, root: Path) -> tuple[str, ...]:
    """Return the sources with files in `folder`, or none if more than sources lies there."""

    def reads(settings: Config) -> bool:
        return _overlaps(folder, (Path(os.path.normpath(root / n)) for n in _named(settings)))

    if reads(structs.replace(config, sources={})):
        return ()
    alone = {name: structs.replace(config, sources={name: s}) for name, s in config.sources.items()}
    return tuple(name for name, settings in alone.items() if reads(settings))


def _without_later_patches(project: Project, root: Path, top: Path, files: Tree) -> Project:
    """git keeps no empty folder, so a revision before the first patch lacks the folder too."""
    sources = dict(project.config.sources)
    for name, source in sources.items():
        path = Path(os.path.normpath(root / _before_glob(source.patches or "")))
        if not source.patches or not path.is_relative_to(top) or _below(files, top, [path]):
            continue
        if _is_ours(path, top) and files.resolve(path.relative_to(top).as_posix()) not in files:
            sources[name] = structs.replace(source, patches=None)
    return replace(project, config=structs.replace(project.config, sources=sources))


def _repository(folder: Path, revision: str, flag: str | None) -> Path:
    result = run_git(folder, "rev-parse", "--show-toplevel", check=False)
    if result.status:
        lacking = f"there is no tarball {revision}, and no git repository"
        raise UsageError(
            f"{flag} needs a git repository"
            if flag
            else f"{lacking} that could have that revision",
            details=result.stderr.strip().splitlines()[:1],
        )
    return Path(os.fsdecode(result.stdout.removesuffix(b"\n"))).resolve()


def _commit(top: Path, revision: str, flag: str | None) -> str:
    problem = UsageError(
        f"{flag} names {revision!r}, which is no git revision"
        if flag
        else f"{revision!r} is not a tarball, a git revision or upstream",
        next="in a shallow clone, fetch the revision first",
    )
    if not revision.isprintable():
        raise problem
    try:
        return git.commit_of(str(top), revision, top)
    except ChartquiltError as error:
        problem.details = (error.message,)
        raise problem from None


def _named(config: Config) -> Iterator[str]:
    """Yield every relative path that the configuration gives."""
    return (name for name in _paths(config) if not os.path.isabs(name))


def _unversioned(config: Config, root: Path, top: Path) -> list[str]:
    """Return the paths that no revision decides: absolute ones, and those outside `top`.

    A git source or an archive has its pin, wherever it lies.
    """
    pinned = {name for one in config.sources.values() for name in (one.git, one.archive)}
    return [
        name
        for name in sorted(set(_paths(config)) - pinned)
        if os.path.isabs(name) or not Path(os.path.normpath(root / name)).is_relative_to(top)
    ]


def _paths(config: Config) -> Iterator[str]:
    """Yield every path that the configuration gives."""
    names = [config.app.metadata, config.manifests, config.templates]
    names += [one if isinstance(one, str) else one.path for one in _plugin_folders(config)]
    names += map(_before_glob, config.target.objects)
    for source in config.sources.values():
        names += [source.path, source.git, source.archive, _before_glob(source.patches or "")]
        names += [*source.copy.values(), *source.append.values()]
    names += [release.values for release in config.releases.values()]
    for profile in config.profiles.values():
        names += [profile] if isinstance(profile, str) else profile.values()
    for name in filter(None, names):
        if ":" not in name.partition("/")[0]:
            yield name


def _plugin_folders(config: Config) -> list[str | Plugin]:
    plugins = config.app.plugins
    return [p for p in plugins if not isinstance(p, str) or not re.search(r"\.whl$|[*?[]", p)]


def _before_glob(pattern: str) -> str:
    """Return `pattern` up to the folder in which its first wildcard stands."""
    fixed = re.split(r"[*?[]", pattern)[0]
    return pattern if fixed == pattern else fixed.rpartition("/")[0] or "."


def _below(files: Tree, top: Path, places: list[Path]) -> Tree:
    if any(top.is_relative_to(place) for place in places):
        return files
    inside = (place.relative_to(top).as_posix() for place in places if place.is_relative_to(top))
    prefixes = tuple(f"{place}/" for place in inside)
    return Tree({path: file for path, file in files.items() if f"{path}/".startswith(prefixes)})


def _mirrored(path: Path, scratch: Path) -> Path:
    return scratch / path.relative_to(path.anchor)


def _borrow(path: Path, root: Path, scratch: Path) -> bool:
    """Take from the disk what git does not hold: a download, or a folder elsewhere."""
    place = _mirrored(path, scratch)
    if os.path.lexists(place) or not path.exists() or not place.resolve().is_relative_to(scratch):
        return False
    place.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_relative_to(root):
        place.symlink_to(path)
    elif not path.resolve().is_relative_to(root):
        return False
    elif path.is_dir():
        shutil.copytree(path, place, symlinks=True)
    else:
        shutil.copy(path, place)
    return True
