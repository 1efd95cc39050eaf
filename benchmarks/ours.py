"""chartquilt's cases, run as a user runs them, on a copy so that the project is not touched."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.measure import Measure, measure
from chartquilt.base import disk
from chartquilt.base.tree import Tree
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import load_project
from chartquilt.tools.git import run_git
from chartquilt.yaml import read as yamlread, write as yamlwrite
from chartquilt.yaml.data import dig

BUILD = ("build-helm-charts",)
_COMMITS = 200


class Ours:
    def __init__(self, build: Pipeline, folder: Path) -> None:
        self.folder = folder
        self.files = _copy_of(build)
        self.edit = _patch_to_edit(build)

    def cold(self, *arguments: str, memory: bool = False) -> Measure:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        disk.replace_folder(self.files, self.folder / "project")
        return measure(arguments, self.folder / "project", self.folder / "cache", memory=memory)

    def again(self, *arguments: str, project: str = "project", cache: str = "cache") -> Measure:
        return measure(arguments, self.folder / project, self.folder / cache, memory=False)

    def cloned(self) -> Measure:
        """Nothing changed, but every file is new and lies elsewhere, as in CI."""
        disk.replace_folder(self.files, self.folder / "clone")
        disk.replace_folder(disk.read_folder(self.folder / "cache"), self.folder / "restored")
        return self.again(*BUILD, project="clone", cache="restored")

    def counted(self) -> Measure:
        """After `cloned`: a git clone whose version counts the commits of each patch folder."""
        origin = self.folder / "origin"
        if not origin.exists():
            _write_repository(self.files, origin)
        for _ in ("to fill the cache", "to be timed"):
            shutil.rmtree(self.folder / "clone")
            run_git(self.folder, "clone", "origin", "clone", as_user=False)
            took = self.again(*BUILD, project="clone", cache="restored")
        return took

    def edited(self) -> Measure:
        """One patch also adds a template to its chart, which must then be linted and rendered."""
        self._edit("project")
        return self.again(*BUILD)

    def pull_request(self) -> Measure:
        """The same edit as a pull request, with the cache of its base: the gate, then the diff."""
        folder = self.folder / "request"
        shutil.rmtree(folder, ignore_errors=True)
        _commit(self.files, folder, 1)
        self.again("validate", project="request")
        self._edit("request")
        gate = self.again("validate", "--since=HEAD", project="request")
        diff = self.again("diff", "--old=HEAD", "--format=markdown", project="request")
        return Measure(gate.seconds + diff.seconds, 0, 0)

    def _edit(self, project: str) -> None:
        assert self.edit is not None
        patch, prefix = self.edit
        with open(self.folder / project / patch, "a") as stream:
            stream.write(f"--- /dev/null\n+++ {prefix}templates/benchmark.yaml\n@@ -0,0 +1 @@\n")
            stream.write("+{apiVersion: v1, kind: ConfigMap, metadata: {name: benchmark}}\n")


def _write_repository(files: Tree, folder: Path) -> None:
    config = yamlread.load(files["chartquilt.yaml"].data, "chartquilt.yaml")
    counted = sorted({path.partition("/")[0] for path in files if "/" in path}) or ["."]
    revision = {"commits": [{"path": path} for path in counted]}
    config["app"] |= {"version": "1.0-{revision}", "revision": revision}
    own = Tree.of({"chartquilt.yaml": yamlwrite.dump(config)})
    _commit(files.changed(own), folder, _COMMITS)


def _commit(files: Tree, folder: Path, commits: int) -> None:
    disk.write_tree(files.changed(Tree.of({".gitignore": "build/\n"})), folder)
    who = {"user.name": "benchmark", "user.email": "benchmark@example.invalid"}
    git = partial(run_git, folder, config=who, as_user=False)
    git("init")
    git("add", ".")
    for number in range(commits):
        git("commit", "--allow-empty", f"--message={number}")


def _copy_of(build: Pipeline) -> Tree:
    """A project with patches of its own, that names all its other files where they lie."""
    root = build.project.root

    def absolute(name: Any) -> Any:
        if isinstance(name, dict):
            return {key: absolute(value) for key, value in name.items()}
        local = name and not re.match(r"[^/]*:", name)
        return str(root / name) if local else name

    # The build's own configuration has its revisions filled in, which a user's run must count.
    config = msgspec.to_builtins(load_project(str(build.project.file)).config)
    if build.project.nodes.find("target", "nodes") is None:
        del config["target"]["nodes"]  # Written out, the default would count as known.
    app, sources = config["app"], list(config["sources"].values())
    config["target"]["objects"] = [absolute(one) for one in config["target"]["objects"]]
    app["plugins"] = [one if isinstance(one, dict) else absolute(one) for one in app["plugins"]]
    plugins = [one for one in app["plugins"] if isinstance(one, dict)]
    places = [(config, ["manifests", "templates", "profiles"]), (app, ["debian", "metadata"])]
    places += [(plugin, ["debian", "path"]) for plugin in plugins]
    for source in sources:
        places.append((source, ["debian", "path", "git", "archive", "patches", "copy", "append"]))
    for section in (app, *plugins, *sources):
        places += [(counter, ["path"]) for counter in dig(section, "revision", "commits") or ()]
    places += [(release, ["values"]) for release in config["releases"].values()]
    for section, keys in places:
        section.update({key: absolute(section[key]) for key in keys})
    files: dict[str, str | bytes] = {}
    for name, series in build.series.items():
        if series.entries:
            config["sources"][name]["patches"] = f"{name}/series"
            config["sources"][name].pop("strip", None)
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
