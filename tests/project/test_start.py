import json

import pytest

from chartquilt.base.disk import read_folder
from chartquilt.project.project import load_project
from support.cli import chartquilt, write


def test_a_new_project_builds_without_a_finding_and_its_patch_takes_effect(tmp_path):
    folder = tmp_path / "My App_2"
    folder.mkdir()
    chartquilt(folder, "init")
    built = chartquilt(folder, "build-helm-charts")
    assert built.stdout.splitlines()[-1].endswith("build/my-app-2-1.0-0.tgz")
    assert "warning:" not in built.stderr
    checked = chartquilt(folder, "validate", "--strict", "--format", "json")
    assert json.loads(checked.stdout)["findings"] == []
    assert "node-role.kubernetes.io/control-plane" in chartquilt(folder, "render").stdout


@pytest.mark.parametrize(
    ("output", "written"),
    [("charts", "charts/hello-0.1.0.tgz"), ("flux", "fluxcd-manifests/hello/helmrelease.yaml")],
)
def test_a_project_for_another_output_builds_without_a_finding(tmp_path, output, written):
    chartquilt(tmp_path, "init", "--output", output)
    chartquilt(tmp_path, "build-helm-charts", "--strict")
    assert (tmp_path / "build" / written).is_file()
    listed = chartquilt(tmp_path, "images")
    assert listed.stdout.startswith("registry.example/hello:1.0.0\n")
    assert "StarlingX" not in listed.stdout + listed.stderr


@pytest.mark.parametrize("taken", ["chartquilt.yaml", "patches/series", "values"])
def test_nothing_is_written_when_a_file_is_in_the_way(tmp_path, taken):
    before = read_folder(write(tmp_path, {taken: "mine"}))
    assert f"\n  {taken}\n" in chartquilt(tmp_path, "init", status=2).stderr
    assert read_folder(tmp_path) == before


def test_config_names_the_file_to_write(tmp_path):
    chartquilt(tmp_path, "init", "--config", "no/app.yaml")
    assert load_project(str(tmp_path / "no/app.yaml")).config.app.name == "no"
    assert not list(tmp_path.rglob("chartquilt.yaml"))
