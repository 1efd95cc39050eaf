"""Fill in the settings that the ``debian`` keys of a configuration stand for.

A setting that is written beside the key wins. Of a map, such as `copy` or `tokens`, each written
entry wins and the package's others stay.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian import packages
from chartquilt.debian.application import (
    app_settings,
    manifests_of,
    plugin_settings,
    source_settings,
)
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.faults import Fault
from chartquilt.debian.packages import Package
from chartquilt.debian.slips import misspelt_keys, slips
from chartquilt.debian.syntax import meta_line, require_well_formed
from chartquilt.debian.versions import revision_setting
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

Settings = dict[str, Any]
"""A configuration or one of its sections, with keys as the file spells them."""

_KINDS = ("path", "git", "archive", "helm")
_IN_META = {
    "archive": ("dl_path", "url"),
    "sha256": ("dl_path", "sha256sum"),
    "path": ("src_path",),
    "revision": ("revision",),
}
_IN_RULES = ("copy", "append", "rename", "exclude", "charts", "chartNames")


def debian_folders(written: Settings, root: Path) -> dict[KeyPath, Path]:
    """Return the folder that each ``debian`` key names, by the path of its section."""
    sections: list[KeyPath] = [("app",)]
    sections += [("app", "plugins", n) for n in range(len(dig_list(written, "app", "plugins")))]
    sections += [("sources", name) for name in dig_map(written, "sources")]
    given = {at: dig_text(written, *at, "debian") for at in sections}
    return {at: Path(os.path.normpath(root / name)) for at, name in given.items() if name}


def top_of(debian: Path, folders: Mapping[KeyPath, Path], known: Path | None = None) -> Path:
    """Return the repository of the package in `debian`, which is one of the project's `folders`.

    Outside any repository, it is the folder that holds the application's package.
    """
    start = packages.package_folder(debian)
    top = packages.repository_of(start, known)
    return packages.package_folder(folders.get(("app",), debian)).parent if top == start else top


def free_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, or with the first number after it that makes it none of `taken`."""
    numbered = (f"{name}-{number}" for number in count(2))
    return name if name not in taken else next(one for one in numbered if one not in taken)


@contextmanager
def relative_errors(root: Path) -> Iterator[None]:
    """Name the file of a reader's error as the configuration in `root` would."""
    try:
        yield
    except ChartquiltError as error:
        file = error.file and os.path.relpath(error.file, root)
        raise UsageError(
            error.message, file=file, line=error.line, details=error.details, next=error.next
        ) from None


