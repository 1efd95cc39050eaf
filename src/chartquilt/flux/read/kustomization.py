"""Find every file that kustomize would read for a folder, and all that it must not be given.

kustomize fetches whatever looks like an address, and has no switch against that. So it runs on
a copy of the files found here, and only where every entry is understood and names one of them.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chartquilt.base.errors import ChartquiltError, place
from chartquilt.flux.read.files import Files
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig_map

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_INCLUDES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_PATCHES = ("patches", "patchesStrategicMerge")
_WITH_PATH = ("patches", "patchesJson6902", "replacements", "openapi")
_GENERATORS = ("secretGenerator", "configMapGenerator")
_PLUGIN_FILES = ("path", "paths", "files", "envs", "env", "targetFilePath")


@dataclass(frozen=True)
class Failure:
    """A failure is a message about a place in the manifests."""

    message: str
    member: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{place(self.member, self.line)}: {self.message}"


@dataclass
class KustomizeInputs:
    """This gathers the files that one run of kustomize reads.

    With `drop_remote`, a remote base is taken out of its kustomization and not refused.
    """

    source: Files
    drop_remote: bool = False
    files: dict[str, bytes] = field(default_factory=dict)
    refused: list[Failure] = field(default_factory=list)
    dropped: list[Failure] = field(default_factory=list)
    patches: list[str] = field(default_factory=list)
    """The files that hold patches; those that apply last come first."""
    _seen: set[tuple[str, str | None]] = field(default_factory=set)

    def add_folder(self, folder: str, plugins_of: str | None = None) -> None:
        """Add the kustomization in `folder`, and all that it names.

        `plugins_of` is the folder that takes this one's objects as plugin settings.
        """
        if (folder, plugins_of) in self._seen:
            return
        self._seen.add((folder, plugins_of))
        for name in KUSTOMIZATIONS:
            path = _joined(folder, name)
            if (data := self.source.read(path)) is not None:
                self.add_kustomization(path, data, plugins_of)

    def add_kustomization(self, path: str, data: bytes, plugins_of: str | None = None) -> None:
        """Add `data` as the kustomization at `path`, and all that it names."""
        self.files[path] = data
        settings: Any = next(iter(self.documents(data, path)), {})
        if self.drop_remote:
            settings = self._without_remote(path, settings)
        keys = {key.casefold() for key in dig_map(settings)}
        if plugins_of is not None and keys - {"apiversion", "kind", "resources", "metadata"}:
            self._refuse(path, "a folder of plugin settings can be checked only if it changes none")
        folder = posixpath.dirname(path) or "."
        for key, entry in _named_paths(settings):
            configures = folder if key in _PLUGINS else plugins_of
            if key in _PLUGINS and _is_inline(entry):
                self._add_plugins(path, entry.encode(), folder)
            elif not (key == "patchesStrategicMerge" and _is_inline(entry)):
                self._add_entry(path, key, folder, entry, configures)

    def _add_entry(
        self, path: str, key: str, folder: str, entry: str, configures: str | None = None
    ) -> None:
        target = _joined(folder, entry)
        local = not is_remote(entry) and not entry.startswith("/")
        includes = local and key in _INCLUDES + _PLUGINS
        if local and (data := self.source.read(target)) is not None:
            self.files[target] = data
            if key in _PATCHES:
                self.patches.append(target)
            if configures is not None:
                self._add_plugins(target, data, configures)
        elif includes and kustomization_in(self.source, target):
            self.add_folder(target, configures)
        else:
            bare = includes and self.source.is_folder(target)
            fault = "has no kustomization.yaml" if bare else "is not among the manifests"
            if local and not bare:
                fault = self.source.why_absent(target) or fault
            self._refuse(path, f"{key} names {entry!r}, which {fault}", self.line(path, entry))

    def _add_plugins(self, path: str, data: bytes, folder: str) -> None:
        todo = self.documents(data, path)
        while todo:
            settings = todo.pop()
            todo += [*_entries(settings, "items"), *_entries(settings, "replacements")]
            for key in _PLUGIN_FILES:
                for entry in map(str, _entries(settings, key)):
                    if not (key == "paths" and _is_inline(entry)):
                        self._add_entry(path, key, folder, _file_of(key, entry))

    def documents(self, data: bytes, path: str) -> list[Any]:
        """Return the documents of a file. One that cannot be read is refused."""
        try:
            return [one.data for one in yamlread.load_all(data, path, scalars.kustomize)]
        except ChartquiltError as error:
            self._refuse(path, f"kustomize build fails: {error.message}", error.line)
            return []

    def _without_remote(self, path: str, settings: Any) -> Any:
        for key in _INCLUDES:
            entries = dig_map(settings).get(key)
            remote = [one for one in _entries(settings, key) if is_remote(str(one))]
            if remote and isinstance(entries, list):
                for one in map(str, remote):
                    message = f"{key} names {one!r}, which lies outside the project"
                    member = self.source.member(path)
                    self.dropped.append(Failure(message, member, self.line(path, one)))
                kept = [one for one in entries if one not in remote]
                # kustomize refuses a kustomization that says nothing at all.
                settings = {"buildMetadata": ["originAnnotations"], **settings, key: kept}
                self.files[path] = yamlwrite.dump(settings).encode()
        return settings

    def _refuse(self, path: str, message: str, line: int | None = None) -> None:
        self.refused.append(Failure(message, self.source.member(path), line))

    def line(self, path: str, entry: str) -> int | None:
        """Return the first line of a file that holds `entry` outside a comment."""
        text = (self.source.read(path) or b"").decode(errors="replace")
        found = re.search(rf"(?m)^[^#\n]*?(?<![\w./-]){re.escape(entry)}(?![\w./-])", text)
        return text.count("\n", 0, found.end()) + 1 if found else None


def kustomization_in(files: Files, folder: str) -> str | None:
    """Return the path of the kustomization in `folder`."""
    paths = (_joined(folder, name) for name in KUSTOMIZATIONS)
    return next((path for path in paths if files.read(path) is not None), None)


def is_remote(entry: str) -> bool:
    """kustomize takes what looks like an address for one even where such a folder exists."""
    return re.match(r"(?i)git::|github\.com|[^/]*[:@]", entry) is not None


def _joined(folder: str, entry: str) -> str:
    return posixpath.normpath(posixpath.join(folder, entry))


def _is_inline(entry: str) -> bool:
    """YAML in place of a file's name. No address holds a line end or starts with a brace."""
    return "\n" in entry or entry.startswith("{")


def _file_of(key: str, entry: str) -> str:
    return entry.split("=", 1)[-1] if key == "files" else entry


def _entries(settings: Any, key: str) -> list[Any]:
    """Return all that stands under `key`. kustomize reads its keys in any case."""
    entries = []
    for spelling, value in dig_map(settings).items():
        if spelling.casefold() == key.casefold():
            entries += value if isinstance(value, list) else [value]
    return [entry for entry in entries if entry]


def _named_paths(settings: Any) -> Iterator[tuple[str, str]]:
    for key in _WITH_PATH:
        for item in reversed(_entries(settings, key)):
            yield from ((key, str(path)) for path in _entries(item, "path"))
    for key in ("patchesStrategicMerge", "components", "resources", "bases", *_PLUGINS):
        yield from ((key, str(entry)) for entry in _entries(settings, key))
    for key in ("crds", "configurations"):
        yield from ((key, str(entry)) for entry in _entries(settings, key))
    for key in _GENERATORS:
        for generator in _entries(settings, key):
            for name in ("files", "envs", "env"):
                yield from ((key, _file_of(name, str(e))) for e in _entries(generator, name))
