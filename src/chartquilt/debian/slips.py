"""Slips in a package's files that the Debian build lets through, and that change what it ships."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches

from chartquilt.debian.packages import Package
from chartquilt.debian.upversion import version_in
from chartquilt.yaml.data import KeyPath, dig_map, dig_text, spell_path

_KEYS: dict[KeyPath, tuple[str, ...]] = {
    (): (
        "debname",
        "debver",
        "dl_path",
        "dl_files",
        "dl_hook",
        "src_path",
        "src_files",
        "revision",
    ),
    ("revision",): (
        "stx_patch",
        "GITREVCOUNT",
        "PKG_GITREVCOUNT",
        "PKG_BASE_SRCREV",
        "SRC_GITREVCOUNT",
        "FILES_GITREVCOUNT",
    ),
    ("revision", "GITREVCOUNT"): ("SRC_DIR", "BASE_SRCREV"),
    ("revision", "SRC_GITREVCOUNT"): ("SRC_BASE_SRCREV",),
}
_LIKENESS = 0.85


def slips(package: Package) -> Iterator[tuple[KeyPath, str]]:
    """Yield each doubtful key of meta_data.yaml, with what is doubtful about it."""
    yield from misspelt_keys(package)
    upstream = version_in(dig_text(package.meta, "dl_path", "url"))
    debver, logged = dig_text(package.meta, "debver"), package.changelog_version
    if upstream and logged and _follows(debver, upstream) and not _follows(logged, upstream):
        message = (
            f"debver and dl_path are at {upstream}, but the package's version is still the "
            f"changelog's {logged}\nadd an entry for {debver} to deb_folder/changelog"
        )
        yield ("debver",), message


def misspelt_keys(package: Package) -> Iterator[tuple[KeyPath, str]]:
    """Yield each key of meta_data.yaml that is nearly one which the Debian build reads."""
    for at, known in _KEYS.items():
        section = dig_map(package.meta, *at)
        absent = {key.lower(): key for key in known if key not in section}
        for key in map(str, section):
            near = get_close_matches(key.lower(), absent, n=1, cutoff=_LIKENESS)
            if near and key not in known:
                name = spell_path((*at, key))
                yield (*at, key), f"{name} has no effect; did you mean {absent[near[0]]!r}?"


def _follows(version: str, upstream: str) -> bool:
    """Return whether the Debian `version` starts with the numbers of `upstream`."""
    own = [int(number) for number in re.findall(r"\d+", version.rpartition(":")[2])]
    wanted = [int(number) for number in upstream.split(".")]
    return own[: len(wanted)] == wanted
