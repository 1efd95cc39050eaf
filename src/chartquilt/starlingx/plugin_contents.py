"""What a plugin holds, read from its wheel or from its project's folder. Nothing is run."""

from __future__ import annotations

import configparser
import io
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from chartquilt.base import cache, limits
from chartquilt.base.tree import Tree
from chartquilt.yaml.data import dig_list, dig_map, dig_text

UNBUILT = ".unbuilt"
"""Ends the name of an application's file that holds a folder's `PluginContents`, as JSON."""

_DOTTED = re.compile(rb"""["']([\w-]++(?:\.[\w-]++)++)["']""")
# A single word says too little, unless it is passed as the name of an override.
_OVERRIDE = re.compile(rb"""override_name ?= ?["']([\w-]+)["']""")
_UNREADABLE = (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError)

EntryPoints = dict[str, dict[str, str]]
"""Each target, such as ``module:Class``, by group and name."""


@dataclass(frozen=True)
class PluginContents:
    """This is what the rules need to know of one plugin."""

    name: str
    """The distribution's, in lower case and with underscores."""
    version: str
    """Empty for a folder."""
    entry_points: EntryPoints | None
    """None where only a build can tell."""
    modules: dict[str, str]
    """The digest of each Python file, by its path."""
    dotted_names: tuple[str, ...]
    """Each quoted text such as ``conf.nova``. Plugins ask for a chart's values by these."""


def plugins_in(files: Tree) -> dict[str, PluginContents | None]:
    """Return the plugins among an application's `files`, by name; None for an unreadable wheel."""
    found: dict[str, PluginContents | None] = {}
    for name, (data, _) in files.items():
        if name.endswith(UNBUILT):
            try:
                found[name] = msgspec.json.decode(data, type=PluginContents)
            except msgspec.MsgspecError:
                continue  # A tarball may hold any file.
        elif name.endswith(".whl") and "/" not in name:
            found[name] = _read_wheel(data)
    return found


def describe_folder(files: Tree, name: str) -> bytes:
    """Return the `PluginContents` of a Python project, as JSON. `name` is its folder's."""
    pyproject, setup = _toml(files), _ini(_text(files, "setup.cfg"))
    own = dig_text(pyproject, "project", "name") or dig_text(setup, "metadata", "name")
    groups = dig_map(pyproject, "project", "entry-points")
    points = {group: _texts(dig_map(groups, group)) for group in groups}
    for section in ("entry_points", "options.entry_points"):
        for group, lines in setup.get(section, {}).items():
            pairs = (line.partition("=") for line in lines.splitlines() if "=" in line)
            points[group] = {key.strip(): target.strip() for key, _, target in pairs}
    is_dynamic = not points and (
        "entry_points" in _text(files, "setup.py") + _text(files, "setup.cfg")
        or "entry-points" in dig_list(pyproject, "project", "dynamic")
        or "poetry" in dig_map(pyproject, "tool")
    )
    sources = {path: file.data for path, file in files.items() if path.endswith(".py")}
    known = None if is_dynamic else points
    return msgspec.json.encode(_contents(own or name, "", known, sources))


def distribution_name(name: str) -> str:
    """Return a Python package's name as a wheel's file name spells it."""
    return re.sub(r"[-_.]+", "_", name).lower()


def _read_wheel(data: bytes) -> PluginContents | None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            members = wheel.infolist()
            wanted = [one for one in members if one.filename.endswith((".py", "entry_points.txt"))]
            if not members or sum(one.file_size for one in wanted) > limits.ARCHIVE_BYTES:
                return None
            files = {member.filename: wheel.read(member) for member in wanted}
    except _UNREADABLE:
        return None
    tops = (member.filename.partition("/")[0] for member in members)
    info = next((top for top in tops if top.endswith(".dist-info")), "")
    name, _, version = info.removesuffix(".dist-info").partition("-")
    points = _ini(files.get(f"{info}/entry_points.txt", b"").decode(errors="replace"))
    sources = {path: text for path, text in files.items() if path.endswith(".py")}
    return _contents(name, version, points, sources)


def _contents(
    name: str, version: str, points: EntryPoints | None, sources: Mapping[str, bytes]
) -> PluginContents:
    digests = {path: cache.sha256(data)[:12] for path, data in sources.items()}
    return PluginContents(
        distribution_name(name), version, points, digests, _dotted(sources.values())
    )


def _dotted(sources: Iterable[bytes]) -> tuple[str, ...]:
    found = {
        name for data in sources for form in (_DOTTED, _OVERRIDE) for name in form.findall(data)
    }
    return tuple(sorted(name.decode() for name in found))


def _text(files: Tree, path: str) -> str:
    return files[path].data.decode("utf-8-sig", "replace") if path in files else ""


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {key: str(value) for key, value in values.items()}


def _toml(files: Tree) -> dict[str, object]:
    """Empty where it is malformed, which the build reports."""
    try:
        return tomllib.loads(_text(files, "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}


class _CaseSensitiveParser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = _CaseSensitiveParser(interpolation=None, strict=False)
    try:
        parser.read_file(text.splitlines())
    except configparser.Error:
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}
