"""Move a source's pin: the edits to chartquilt.yaml and to the lock."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace

from chartquilt.base import cache, disk, progress, text
from chartquilt.base.errors import UsageError
from chartquilt.base.text import encode_like
from chartquilt.base.tree import Tree
from chartquilt.project import lock
from chartquilt.project.project import Project, parse_project
from chartquilt.series import address
from chartquilt.sources import archives
from chartquilt.sources.load import Sources
from chartquilt.sources.revision import project_at
from chartquilt.tools.download import download, public
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite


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

    @property
    def pin(self) -> lock.Pin | None:
        return self.git or self.archive or self.chart


def find_move(project: Project, source: str, to: str | None) -> tuple[Move, Tree]:
    """Return what ``--to`` means today, and the files there. Without it, the pin stays."""
    config = project.config.sources[source]
    settings = {} if to is None else _settings_for(project, source, to)
    to = to or config.ref or config.chart_version or config.path or public(config.archive or "")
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
    if move.pin:
        sources.pins.use(move.pin)
    return sources.tree(source)


def upstream_at(project: Project, source: str, revision: str) -> tuple[str, Tree]:
    """Return the commit of the project at `revision`, and the source's unpatched files there."""
    with disk.scratch() as scratch:
        earlier = project_at(project.file, revision, scratch, flag="--from")
        if source not in earlier.config.sources:
            raise UsageError(f"revision {revision} has no source {source}", next="name a later one")
        assert earlier.at is not None
        return earlier.at[1], Sources(earlier).tree(source)


def plan_move(
    project: Project, source: str, move: Move, config: bytes | None = None
) -> dict[Path, bytes | None]:
    """Return the files that change with the pin. `config` is a configuration yet to be written."""
    files: dict[Path, bytes | None] = {}
    settings = _new_settings(project, source, move)
    config = _with_settings(project.file, config or project.file.read_bytes(), source, settings)
    if config != project.file.read_bytes():
        files[project.file] = config
    locked = lock.read_lock(project)
    others = frozenset(pin for pin in locked if pin.source != source)
    floats = move.chart or (move.git and move.git.ref.lower() != move.git.commit)
    if move.pin and move.pin not in locked and (floats or others != locked):
        files[project.root / lock.FILE_NAME] = lock.lock_bytes(others | {move.pin})
    return files


def with_patches(project: Project, source: str, location: str) -> bytes:
    """Return the configuration, with the source's ``patches`` set to `location`."""
    data = project.file.read_bytes()
    if project.nodes.find("sources", source, "patches"):
        return _with_settings(project.file, data, source, {"patches": location})
    content = text.decode(data, project.file.name)
    node = project.nodes.find("sources", source)
    assert node is not None
    first = node.pairs[0][0]
    newline = "\r\n" if "\r\n" in content else "\n"
    separator = ", " if node.style == "flow" else newline + " " * first.column
    setting = f"patches: {yamlwrite.quote(location)}{separator}"
    changed = encode_like(data, content[: first.start] + setting + content[first.start :])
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
        return {"archive": to, "sha256": archives.keep(download(to))}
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


def _project_with(project: Project, source: str, settings: dict[str, str]) -> Project:
    data = _with_settings(project.file, project.file.read_bytes(), source, settings)
    return parse_project(data, project.file)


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
