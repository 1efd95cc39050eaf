"""Today's way: quilt, Helm's commands for each chart and release, then tar.

What a build also needs but these tools do not do (unpacking sources, replacing tokens, merging
overrides, a chart server) is done beforehand and not timed, which is in their favour.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts.read import LoadedChart
from chartquilt.tools import binaries, process
from chartquilt.tools.process import SHORT_LIVED
from chartquilt.workspace import Workspace
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig_list

_Job = Callable[[], object]


class Today:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        if shutil.which("quilt") is None:
            raise ChartquiltError("today's way needs quilt", next="install it, or pass --alone")
        assert workspace.build is not None
        self.build, self.application, self.folder = workspace.build, workspace.application, folder
        self.helm_path = binaries.helm(workspace.target.helm).path
        self.releases = [release for release in workspace.app().releases if release.chart]

    def run(self, jobs: int) -> tuple[float, float]:
        """Seconds for everything, and for everything but lint and template."""
        self._prepare()
        charts = [f"charts/{chart.digest}" for chart in self.application.charts]
        patched = [name for name, series in self.build.series.items() if series.entries]
        tar = partial(process.run, ["tar", "-czf", "app.tgz", "-C", "app", "."], cwd=self.folder)
        building = _timed([partial(self._quilt, name) for name in patched], jobs)
        building += _timed([partial(self._helm, "dependency", "update", c) for c in charts], jobs)
        checking = _timed([partial(self._helm, "lint", c, check=False) for c in charts], jobs)
        building += _timed(
            [partial(self._helm, "package", "-dapp/charts", c) for c in charts], jobs
        )
        checking += _timed(self._templates(), jobs)
        building += _timed([tar], 1)
        return building + checking, building

    def floor(self, jobs: int) -> float:
        """Seconds for Helm's own lint and template work, spread over the cores, after a `run`."""
        archives = [f"app/{chart.member}" for chart in self.application.charts]
        lean: dict[str, Any] = SHORT_LIVED
        batches = [archives[start::jobs] for start in range(min(jobs, len(archives)))]
        lints: list[_Job] = [partial(self._helm, "lint", *b, check=False, **lean) for b in batches]
        return _timed(lints + self._templates(**lean), jobs)

    def _helm(self, *arguments: str, check: bool = True, **env: Any) -> None:
        # With homes of its own, Helm knows no repository that it could go and refresh.
        homes = dict.fromkeys(("HELM_CACHE_HOME", "HELM_CONFIG_HOME"), str(self.folder / "helm"))
        command = [str(self.helm_path), *arguments]
        process.run(command, cwd=self.folder, env=homes | env, check=check, timeout=3600)

    def _templates(self, **env: Any) -> list[_Job]:
        return [
            partial(
                self._helm,
                *("template", f"--values=values/{index}.yaml", "--", release.helm_name),
                f"app/{release.chart.member}",
                check=False,
                **env,
            )
            for index, release in enumerate(self.releases)
            if release.chart
        ]

    def _quilt(self, source: str) -> None:
        env = {"QUILT_PATCHES": str(self.folder / "patches" / source)}
        command = ["quilt", "--quiltrc", os.devnull, "push", "-aq"]
        process.run(command, cwd=self.folder / "sources" / source, env=env, timeout=3600)

    def _prepare(self) -> None:
        files = dict(self.application.files.prefixed("app"))
        for chart in self.application.charts:
            del files[f"app/{chart.member}"]
            files |= _unbundled(chart.loaded, chart.digest)
        texts: dict[str, str | bytes] = {
            f"values/{index}.yaml": yamlwrite.dump(release.values.data)
            for index, release in enumerate(self.releases)
        }
        for name, series in self.build.series.items():
            if series.entries:
                files |= self.build.sources.tree(name).prefixed(f"sources/{name}")
                texts |= {f"patches/{name}/{n}": e.data for n, e in enumerate(series.entries)}
                texts[f"patches/{name}/series"] = "".join(
                    f"{n} -p{entry.strip}{' -R' * entry.reverse}\n"
                    for n, entry in enumerate(series.entries)
                )
        disk.replace_folder(Tree(files).changed(Tree.of(texts)), self.folder)


def _unbundled(chart: LoadedChart, folder: str) -> Tree:
    """The chart as a source, whose dependencies lie beside it for ``helm dependency update``."""
    subcharts = {subchart.name: subchart for subchart in chart.subcharts}
    declared = [
        entry | {"repository": f"file://../{subcharts[entry['name']].files.digest}"}
        for entry in dig_list(chart.metadata, "dependencies")
        if entry.get("name") in subcharts
    ]
    own = {key: value for key, value in chart.metadata.items() if key != "dependencies"}
    lists = {"dependencies": declared}
    texts = {"Chart.yaml": yamlwrite.dump(own | lists)}
    if own.get("apiVersion") == "v1":
        texts = {"Chart.yaml": yamlwrite.dump(own), "requirements.yaml": yamlwrite.dump(lists)}
    gone = ("Chart.lock", "requirements.lock", *(f"charts/{entry['name']}/" for entry in declared))
    files = chart.files.changed(
        Tree.of(texts), removed=[p for p in chart.files if p.startswith(gone)]
    )
    result = files.prefixed(f"charts/{folder}")
    for subchart in subcharts.values():
        result = result.changed(subchart.files.prefixed(f"charts/{subchart.files.digest}"))
    return result


def _timed(jobs: Sequence[_Job], at_once: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(lambda job: job(), jobs))
    return time.perf_counter() - start
