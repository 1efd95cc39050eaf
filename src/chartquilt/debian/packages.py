"""The Debian packages of a StarlingX application, as its meta_data.yaml files describe them."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from chartquilt.base.text import decode
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian.makefile import Makefile, read_makefile
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_list, dig_text

VERSION_FILE = "helm-charts-release-info.inc"
FOR_EVERY_FLAVOUR = ("all", "debian")
"""The names of a package's folder that serves every release of Debian."""

# The newest Debian release first; "." is the layout from before there were flavours.
_FLAVOURS = ("trixie", "all", ".", "bullseye")
_IN_CHECKOUT = re.compile(r"\$\{?MY_REPO\}?/stx/([^/]+)/?(.*)")


@dataclass(frozen=True)
class SourceFile:
    """A file or folder that is copied into the build folder."""

    given: str
    path: Path | None
    """None if it is not on this machine."""

    @property
    def name(self) -> str:
        return self.given.rstrip("/").rpartition("/")[2]


@dataclass(frozen=True)
class Package:
    folder: Path
    debian: Path
    """The chosen flavour's folder."""
    meta: Any
    rules_text: str
    root: Path | None
    """The folder that is built, where that is not an archive."""
    supplies: tuple[SourceFile, ...]
    top: Path = Path()
    """The root of its repository."""
    platform: str | None = None
    """The release of StarlingX that it is built for."""
    changelog_version: str = ""

    @property
    def meta_file(self) -> Path:
        return self.debian / "meta_data.yaml"

    @property
    def rules_file(self) -> Path:
        return self.debian / "deb_folder" / "rules"

    @property
    def changelog_file(self) -> Path:
        return self.debian / "deb_folder" / "changelog"

    @property
    def revision(self) -> str:
        """The part of the package's revision that is not counted from git."""
        given = dig_text(self.meta, "revision", "stx_patch")
        return given if given.isascii() and given.isdecimal() else "0"

    @property
    def own_suffix(self) -> str:
        """The ``.stx.N`` that the Debian build appends, where the changelog already has one."""
        match = re.search(r"\.stx\.\d+$", self.changelog_version)
        return match[0] if match else ""

    @property
    def rules(self) -> Makefile:
        version = self.changelog_version.removesuffix(self.own_suffix)
        version = version or dig_text(self.meta, "debver")
        rules = read_makefile(self.rules_text, version and f"{version}.stx.{PLACEHOLDER}")
        flavour = None if self.debian.name in FOR_EVERY_FLAVOUR else self.debian.name
        if flavour and "OS_CODENAME" not in rules.variables:
            rules = rules.given({"OS_CODENAME": flavour})  # The build's environment has it.
        facts = {"SW_VERSION": self.platform, "VERSION_CODENAME": flavour}
        return replace(rules, machine={name: fact for name, fact in facts.items() if fact})

    def place(self, given: str) -> Path:
        """Where a path of meta_data.yaml lies, or would lie if it were on this machine."""
        return _place(self.top, self.folder, given)

    def helper(self) -> Makefile | None:
        """The Makefile that packages the charts, where it is the package's own."""
        paths = [supply.path for supply in self.supplies if supply.name == "Makefile"]
        if self.root:
            paths += [self.root / "Makefile", *sorted(self.root.glob("*/Makefile"))]
        found = next((path for path in paths if path and path.is_file()), None)
        return read_makefile(read_text(found), file=found) if found else None

    def supplied(self, path: str) -> Path | None:
        """The file on this machine that lies at `path` in the build folder beside the source."""
        return next(iter(self.supplied_at(path).values()), None)

    def supplied_at(self, pattern: str) -> dict[str, Path]:
        """The files beside the source that a glob matches, by their paths in the build folder."""
        first, _, rest = pattern.partition("/")
        tops = {one.name: one.path for one in self.supplies if one.path}
        tops["debian"] = self.debian / "deb_folder"
        return {
            f"{name}/{below}".rstrip("/"): top / below
            for name, top in tops.items()
            if fnmatchcase(name, first) and "\0" not in rest
            for below in (sorted(glob.glob(rest, root_dir=top)) if rest else [""])
        }


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), os.path.relpath(path))


