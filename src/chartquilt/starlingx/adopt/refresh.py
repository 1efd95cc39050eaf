"""``init --refresh``: put ``debian`` keys in place of the settings that were copied from packages.

A setting goes if the package gives the same, or if it is a pin or version that the package has
left behind. Every other setting, and every comment, stays.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.text import decode, encode_like
from chartquilt.debian import packages
from chartquilt.debian.application import (
    STAND_IN_VERSION,
    app_settings,
    manifests_of,
    plugin_settings,
)
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.packages import Package
from chartquilt.project import copied
from chartquilt.project.config import Config
from chartquilt.project.inherit import Inheritance, Settings
from chartquilt.project.platforms import PLATFORMS, unknown_platform
from chartquilt.project.project import Project, parse_project
from chartquilt.project.reader import read_checked
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text, spell_path
from chartquilt.yaml.edit import with_first_entry, without_entry


@dataclass(frozen=True)
class Refreshed:
    data: bytes
    """The new configuration."""
    notes: tuple[str, ...]
    """Each setting whose value changes, and each that stays although its package gives another."""


def refresh(project: Project, platform: str | None = None) -> Refreshed:
    """Return the configuration with ``debian`` keys. `platform` is a release of StarlingX."""
    if platform not in (None, *PLATFORMS):
        raise UsageError(f"--platform {unknown_platform(str(platform))}")
    data = disk.read_file(project.file)
    editor = _Refresh(project, data)
    editor.application(platform)
    editor.sources()
    if not editor.has_package:
        raise UsageError(
            "no Debian package is found beside the manifests or the patches",
            file=project.file.name,
            next="--refresh is for a project that init --starlingx wrote",
        )
    editor.tokens()
    result = encode_like(data, editor.text)
    try:
        is_faithful = read_checked(result, project.file.name, Config)[0] == editor.written
    except ChartquiltError:
        is_faithful = False
    if not is_faithful:
        raise editor.anchored()
    parse_project(result, project.file)
    return Refreshed(result, tuple(editor.notes))


class _Refresh:
    """This edits a configuration's text, and its data alike, so that the two can be compared."""

    def __init__(self, project: Project, data: bytes) -> None:
        self.project, self.name = project, project.file.name
        self.text = decode(data, self.name)
        self.written = read_checked(data, self.name, Config)[0]
        self.draft = ConfigDraft(project.root)
        self.notes: list[str] = []

    @property
    def has_package(self) -> bool:
        sections = [self.written.get("app"), *dig_map(self.written, "sources").values()]
        return any(dig(one, "debian") for one in sections)

    def anchored(self) -> UsageError:
        """Return the error for a text that cannot be edited one setting at a time."""
        return UsageError(
            "settings are shared through a YAML anchor, so they cannot change alone",
            file=self.name,
            next="write them out, and run this again",
        )

    def application(self, platform: str | None) -> None:
        """Refresh `app`, its plugins and `manifests`."""
        folder = copied.application_folder(self.written, self.project.root)
        found = packages.find_packages(packages.repository_of(folder.parent)) if folder else []
        main = next((one for one in found if one.folder == folder), None)
        manifests = main and manifests_of(main)
        if not main or not manifests or not dig_map(self.written, "app"):
            return
        platform = self._set_platform(platform, main, manifests)
        if not dig(self.written, "app", "debian"):
            main = replace(main, platform=platform)
            self._adopt(("app",), main, app_settings(self.draft, main, manifests)[0])
        if self.written.get("manifests") == self.draft.label(manifests):
            self._remove(("manifests",))
        by_path = {self.draft.label(one.root): one for one in found if one.root}
        for index, entry in enumerate(dig_list(self.written, "app", "plugins")):
            path = entry if isinstance(entry, str) else dig_text(entry, "path")
            if not dig(entry, "debian") and (package := by_path.get(os.path.normpath(path))):
                package = replace(package, platform=platform)
                self._adopt(
                    ("app", "plugins", index), package, plugin_settings(self.draft, package)
                )

    def sources(self) -> None:
        """Refresh each source that is a copy."""
        for name in dig_map(self.written, "sources"):
            if original := copied.original_of(self.written, name, self.project.root):
                self._adopt(("sources", name), original.package, original.settings)

    def tokens(self) -> None:
        """Remove the tokens to which the packages give the same value."""
        bare: Settings = self.written | {"tokens": {}}
        given = Inheritance(bare, self.project.root, self.project.error).settings()["tokens"]
        self._remove_entries(("tokens",), given)

    def _set_platform(self, wanted: str | None, main: Package, manifests: Path) -> str | None:
        """Write `target.platform`: `wanted`, else the release that the version was made from."""
        present = dig_text(self.written, "target", "platform") or None
        if wanted and present:
            self._replace(("target", "platform"), wanted)
        if present:
            return wanted or present
        start = dig_text(self.written, "app", "version").partition("-")[0]
        needs_one = app_settings(self.draft, main, manifests)[0]["version"] == STAND_IN_VERSION
        platform = wanted or (start if start in PLATFORMS and needs_one else None)
        if platform is None:
            return None
        if "target" in self.written:
            self._add(("target",), "platform", platform)
        else:
            self._add_target(platform)
        self.notes.append(f"target.platform is now {platform}, which gives the target's defaults")
        return platform

    def _adopt(self, at: KeyPath, package: Package, given: Settings) -> None:
        """Give the section `at` its ``debian`` key, and remove what was copied from `given`."""
        section = dig(self.written, *at)
        old = dict(section) if isinstance(section, dict) else {}
        self._add(at, "debian", self.draft.label(package.debian))
        outdated = dict(copied.outdated_copies(old, given))
        if "sha256" in outdated:
            outdated["archive"] = given["archive"]
        if set(old.get("exclude", ())) < set(given.get("exclude", ())):
            outdated["exclude"] = given["exclude"]
        if at[0] == "app":
            outdated.pop("version", None)
            if _is_outdated(dig_text(old, "version"), dig_text(given, "version")):
                outdated["version"] = given["version"]
        for key, value in old.items():
            keys = *at, key
            if key in outdated and outdated[key] != value:
                self.notes.append(f"{spell_path(keys)} was out of date, and follows the package")
                if outdated[key] == given[key]:
                    self._remove(keys)
                else:
                    self._replace(keys, outdated[key])
            elif key in given and given[key] == value:
                self._remove(keys)
            elif key in given:
                if isinstance(value, dict) and key != "revision":
                    self._remove_entries(keys, given[key])
                if key in dig_map(self.written, *at):
                    self.notes.append(f"{spell_path(keys)} stays, and wins over the package's")

    def _remove_entries(self, at: KeyPath, given: dict[str, Any]) -> None:
        """Remove the entries of the map `at` that `given` has too, and the map if that is all."""
        entries = dig_map(self.written, *at)
        same = [key for key, value in entries.items() if given.get(key) == value]
        if same and len(same) == len(entries):
            self._remove(at)
            return
        for key in same:
            self._remove((*at, key))

    def _add(self, at: KeyPath, key: str, value: str) -> None:
        if self.project.nodes.find(*at) is None:
            raise self.anchored()
        self.text = with_first_entry(self.text, self.name, at, key, yamlwrite.quote(value))
        dig(self.written, *at[:-1])[at[-1]] = {key: value, **dig_map(self.written, *at)}

    def _add_target(self, platform: str) -> None:
        """Add the section `target` above `sources`, where a new adoption has it."""
        root = yamlnodes.compose(self.text, self.name)[0]
        entry = root.entry("sources")
        value = f"{{platform: {yamlwrite.quote(platform)}}}"
        if root.style == "flow" or entry is None:
            self.text = with_first_entry(self.text, self.name, (), "target", value)
        else:
            newline = "\r\n" if "\r\n" in self.text else "\n"
            # The comments above a key belong to it.
            above = re.sub(r"(?m)(^#.*\n)*\Z", "", self.text[: entry[0].start - entry[0].column])
            line = f"{' ' * entry[0].column}target: {value}{newline * 2}"
            self.text = above + line + self.text[len(above) :]
        self.written["target"] = {"platform": platform}

    def _remove(self, keys: KeyPath) -> None:
        try:
            self.text = without_entry(self.text, self.name, keys)
        except ChartquiltError:
            raise self.anchored() from None
        del dig(self.written, *keys[:-1])[keys[-1]]

    def _replace(self, keys: KeyPath, value: str) -> None:
        node = yamlnodes.compose(self.text, self.name)[0].find(*keys)
        if node is None:
            raise self.anchored()
        self.text = yamlnodes.replace_scalars(self.text, [(node, value)])
        dig(self.written, *keys[:-1])[keys[-1]] = value


def _is_outdated(written: str, given: str) -> bool:
    """Return whether an application's or plugin's version is `given`, but for a fixed revision."""
    if written == STAND_IN_VERSION or given == STAND_IN_VERSION:
        return written != given and written == STAND_IN_VERSION
    stems = [re.sub(r"[.-]\d+$", "", one) for one in (written, given)]
    return written != given and bool(given) and stems[0] == stems[1]
