"""The Debian packages of a StarlingX application, as its meta_data.yaml files describe them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from chartquilt.base.text import decode
from chartquilt.starlingx.adopt.makefile import Makefile, read_makefile
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_list, dig_text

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

    @property
    def rules_file(self) -> Path:
        return self.debian / "deb_folder" / "rules"

    @property
    def revision(self) -> str:
        """The part of the package's revision that is not counted from git."""
        return dig_text(self.meta, "revision", "stx_patch") or "0"

    @property
    def rules(self) -> Makefile:
        version = dig_text(self.meta, "debver")
        return read_makefile(self.rules_text, version and f"{version}.stx.{self.revision}")

    def helper(self) -> Makefile | None:
        """The Makefile that packages the charts, where it is the package's own."""
        paths = [supply.path for supply in self.supplies if supply.name == "Makefile"]
        if self.root:
            paths += [self.root / "Makefile", *sorted(self.root.glob("*/Makefile"))]
        found = next((path for path in paths if path and path.is_file()), None)
        return read_makefile(read_text(found)) if found else None

    def supplied(self, path: str) -> Path | None:
        """The file on this machine that src_files puts at `path`, which may be a glob."""
        first, _, rest = path.partition("/")
        places = [
            one.path / rest for one in self.supplies if one.path and fnmatchcase(one.name, first)
        ]
        return next((place for place in places[::-1] if "*" in rest or os.path.exists(place)), None)


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), os.path.relpath(path))


def read_yaml(path: Path) -> Any:
    return yamlread.load(path.read_bytes(), os.path.relpath(path), scalars.as_typed)


def find_packages(top: Path) -> list[Package]:
    packages = []
    for parent, folders, _ in os.walk(top):
        flavours = _flavours(Path(parent, "debian")) if "debian" in folders else []
        folders[:] = [] if flavours else sorted(one for one in folders if one[0] != ".")
        if flavours:
            packages.append(_package(top, Path(parent), flavours[0]))
    return packages


def _flavours(debian: Path) -> list[Path]:
    places = [*(debian / name for name in _FLAVOURS), *sorted(debian.iterdir())]
    return [place for place in places if (place / "meta_data.yaml").is_file()]


def _package(top: Path, folder: Path, debian: Path) -> Package:
    meta = read_yaml(debian / "meta_data.yaml")
    rules = debian / "deb_folder" / "rules"
    source = "" if dig_text(meta, "dl_path", "url") else dig_text(meta, "src_path")
    given = [name for name in dig_list(meta, "src_files") if isinstance(name, str)]
    return Package(
        folder,
        debian,
        meta,
        read_text(rules) if rules.is_file() else "",
        _locate(top, folder, source) if source else None,
        tuple(SourceFile(name, _locate(top, folder, name)) for name in given),
    )


def _locate(top: Path, folder: Path, given: str) -> Path | None:
    """In a StarlingX checkout, the repositories lie side by side under ``$MY_REPO/stx``."""
    match = _IN_CHECKOUT.fullmatch(given)
    places = [top.parent / match[1] / match[2], top / match[2]] if match else [folder / given]
    return next((Path(os.path.normpath(one)) for one in places if os.path.exists(one)), None)
