"""Move a source's pin: the edits to chartquilt.yaml, to its Debian package and to the lock."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace as with_fields
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace

from chartquilt.base import cache, disk, progress, settings as run_settings, text
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.text import encode_like
from chartquilt.base.tree import Tree
from chartquilt.charts.opening import load_upstream, open_subcharts
from chartquilt.debian import upversion
from chartquilt.patches.series import read_series
from chartquilt.project import lock
from chartquilt.project.project import Project, parse_project
from chartquilt.series import address
from chartquilt.series.package import move_package
from chartquilt.series.stamps import ChartChange
from chartquilt.sources import archives
from chartquilt.sources.load import Sources
from chartquilt.sources.newest import pinned_version
from chartquilt.sources.revision import project_at
from chartquilt.tools.download import download, public
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite
from chartquilt.yaml.data import dig_text
from chartquilt.yaml.edit import with_first_entry


class Move(msgspec.Struct, frozen=True):
    """A source's new settings, and what they came to when the rebase began."""

    to: str
    settings: dict[str, str]
    git: lock.GitPin | None = None
    archive: lock.ArchivePin | None = None
    chart: lock.ChartPin | None = None
    since: str | None = None
    """With ``--from``: the commit of the project that has the old upstream."""
    accept_deletions: bool = False
    keeps_credentials: bool = False
    """Whether the new archive's URL takes over the credentials that the configuration has."""
    subcharts: tuple[lock.ChartPin, ...] = ()
    """The pins of the new upstream's dependencies; at first only of those that patches reach."""

    @property
    def pin(self) -> lock.Pin | None:
        return self.git or self.archive or self.chart


@dataclass(frozen=True)
class PlannedMove:
    """These are the files that change with a pin, and the source's `version` afterwards."""

    files: dict[Path, bytes | None]
    version: str | None


def find_move(project: Project, source: str, to: str | None) -> tuple[Move, Tree]:
    """Return what ``--to`` means today, and the files there. Without it, the pin stays."""
    config = project.config.sources[source]
    settings = {} if to is None else _settings_for(project, source, to)
    to = to or pinned_version(config)
    move = Move(public(to), settings)
    sources = Sources(_project_with(project, source, settings), relock=bool(settings))
    tree = sources.tree(source)
    match sources.pins.get(source):
        case lock.GitPin() as pin:
            move = replace(move, git=pin)
        case lock.ArchivePin() as pin:
            move = replace(move, archive=pin)
        case lock.ChartPin() as pin:
            move = replace(move, chart=pin)
    pinned = Sources(project)
    tree = open_subcharts(tree, read_series(project, source), pinned)
    move = replace(move, subcharts=pinned.pins.of_dependencies)
    return _without_credentials(move, config.archive or ""), tree


def _without_credentials(move: Move, present: str) -> Move:
    """Return `move` as it may be stored. `present` is the archive in the configuration."""
    url = move.settings.get("archive", "")
    if not _is_remote(url):
        return move
    plain, given = address.split(url)
    keeps = _is_remote(present) and given == address.split(present)[1]
    if any(given) and not keeps:
        progress.warn(
            f"the source's address becomes {public(plain)}, without the login or token that --to "
            "has; where the cache lacks the archive and the server needs them, pass --mirror",
            cached=False,
        )
    return replace(move, settings=move.settings | {"archive": plain}, keeps_credentials=keeps)


def _is_remote(archive: str) -> bool:
    return re.match(r"(?!file:)\w+://", archive) is not None


def _new_settings(project: Project, source: str, move: Move) -> dict[str, str]:
    """Return the settings of `move`, with no credential but those that the source has already."""
    if not _is_remote(move.settings.get("archive", "")):
        return move.settings
    url = address.split(move.settings["archive"])[0]
    if move.keeps_credentials:
        url = address.join(url, address.split(project.config.sources[source].archive or "")[1])
    return move.settings | {"archive": url}


def load_moved(project: Project, source: str, move: Move) -> Tree:
    """Return the files that `move` came to when the rebase began."""
    sources = Sources(
        _project_with(project, source, _new_settings(project, source, move)), relock=True
    )
    for pin in filter(None, (move.pin, *move.subcharts)):
        sources.pins.use(pin)
    return load_upstream(sources, read_series(project, source))


def upstream_at(project: Project, source: str, revision: str) -> tuple[str, Tree]:
    """Return the commit of the project at `revision`, and the source's unpatched files there."""
    with disk.scratch() as scratch:
        earlier = project_at(project.file, revision, scratch, flag="--from")
        if source not in earlier.config.sources:
            raise UsageError(f"revision {revision} has no source {source}", next="name a later one")
        assert earlier.at is not None
        sources, series = Sources(earlier), read_series(project, source)
        # The old series says which version of each subchart today's patches were made for.
        then = series
        with suppress(ChartquiltError):
            then = read_series(earlier, source)
        tree = open_subcharts(load_upstream(sources, then), series, sources)
        return earlier.at[1], tree