class Inheritance:
    """This reads the packages that the configuration `written` names, each once.

    `refuse` makes the error for a setting. `repository` is a root that has no ``.git``.
    """

    def __init__(
        self,
        written: Settings,
        root: Path,
        refuse: Callable[..., UsageError],
        repository: Path | None = None,
    ) -> None:
        self.written, self.root, self.refuse = written, root, refuse
        self.draft = ConfigDraft(root)
        self.origins: dict[KeyPath, tuple[str, int | None]] = {}
        """The file and line of each setting that was taken from a package."""
        self.source_packages: dict[str, Package] = {}
        self.optional_excludes: dict[str, list[str]] = {}
        """By source, the entries of `exclude` that may match nothing, as those of ``rm -f``."""
        folders = debian_folders(written, root)
        read: dict[Path, Package] = {}
        for at, folder in folders.items():
            if folder not in read:
                read[folder] = self._read(at, folder, top_of(folder, folders, repository))
        self.packages = {at: read[folder] for at, folder in folders.items()}

    def settings(self) -> Settings:
        """Return the configuration with all that its packages give."""
        result = dict(self.written)
        app = dict(dig_map(result, "app"))
        named: dict[str, str] = {}
        manifests = None
        if main := self.packages.get(("app",)):
            manifests = manifests_of(main)
            if manifests is None:
                raise self._lacks(main, "src_path", "holds no fluxcd-manifests/ or manifests/")
            with relative_errors(self.root):
                given, named = app_settings(self.draft, main, manifests)
            app = self._merged(("app",), main, given, app)
            result.setdefault("manifests", self.draft.label(manifests))
        if plugins := dig_list(app, "plugins"):
            app["plugins"] = [self._plugin(index, entry) for index, entry in enumerate(plugins)]
        result["app"] = app
        result["sources"] = self._sources(manifests)
        known = {token: value for token, value in self.draft.tokens.items() if value is not None}
        result["tokens"] = known | named | dig_map(result, "tokens")
        return result

    def _read(self, at: KeyPath, folder: Path, top: Path) -> Package:
        if not os.path.isfile(folder / "meta_data.yaml"):
            near = packages.flavour_folders(folder) or packages.flavour_folders(
                packages.package_folder(folder)
            )
            raise self.refuse(
                (*at, "debian"),
                f"names {self.draft.label(folder)}, which has no meta_data.yaml",
                next=f"write {self.draft.label(near[0])}" if near else None,
            )
        platform = dig_text(self.written, "target", "platform") or None
        with relative_errors(self.root):
            package = packages.read_package(folder, top, platform)
        require_well_formed(package, self.root)
        file = self.draft.label(package.meta_file)
        for keys, message in slips(package):
            line = meta_line(package, *keys)
            self.draft.faults.append(Fault(message, file, line, severity="warning"))
        return package

    def _lacks(self, package: Package, key: str, problem: str) -> UsageError:
        if key == "src_path" and package.root is None:
            given = dig_text(package.meta, key)
            problem = f"names {given}, which does not exist" if given else "is required"
        file = self.draft.label(package.meta_file)
        typos = [message for _, message in misspelt_keys(package)]
        line = meta_line(package, key)
        return UsageError(f"{key} {problem}", file=file, line=line, details=typos)

    def _plugin(self, index: int, entry: Any) -> Any:
        at = "app", "plugins", index
        if at not in self.packages:
            return entry
        package = self.packages[at]
        merged = self._merged(at, package, plugin_settings(self.draft, package), entry)
        if not merged.get("path"):
            raise self._lacks(package, "src_path", "is required")
        return merged

    def _sources(self, manifests: Path | None) -> Settings:
        """Return every source. A package's further sources need no entry of their own."""
        written = dig_map(self.written, "sources")
        result = dict(written)
        # The application's package gives tokens, whether or not it holds charts.
        read = [one for at, one in self.packages.items() if at[:2] != ("app", "plugins")]
        for package in {one.debian: one for one in read}.values():
            with relative_errors(self.root):
                given = source_settings(self.draft, package, manifests)
            names = [name for name in written if self.packages.get(("sources", name)) is package]
            spare = [name for name in given if name not in names]
            for name in names:
                if name in given:
                    own = given[name]
                else:
                    own = given[spare.pop(0)] if spare else next(iter(given.values()), {})
                result[name] = self._source(name, package, own, written[name])
            for name in spare if names else ():
                self._add_unnamed(result, name, package, given[name])
        return result

    def _add_unnamed(self, sources: Settings, name: str, package: Package, given: Settings) -> None:
        """Add a source that has no entry, without the charts that another source lists."""
        listed = {chart for one in sources.values() for chart in dig_list(one, "charts")} - {"."}
        if charts := [chart for chart in dig_list(given, "charts") if chart not in listed]:
            name = free_name(name, sources)
            entry = {"debian": self.draft.label(package.debian)}
            sources[name] = self._source(name, package, given | {"charts": charts}, entry)

    def _source(self, name: str, package: Package, given: Settings, written: Settings) -> Settings:
        if kinds := [kind for kind in _KINDS if written.get(kind)]:
            replaced = ("path",) if kinds == ["archive"] else ("path", "archive", "sha256")
            given = {key: value for key, value in given.items() if key not in replaced}
        elif not given and dig(package.meta, "dl_path"):
            if dig(package.meta, "dl_path", "sha256sum"):
                raise self._no_chart(name, package)
            raise self._lacks(package, "dl_path", "has no sha256sum")
        elif not given and not dig_text(package.meta, "src_path"):
            raise self._lacks(package, "dl_path", "or src_path is required")
        elif not given and package.root is None:
            raise self._lacks(package, "src_path", "is required")
        elif not given:
            raise self._no_chart(name, package)
        self.source_packages[name] = package
        self.optional_excludes[name] = [
            path
            for path in given.get("exclude", ())
            if (package.debian, path) not in self.draft.must_exist
        ]
        return self._merged(("sources", name), package, given, written)

    def _no_chart(self, name: str, package: Package) -> UsageError:
        return self.refuse(
            ("sources", name, "debian"),
            f"names {self.draft.label(package.debian)}, which packages no chart that is here",
            next="remove the source, or clone the repository that src_files names beside this one",
        )

    def _merged(
        self, at: KeyPath, package: Package, given: Settings, written: Settings
    ) -> Settings:
        """Return the section `at`: what is `written` there, over what the package has `given`."""
        merged = given | written
        for key, entries in given.items():
            if isinstance(entries, dict) and written.get(key) and key != "revision":
                merged[key] = entries | written[key]
        if "revision" not in written:
            merged.pop("revision", None)
            if any(PLACEHOLDER in (merged.get(key) or "") for key in ("version", "appVersion")):
                merged["revision"] = revision_setting(package, self.draft.label)
        for key in merged:
            if key not in written and (origin := self._origin(at, package, key)):
                self.origins[(*at, key)] = origin
        return merged

    def _origin(self, at: KeyPath, package: Package, key: str) -> tuple[str, int | None] | None:
        if key in _IN_META:
            return self.draft.label(package.meta_file), meta_line(package, *_IN_META[key])
        if key in _IN_RULES or (at[0] == "sources" and key in ("version", "appVersion")):
            return self.draft.label(package.rules_file), None
        return None
