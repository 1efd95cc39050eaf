"""chartquilt's cases, run as a user runs them, on a copy so that the project is not touched."""

from __future__ import annotations

import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from chartquilt.base import disk, process
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.pipeline import Pipeline
from chartquilt.yaml import write as yamlwrite

_PROGRAM = Path(sys.executable).with_name("chartquilt")


class Ours:
    def __init__(self, build: Pipeline, folder: Path) -> None:
        self.folder = folder
        self.files = _copy_of(build)
        self.edit = _patch_to_edit(build)
        self.megabytes = 0

    def cold(self, *flags: str) -> float:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        disk.replace_folder(self.files, self.folder / "project")
        return self.build(*flags)

    def cloned(self) -> float:
        """Nothing changed, but every file is new and lies elsewhere, as in CI."""
        disk.replace_folder(self.files, self.folder / "clone")
        disk.replace_folder(disk.read_folder(self.folder / "cache"), self.folder / "restored")
        return self.build(project="clone", cache="restored")

    def edited(self) -> float:
        """One patch also adds a template to its chart, which must then be linted and rendered."""
        assert self.edit is not None
        patch, prefix = self.edit
        with open(self.folder / "project" / patch, "a") as stream:
            stream.write(f"--- /dev/null\n+++ {prefix}templates/benchmark.yaml\n@@ -0,0 +1 @@\n")
            stream.write("+{apiVersion: v1, kind: ConfigMap, metadata: {name: benchmark}}\n")
        return self.build()

    def build(self, *flags: str, project: str = "project", cache: str = "cache") -> float:
        env = {"CHARTQUILT_CACHE": str(self.folder / cache), "PYTHONDONTWRITEBYTECODE": None}
        command = [str(_PROGRAM), "build-helm-charts", "--timings", *flags]
        start = time.perf_counter()
        result = process.run(command, cwd=self.folder / project, env=env, check=False, timeout=3600)
        seconds = time.perf_counter() - start
        # A build that rejects its tarball has done all the work, and prints this too.
        peak = re.search(r"(\d+) MB peak", result.stderr)
        if peak is None:
            raise ChartquiltError("the build failed", details=result.stderr.splitlines()[-10:])
        self.megabytes = max(self.megabytes, int(peak[1]))
        return seconds


def _copy_of(build: Pipeline) -> Tree:
    """A project with patches of its own, that names all its other files where they lie."""
    root = build.project.root

    def absolute(name: Any) -> Any:
        if isinstance(name, dict):
            return {key: absolute(value) for key, value in name.items()}
        local = name and not re.match(r"[^/]*:", name)
        return str(root / name) if local else name

    config = msgspec.to_builtins(build.project.config)
    config["app"]["plugins"] = [absolute(pattern) for pattern in config["app"]["plugins"]]
    places = [(config, ("manifests", "templates", "profiles")), (config["app"], ("metadata",))]
    places += [
        (source, ("path", "git", "archive", "copy")) for source in config["sources"].values()
    ]
    places += [(release, ("values",)) for release in config["releases"].values()]
    for section, keys in places:
        section.update({key: absolute(section[key]) for key in keys})
    files: dict[str, str | bytes] = {}
    for name, series in build.series.items():
        if series.entries:
            config["sources"][name]["patches"] = f"{name}/series"
            files |= {f"{name}/{entry.name}": entry.data for entry in series.entries}
            files[f"{name}/series"] = "".join(
                f"{entry.name} -p{entry.strip}{' -R' * entry.reverse}\n" for entry in series.entries
            )
    if (lock := root / "chartquilt.lock").is_file():
        files[lock.name] = lock.read_bytes()
    return Tree.of(files | {"chartquilt.yaml": yamlwrite.dump(config)})


def _patch_to_edit(build: Pipeline) -> tuple[str, str] | None:
    """The last patch of nova, else of the most patched chart, and that chart's path in it."""
    touches = [
        (chart, step.entry)
        for chart in build.charts
        for step in build.patched[chart.source].steps
        if not step.entry.reverse and step.entry.data.endswith(b"\n")
        if not set(step.touched).isdisjoint(chart.paths.values())
        if not any(chart.name in other.subcharts for other in build.charts)
    ]
    if not touches:
        return None
    counts = Counter(chart.name for chart, _ in touches)
    name = "nova" if "nova" in counts else counts.most_common(1)[0][0]
    chart, entry = [touch for touch in touches if touch[0].name == name][-1]
    folder = build.arranged[chart.source].origin(chart.paths["Chart.yaml"]).rpartition("/")[0]
    return f"{chart.source}/{entry.name}", "b/" * entry.strip + f"{folder}/".lstrip("/")
