"""Follow a place in an application back to the source, the patch and the project's file."""

from __future__ import annotations

import difflib
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from chartquilt.application import MANIFESTS, METADATA, Application, Provenance
from chartquilt.base.tree import File
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import is_opened
from chartquilt.checks.findings import Finding, Location, Place
from chartquilt.checks.locator import roots_of
from chartquilt.patches.blame import blame
from chartquilt.project.project import Project

_STAMPS = {"version": "version", "appVersion": "appVersion", "name": "chartNames"}


def trace_to_source(
    finding: Finding, application: Application, provenance: Provenance | None
) -> Finding:
    """Fill in `source`, `file`, `line`, `patches` and `edit` from the finding's locations."""
    homes = [_home(finding, location, application, provenance) for location in finding.locations]
    if cause := finding.cause:
        edit = Place(cause.file, cause.line)
        return replace(homes[0] if homes else finding, patches=(cause.patch,), edit=edit)
    patched = [home for home in homes if home.patches]
    if not patched:
        return homes[0] if homes else finding
    names = dict.fromkeys(name for home in patched for name in home.patches or ())
    return replace(patched[0], patches=tuple(names))


def home_of(location: Location, application: Application, provenance: Provenance | None) -> Finding:
    """Return a finding without a message, whose place keys say where `location` is written."""
    return _home(Finding(""), location, application, provenance)


def _home(
    finding: Finding, location: Location, application: Application, provenance: Provenance | None
) -> Finding:
    in_repository = application.repository and location.member in application.repository.files
    if location.in_project or in_repository:
        return replace(
            finding,
            file=location.member,
            line=location.line,
            edit=Place(location.member, location.line),
        )
    if location.path is not None:
        return _in_chart(finding, location, application, provenance)
    edit = _edit_for(location, application, provenance) if provenance else None
    return replace(finding, file=location.member, line=location.line, edit=edit)


def _in_chart(
    finding: Finding, location: Location, application: Application, known: Provenance | None
) -> Finding:
    assert location.path is not None
    packaged = next(c for c in application.all_charts if c.member == location.member)
    known = known if packaged in application.charts else None
    finding = replace(finding, file=f"{packaged.name}/{location.path}", line=location.line)
    folder = next((one.folder for one in application.fetched if one.chart is packaged), "")
    own = posixpath.normpath(f"{folder}/{location.path}")
    if folder and application.repository and own in application.repository.files:
        data = all_files(packaged.loaded).get(location.path, File(b"")).data
        line = _align(data, location.line, application.repository.files[own].data)
        return replace(finding, edit=Place(own, line))
    chart = next((c for c in known.charts if c.name == packaged.name), None) if known else None
    if known:
        chart = next((c for c in known.charts if location.member == f"charts/{c.file_name}"), chart)
    origin = chart.origin(location.path) if chart else None
    if known is None or chart is None or origin is None:
        return finding
    # A tarball from another build may hold another file under this name.
    file = all_files(packaged.loaded).get(location.path)
    source, path = origin
    arranged = known.arranged[source]
    if file is None or path not in arranged.tree:
        return finding
    line = _align(file.data, location.line, arranged.tree[path].data)
    if path.rpartition("/")[2] == "Chart.yaml":
        line, stamp = _in_chart_yaml(file.data, location.line, arranged.tree[path].data)
        keys = "sources", source, stamp or ""
        if known.project.nodes.find(*keys) or keys in known.project.origins:
            edit = _setting(known.project, *keys)
            return replace(
                finding, source=source, file=arranged.origin(path), line=line, patches=(), edit=edit
            )
    written, line = arranged.line_origin(path, line)
    finding = replace(finding, source=source, file=written.path, line=line, patches=())
    if written.in_project:
        return replace(finding, file=path, edit=Place(written.path, line))
    return _blamed(finding, known, source, written.path, line)


def _in_chart_yaml(packaged: bytes, line: int | None, own: bytes) -> tuple[int | None, str | None]:
    """Chart.yaml is written anew, so go by key: its line in `own`, and what stamps it."""
    for root, original in zip(roots_of(packaged)[:1], roots_of(own)[:1], strict=False):
        for key, value in reversed(root.pairs) if line else ():
            if key.line <= (line or 0):
                before = original.entry(key.text)
                stamped = before is None or before[1].text != value.text
                return before[0].line if before else None, _STAMPS.get(
                    key.text
                ) if stamped else None
    return None, None


def _blamed(
    finding: Finding, known: Provenance, source: str, path: str, line: int | None
) -> Finding:
    patched, project = known.patched[source], known.project
    writer = blame(patched, path, line) if line else None
    if writer:
        return replace(finding, patches=(writer.patch,), edit=Place(writer.file, writer.line))
    folder = project.config.sources[source].path
    if folder is None or path not in patched.upstream or is_opened(path, patched.upstream):
        return finding
    unpatched = _align(patched.tree[path].data, line, patched.upstream[path].data)
    return replace(finding, edit=Place(project.label(project.root / folder / path), unpatched))


def _edit_for(location: Location, application: Application, known: Provenance) -> Place | None:
    project = known.project
    packaged = (
        application.files[location.member].data if location.member in application.files else b""
    )
    if location.member == METADATA:
        name = project.config.app.metadata
        line = _align(packaged, location.line, known.metadata or b"")
        if name and (line or not location.line):
            return Place(project.label(project.root / name), line)
        return _setting(project, "app")
    if location.member.startswith("plugins/"):
        return _setting(project, "app", "plugins")
    path = location.member.removeprefix(f"{MANIFESTS}/")
    origin = known.manifests.origins.get(path)
    if origin is None:
        return None
    if origin.line is None:
        return Place(origin.file, _align(packaged, location.line, known.manifests.tree[path].data))
    return Place(origin.file, _config_line(project, path, packaged, location.line) or origin.line)


def _config_line(project: Project, path: str, generated: bytes, line: int | None) -> int | None:
    """The setting of a release that a line of its generated HelmRelease comes from."""

    name = path.partition("/")[0]
    release = project.nodes.find("releases", name)
    roots = roots_of(generated)
    if release is None or not roots or line is None:
        return None
    keys = max(
        (keys for keys, _ in roots[0].walk() if keys and roots[0].line_of(*keys) == line),
        key=len,
        default=(),
    )
    if release.find(*keys[:2]) and len(keys) > 1:
        return release.line_of(*keys)
    if len(keys) > 1 and release.find(keys[1]):
        return release.line_of(*keys[1:])
    return None


def _setting(project: Project, *keys: str) -> Place:
    return Place(*project.place(*keys))


def _align(data: bytes, line: int | None, original: bytes) -> int | None:
    """The line of `original` that became `line` of `data`, if one did."""
    if line is None or data == original:
        return line
    lines, before = _lines(data), _lines(original)
    if len(lines) == len(before) and lines[line - 1 : line] == before[line - 1 : line]:
        return line
    for _, start, end, old_start, old_end in _opcodes(data, original):
        if start < line <= end and old_end > old_start:
            return min(old_start + line - start, old_end)
    return None


@lru_cache(maxsize=64)
def _lines(data: bytes) -> list[bytes]:
    return [text.rstrip(b"\r") for text in data.split(b"\n")]


@lru_cache(maxsize=64)
def _opcodes(data: bytes, original: bytes) -> Sequence[tuple[str, int, int, int, int]]:
    """Many findings lie in one file, and comparing it for each would take quadratic time."""
    lines = _lines(data)
    return difflib.SequenceMatcher(None, lines, _lines(original), len(lines) > 3000).get_opcodes()
