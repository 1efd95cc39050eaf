import os
import subprocess
import sys

from support.cli import ROOT


def test_installed_outside_the_checkout_it_starts_and_builds_a_project(tmp_path):
    site, project = tmp_path / "site", tmp_path / "project"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, f"--target={site}", ROOT],
        check=True,
    )
    project.mkdir()

    def run(*command):
        env = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *command], cwd=project, env=env, text=True)

    assert run("-c", "import chartquilt; print(chartquilt.__file__)").startswith(str(site))
    run(site / "bin/chartquilt", "init")
    assert (
        project / run(site / "bin/chartquilt", "build-helm-charts", "--strict").strip()
    ).is_file()
