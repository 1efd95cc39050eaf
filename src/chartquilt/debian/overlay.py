"""How the Debian build fills a package's build folder, before its rules run.

It unpacks the archive or else copies `src_path`, copies each of `src_files` over that, and then
applies the patches. See ``package`` in build-tools/stx/debrepack.py of starlingx/root.
"""

from __future__ import annotations

import re
from pathlib import Path

from chartquilt.debian.makefile import RecipeLine
from chartquilt.debian.packages import Package, read_text
from chartquilt.debian.recipe import Packaging
from chartquilt.debian.syntax import meta_line
from chartquilt.yaml.data import dig_text

_PATCHED_FILE = re.compile(rb"(?m)^\+\+\+ [^/\s]*/(\S+)")


def laid_over(package: Package, folder: str) -> dict[str, Path]:
    """Return what `src_files` put into the chart at `folder`, by its path in the build folder."""
    if folder != ".":
        return package.supplied_at(folder)
    found = package.supplied_at("*")
    return {name: file for name, file in found.items() if name not in ("debian", "Makefile")}


def own_makefile_steps(package: Package, chart: Packaging, folder: str) -> list[RecipeLine]:
    """Return the step that runs the Makefile within the chart at `folder`, if it has one."""
    if chart.own_makefile is None or folder == ".":
        return []
    file = f"{folder}/Makefile"
    if package.supplied(file) or (package.root and (package.root / file).is_file()):
        return [chart.own_makefile]
    return []


def steps_before_rules(package: Package) -> list[RecipeLine]:
    """Return what the Debian build does to the build folder, and no setting can."""
    steps = []
    if hook := dig_text(package.meta, "dl_hook"):
        line = meta_line(package, "dl_hook")
        steps.append(RecipeLine(package.meta_file, line, f"dl_hook: {hook}"))
    # These patches change the rules themselves.
    steps += _entries(package.debian / "deb_patches/series")
    first = package.debian / "deb_folder/patches/series"
    second = package.debian / "patches/series"
    if first.is_file():
        steps += _entries(second)
    series = first if first.is_file() else second
    for entry in _entries(series):
        if _patches_own_file(package, series.parent / entry.text):
            steps.append(entry)
    return steps


def _entries(series: Path) -> list[RecipeLine]:
    """Return the name of each patch in the file `series`, if that exists."""
    if not series.is_file():
        return []
    entries = []
    for number, line in enumerate(read_text(series).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            entries.append(RecipeLine(series, number, line.split()[0]))
    return entries


def _patches_own_file(package: Package, patch: Path) -> bool:
    """Return whether `patch` changes one of `src_files`, which `copy` brings only after it."""
    if not package.supplies or not patch.is_file():
        return False
    for name in _PATCHED_FILE.findall(patch.read_bytes()):
        path = name.decode(errors="replace")
        file = package.supplied(path)
        # A chart that src_files bring whole is a source of its own, and is patched as one.
        if file and not any(_brings_chart(package, folder) for folder in Path(path).parents[:-1]):
            return True
    return False


def _brings_chart(package: Package, folder: Path) -> bool:
    return package.supplied(f"{folder}/Chart.yaml") is not None