def read_yaml(path: Path) -> Any:
    return yamlread.load(path.read_bytes(), os.path.relpath(path), scalars.as_typed)


def find_packages(
    top: Path, platform: str | None = None, flavour: str | None = None
) -> list[Package]:
    """Return the packages below `top`, each in `flavour` if it has that."""
    packages = []
    for parent, folders, _ in os.walk(top):
        flavours = _flavours(Path(parent, "debian")) if "debian" in folders else []
        folders[:] = [] if flavours else sorted(one for one in folders if one[0] != ".")
        if flavours:
            chosen = _chosen_flavour(flavours, flavour)
            packages.append(_package(top, Path(parent), chosen, platform))
    return packages


def read_package(debian: Path, top: Path, platform: str | None) -> Package:
    """Return the package whose meta_data.yaml lies in `debian`, in the repository `top`."""
    return _package(top, package_folder(debian), debian, platform)


def package_folder(debian: Path) -> Path:
    """Return ``web`` for ``web/debian`` and for ``web/debian/trixie``."""
    return debian.parents[1] if debian.parent.name == "debian" else debian.parent


def flavour_folders(folder: Path) -> list[Path]:
    """Return the folders with a meta_data.yaml of the package in `folder`, the preferred first."""
    debian = folder / "debian"
    return list(dict.fromkeys(_flavours(debian))) if debian.is_dir() else []


def repository_of(folder: Path, known: Path | None = None) -> Path:
    """Return the root of the repository that holds `folder`, or `folder` if nothing marks one.

    `known` is a root that has no mark, as a git revision that was laid out has no ``.git``.
    """
    for place in (folder, *folder.parents):
        marks = (place / name for name in (".git", ".gitreview", VERSION_FILE))
        if place == known or any(map(os.path.exists, marks)):
            return place
    return folder


def _chosen_flavour(folders: list[Path], flavour: str | None) -> Path:
    """Return the folder of `flavour`, else the one for every flavour, else the first."""
    if flavour:
        for name in (flavour, *FOR_EVERY_FLAVOUR):
            for folder in folders:
                if folder.name == name:
                    return folder
    return folders[0]


def _flavours(debian: Path) -> list[Path]:
    places = [*(debian / name for name in _FLAVOURS), *sorted(debian.iterdir())]
    return [place for place in places if (place / "meta_data.yaml").is_file()]


def _package(top: Path, folder: Path, debian: Path, platform: str | None) -> Package:
    meta = read_yaml(debian / "meta_data.yaml")
    rules = debian / "deb_folder" / "rules"
    source = "" if dig_text(meta, "dl_path", "url") else dig_text(meta, "src_path")
    given = [name for name in dig_list(meta, "src_files") if isinstance(name, str)]
    changelog = debian / "deb_folder" / "changelog"
    entry = re.search(r"(?m)^\S+ \((\S+)\)", read_text(changelog) if changelog.is_file() else "")
    # The Debian build also copies each file below its own files/ into the build folder.
    extra = sorted(path for path in debian.glob("files/**/*") if path.is_file())
    given += [str(path.relative_to(folder)) for path in extra]
    return Package(
        folder,
        debian,
        meta,
        read_text(rules) if rules.is_file() else "",
        _locate(top, folder, source) if source else None,
        tuple(SourceFile(name, _locate(top, folder, name)) for name in given),
        top,
        platform,
        entry[1] if entry else "",
    )


def _locate(top: Path, folder: Path, given: str) -> Path | None:
    place = _place(top, folder, given)
    return place if os.path.exists(place) else None


def _place(top: Path, folder: Path, given: str) -> Path:
    """In a StarlingX checkout, the repositories lie side by side under ``$MY_REPO/stx``."""
    match = _IN_CHECKOUT.fullmatch(given)
    if match is None:
        return Path(os.path.normpath(folder / given))
    review = top / ".gitreview"
    own = re.search(
        r"project=.*/(.+?)(\.git)?\s", f"{read_text(review)}\n" if review.is_file() else ""
    )
    beside, within = (Path(os.path.normpath(at / match[2])) for at in (top.parent / match[1], top))
    # A clone may have any name.
    is_own = match[1] == own[1] if own else not os.path.exists(beside) and os.path.exists(within)
    return within if is_own else beside
