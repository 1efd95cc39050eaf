"""The benchmark runs, and what it times is real work. No test looks at the times."""

import subprocess
import sys

from benchmarks.generate import generate, generate_repository
from chartquilt.base import disk
from chartquilt.render.installation import render_app
from support import apps, programs
from support.cli import ROOT


def test_every_case_is_timed_and_the_project_is_not_touched(tmp_path):
    programs.debian("quilt")
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
    charts = {
        "kit": {"Chart.yaml": apps.chart_yaml("kit", type="library")},
        "web": {"Chart.yaml": apps.chart_yaml("web", "kit"), "templates/a.yaml": text},
    }
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", text, text + "data: {}\n")}
    before = disk.read_folder(apps.project(tmp_path, charts, files, releases={"web": {}}))
    command = [sys.executable, ROOT / "tasks.py", "benchmark", "--config", tmp_path, "--rounds=1"]
    table = subprocess.check_output(command, text=True)
    assert table.startswith("2 charts, 1 patches")
    assert table.count(" to ") == 13
    assert disk.read_folder(tmp_path) == before


def test_the_generated_application_has_the_real_ones_shape(tmp_path):
    workspace = apps.workspace(generate(tmp_path, 1).parent)
    assert (len(workspace.application.charts), len(workspace.build.series["upstream"].entries)) == (
        30,
        60,
    )
    (rendered,) = render_app(workspace.app(), ["service0"]).renders
    assert len(rendered.resources) == 32


def test_the_generated_repository_installs_every_chart(tmp_path):
    app = apps.workspace(generate_repository(tmp_path, 1).parent).app()
    assert (len(app.releases), app.flux.is_partial) == (29, False)
    assert all(release.chart and release.values.data for release in app.releases)
