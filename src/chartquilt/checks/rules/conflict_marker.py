"""What an unfinished merge leaves behind."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from chartquilt.base import cache
from chartquilt.base.text import encoding_of
from chartquilt.bundle.chart import all_files
from chartquilt.bundle.read import MANIFESTS, METADATA
from chartquilt.charts.read import LoadedChart
from chartquilt.checks.finding import Finding, Spot
from chartquilt.checks.rule import releases_beside, rule
from chartquilt.render.app import App

_SIGNS = "<", "|", "=", ">"
_MARKER = re.compile(r"^(?:(<{7}|\|{7}|>{7})(?: .*)?|(={7})[ \t]*)\r?$", re.MULTILINE)
_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/", re.DOTALL)

_Conflict = tuple[str, list[int]]
"""The first marker, and the lines of all that belong with it."""


@rule("conflict-marker", renders=False)
def conflict_marker(app: App) -> Iterator[Finding]:
    """A merge's conflict markers were left in a chart, the manifests or the metadata."""
    for member, file in app.bundle.files.items():
        if member == METADATA or member.startswith(f"{MANIFESTS}/"):
            users = [release.name for release in releases_beside(app, member)]
            for marker, lines in _conflicts(member, file.data):
                yield _finding(marker, [Spot(member, line) for line in lines], users)
    found = [
        (chart, *fault)
        for chart in app.bundle.charts
        if not chart.error
        for fault in chart.study(_in_chart, list[tuple[str, str, _Conflict]])
    ]
    # A library's file is reported once, however many charts embed it.
    seen = set()
    for chart, path, identity, (marker, lines) in sorted(found, key=lambda one: len(one[1])):
        if (identity, lines[0]) not in seen:
            seen.add((identity, lines[0]))
            users = [release.name for release in app.releases if release.chart is chart]
            yield _finding(marker, [Spot(chart.member, line, path) for line in lines], users)


def _finding(marker: str, spots: list[Spot], releases: list[str]) -> Finding:
    return Finding(
        f"a merge left the conflict marker {marker} here; keep one side and delete the markers",
        release=releases[0] if len(releases) == 1 else None,
        spots=tuple(spots),
    )


def _in_chart(chart: LoadedChart) -> list[tuple[str, str, _Conflict]]:
    return [
        (path, f"{chart.name}/{path}".rpartition("/charts/")[2] + cache.sha256(file.data), conflict)
        for path, file in all_files(chart).items()
        for conflict in _conflicts(path, file.data)
    ]


@lru_cache(maxsize=2048)
def _has_signs(data: bytes) -> bool:
    return any(sign.encode() * 7 in data for sign in _SIGNS)


def _conflicts(path: str, data: bytes) -> list[_Conflict]:
    if b"\0" not in data and not _has_signs(data):
        return []
    text = data.decode(encoding_of(data), errors="replace").removeprefix("\ufeff")
    if "\0" in text:
        return []
    conflicts: list[_Conflict] = []
    is_open = False
    for match in _MARKER.finditer(text):
        marker, line = match[1] or match[2], text.count("\n", 0, match.start()) + 1
        if is_open and marker[0] != "<":
            conflicts[-1][1].append(line)
        elif marker[0] != "=" or _is_yaml_at(path, text, match.start()):
            conflicts.append((marker, [line]))
        else:
            continue
        is_open = marker[0] != ">"
    return conflicts


def _is_yaml_at(path: str, text: str, offset: int) -> bool:
    """In prose, seven equals signs alone underline a heading."""
    in_comment = any(one.start() < offset < one.end() for one in _COMMENT.finditer(text))
    return path.endswith((".yaml", ".yml")) and not in_comment
