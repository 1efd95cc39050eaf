"""The benchmark runs, and what it times is real work. No test looks at the times."""

import json
import subprocess
import sys
from hashlib import sha256

from benchmarks.generate import generate, generate_repository
from benchmarks.ours import BUILD, Ours
from benchmarks.slips import slips_report
from chartquilt.base import disk, settings
from chartquilt.base.archive import read_archive, write_archive
from chartquilt.render.installation import render_app
from support import apps, programs
from support.cli import ROOT, commit_all, write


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
    assert table.count(" to ") == 14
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


def test_the_timed_copy_counts_a_plugins_revision_and_gets_the_mirror(tmp_path):
    archive = write_archive([("web/Chart.yaml", apps.chart_yaml("web").encode())])
    revision = {"commits": [{"path": "plugin"}]}
    plugin = {"path": "plugin", "version": "1.{revision}", "revision": revision}
    source = {"archive": "http://127.0.0.1:1/web.tgz", "sha256": sha256(archive).hexdigest()}
    config = {
        "app": {"name": "web", "version": "1.0-1", "plugins": [plugin]},
        "sources": {"web": source},
        "releases": {"web": {}},
    }
    files = {
        "mirror/web.tgz": archive,
        "plugin/setup.py": "import setuptools\nsetuptools.setup(name='plugin')\n",
        "chartquilt.yaml": json.dumps(config),
    }
    commit_all(write(tmp_path / "app", files))
    with settings.override(offline=True, mirror=tmp_path / "app/mirror"):
        ours = Ours(apps.workspace(tmp_path / "app").build, tmp_path / "ours")
        ours.cold(*BUILD, "--no-validate")
    built = read_archive((tmp_path / "ours/project/build/web-1.0-1.tgz").read_bytes(), "built")
    assert [path for path in built.tree if path.startswith("plugins/plugin-1.1-")]


def test_a_planted_slip_counts_only_if_helm_or_the_server_refuses_it(tmp_path):
    text = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n"
    text += f"  containers:\n  - name: main\n    image: {apps.IMAGE}\n"
    added = "  hostname: storefront\n  restartPolicy: Never\n"
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", text, text + added)}
    apps.project(tmp_path, {"web": {"templates/a.yaml": text}}, files)
    table = slips_report(str(tmp_path), wanted=20, seed=1)
    # Either key can be misspelt, but only one of the two constants has a fixed set of values.
    assert "| key | 2 | 2 | 2 |" in table
    assert "| constant | 1 | 1 | 1 |" in table