def plan_move(
    project: Project,
    source: str,
    move: Move,
    changes: Sequence[ChartChange],
    config: bytes | None = None,
) -> PlannedMove:
    """Return what changes with the pin, given the `changes` to the source's charts.

    `config` is a configuration yet to be written.
    """
    settings = _new_settings(project, source, move)
    package = move_package(project, source, settings, changes)
    files: dict[Path, bytes | None] = dict(package.files)
    written = _not_inherited(project, source, settings | package.stamps)
    config = _with_settings(project.file, config or project.file.read_bytes(), source, written)
    if config != project.file.read_bytes():
        files[project.file] = config
    locked = lock.read_lock(project)
    others = frozenset(pin for pin in locked if pin.source != source)
    floats = move.chart or (move.git and move.git.ref.lower() != move.git.commit)
    pins = locked
    if move.pin and move.pin not in locked and (floats or others != locked):
        pins = others | {move.pin}
    # The pin for a dependency's new constraint takes the place of that for its old one.
    new = {(pin.chart, pin.repository) for pin in move.subcharts if pin not in locked}
    charts = (pin for pin in pins if isinstance(pin, lock.ChartPin) and not pin.source)
    pins = (pins - {pin for pin in charts if (pin.chart, pin.repository) in new}).union(
        move.subcharts
    )
    if pins != locked:
        files[project.root / lock.FILE_NAME] = lock.lock_bytes(pins)
    return PlannedMove(files, package.stamps.get("version", project.config.sources[source].version))


def _not_inherited(project: Project, source: str, settings: dict[str, str]) -> dict[str, str]:
    """Return those of `settings` that the source does not take from a Debian package."""
    return {k: v for k, v in settings.items() if ("sources", source, k) not in project.origins}


def with_patches(project: Project, source: str, location: str) -> bytes:
    """Return the configuration, with the source's ``patches`` set to `location`."""
    data = project.file.read_bytes()
    if project.nodes.find("sources", source, "patches"):
        return _with_settings(project.file, data, source, {"patches": location})
    content = text.decode(data, project.file.name)
    value = yamlwrite.quote(location)
    content = with_first_entry(content, project.file.name, ("sources", source), "patches", value)
    changed = encode_like(data, content)
    return _checked(project, source, changed, {"patches": location})


def _settings_for(project: Project, source: str, to: str) -> dict[str, str]:
    """Return the settings that lead to `to`: a ref, a version, an archive or a folder."""
    config = project.config.sources[source]
    if _is_remote(to) and not config.archive:
        kind = "a folder" if config.path else "a version or ref"
        raise UsageError(f"--to takes {kind} for source {source}, and {public(to)} is none")
    if config.git:
        return {"ref": to}
    if config.helm:
        return {"chartVersion": to}
    if _is_remote(to):
        return {"archive": to, "sha256": archives.keep(_fetch(project, source, to))}
    name = unquote(urlsplit(to).path) if to.startswith("file://") else to
    path = Path(os.path.abspath(name if os.path.exists(name) else project.root / name))
    if not (os.path.isfile(path) if config.archive else os.path.isdir(path)):
        kind = "an archive's URL or file" if config.archive else "a folder"
        raise UsageError(f"--to takes {kind} for source {source}, and {to} is none")
    stays = os.path.isabs(name) and not path.is_relative_to(project.root)
    label = (to if config.archive else name) if stays else project.label(path)
    if config.archive:
        return {"archive": label, "sha256": cache.sha256(disk.read_file(path))}
    return {"path": label}


def _fetch(project: Project, source: str, url: str) -> bytes:
    """Return the archive at `url`. Offline, a file of the mirror that is named for it stands in."""
    if not run_settings.current().offline:
        return download(url)
    package = project.packages.get(source)
    name = upversion.download_name(package, url) if package else ""
    # A name that does not tell the versions apart would find the old archive.
    if package and name == dig_text(package.meta, "dl_path", "name"):
        name = ""
    return archives.named_in_mirror(url, name)


def _project_with(project: Project, source: str, settings: dict[str, str]) -> Project:
    """Return the project as it would be with the source's new `settings`."""
    written = _not_inherited(project, source, settings)
    data = _with_settings(project.file, project.file.read_bytes(), source, written)
    moved = parse_project(data, project.file)
    inherited = {key: value for key, value in settings.items() if key not in written}
    sources = moved.config.sources | {source: replace(moved.config.sources[source], **inherited)}
    return with_fields(moved, config=replace(moved.config, sources=sources))


def _with_settings(file: Path, data: bytes, source: str, settings: dict[str, str]) -> bytes:
    """Return the configuration `data`, with new values for settings that the source has."""
    project = parse_project(data, file)
    nodes = [(project.nodes.find("sources", source, k), v) for k, v in settings.items()]
    edits = [(node, value) for node, value in nodes if node and node.text != value]
    changed = yamlnodes.replace_scalars(text.decode(data, file.name), edits)
    return _checked(project, source, encode_like(data, changed), settings)


def _checked(project: Project, source: str, data: bytes, settings: dict[str, str]) -> bytes:
    """Return `data`, or raise if it differs from the configuration in more than `settings`."""
    wanted = msgspec.to_builtins(project.config)
    wanted["sources"][source] |= settings
    if msgspec.to_builtins(parse_project(data, project.file).config) != wanted:
        raise project.error(
            ("sources", source),
            "shares its settings through a YAML anchor, so they cannot change alone",
            next=f"write out {' and '.join(settings)} in this source",
        )
    return data
