"""Follow a place in a bundle back to the source, the patch and the project's file."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from chartquilt.bundle.read import MANIFESTS, METADATA, Bundle
from chartquilt.checks.finding import Finding, Place, Spot
from chartquilt.project.project import Project

if TYPE_CHECKING:
    from chartquilt.charts.chart import Chart
    from chartquilt.flux.manifests import Manifests
    from chartquilt.patches.apply import Patched
    from chartquilt.sources.arrange import Arranged


@dataclass(frozen=True)
class Provenance:
    """How a project's build made its bundle."""

    project: Project
    patched: Mapping[str, Patched]
    arranged: Mapping[str, Arranged]
    charts: Sequence[Chart]
    manifests: Manifests
    metadata: bytes | None
    """The project's own metadata file, before keys were filled in."""


def point_home(finding: Finding, bundle: Bundle, provenance: Provenance | None) -> Finding:
    """Fill in `source`, `file`, `line`, `patches` and `edit` from the finding's spots."""
    homes = [_home(finding, spot, bundle, provenance) for spot in finding.spots]
    patched = [home for home in homes if home.patches]
    if not patched:
        return homes[0] if homes else finding
    names = dict.fromkeys(name for home in patched for name in home.patches or ())
    return replace(patched[0], patches=tuple(names))


def _home(finding: Finding, spot: Spot, bundle: Bundle, provenance: Provenance | None) -> Finding:
    if spot.in_project:
        return replace(
            finding, file=spot.member, line=spot.line, edit=Place(spot.member, spot.line)
        )
    if spot.path is not None:
        return _in_chart(finding, spot, bundle, provenance)
    edit = _edit_for(spot, bundle, provenance) if provenance else None
    return replace(finding, file=spot.member, line=spot.line, edit=edit)


def _in_chart(finding: Finding, spot: Spot, bundle: Bundle, known: Provenance | None) -> Finding:
    from chartquilt.bundle.chart import all_files

    assert spot.path is not None
    bundled = next(chart for chart in bundle.charts if chart.member == spot.member)
    finding = replace(finding, file=f"{bundled.name}/{spot.path}", line=spot.line)
    chart = next((c for c in known.charts if c.name == bundled.name), None) if known else None
    if known:
        chart = next((c for c in known.charts if spot.member == f"charts/{c.file_name}"), chart)
    origin = chart.origin(spot.path) if chart else None
    if known is None or chart is None or origin is None:
        return finding
    # A tarball from another build may hold another file under this name.
    file = all_files(bundled.loaded).get(spot.path)
    source, path = origin
    arranged = known.arranged[source]
    if file is None or path not in arranged.tree:
        return finding
    line = _align(file.data, spot.line, arranged.tree[path].data)
    moved = arranged.moved.get(path)
    finding = replace(finding, source=source, file=arranged.origin(path), line=line, patches=())
    if moved and moved.in_project:
        return replace(finding, file=path, edit=Place(moved.path, line))
    return _blamed(finding, known, source, arranged.origin(path), line)


def _blamed(
    finding: Finding, known: Provenance, source: str, path: str, line: int | None
) -> Finding:
    from chartquilt.patches.blame import blame, touching

    patched, project = known.patched[source], known.project
    writers = touching(patched, path) if line is None else (blame(patched, path, line),)
    if found := [writer for writer in writers if writer]:
        patches = tuple(writer.patch for writer in found)
        return replace(finding, patches=patches, edit=Place(found[-1].file, found[-1].line))
    folder = project.config.sources[source].path
    if folder is None or path not in patched.upstream:
        return replace(finding, edit=_setting(project, "sources", source))
    unpatched = _align(patched.tree[path].data, line, patched.upstream[path].data)
    return replace(finding, edit=Place(project.label(project.root / folder / path), unpatched))


def _edit_for(spot: Spot, bundle: Bundle, known: Provenance) -> Place | None:
    project = known.project
    bundled = bundle.files[spot.member].data if spot.member in bundle.files else b""
    if spot.member == METADATA:
        name = project.config.app.metadata
        line = _align(bundled, spot.line, known.metadata or b"")
        if name and (line or not spot.line):
            return Place(project.label(project.root / name), line)
        return _setting(project, "app")
    if spot.member.startswith("plugins/"):
        return _setting(project, "app", "plugins")
    path = spot.member.removeprefix(f"{MANIFESTS}/")
    origin = known.manifests.origins.get(path)
    if origin is None:
        return None
    if origin.line is None:
        return Place(origin.file, _align(bundled, spot.line, known.manifests.tree[path].data))
    return Place(origin.file, _config_line(project, path, bundled, spot.line) or origin.line)


def _config_line(project: Project, path: str, generated: bytes, line: int | None) -> int | None:
    """The setting of a release that a line of its generated HelmRelease comes from."""
    from chartquilt.checks.locate import roots_of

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
    return Place(project.file.name, project.nodes.line_of(*keys))


def _align(data: bytes, line: int | None, original: bytes) -> int | None:
    """The line of `original` that became `line` of `data`, if one did."""
    if line is None or data == original:
        return line
    lines = [text.rstrip(b"\r") for text in data.split(b"\n")]
    before = [text.rstrip(b"\r") for text in original.split(b"\n")]
    if len(lines) == len(before) and lines[line - 1 : line] == before[line - 1 : line]:
        return line
    matcher = difflib.SequenceMatcher(None, lines, before, autojunk=False)
    for _, start, end, old_start, old_end in matcher.get_opcodes():
        if start < line <= end and old_end > old_start:
            return min(old_start + line - start, old_end)
    return None
