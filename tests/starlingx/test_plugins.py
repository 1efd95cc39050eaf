import io
import os
import subprocess
import sys
import zipfile

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.outputs.output import Options
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import load_project
from support import apps
from support.cli import chartquilt, write

SETUP = """\
[metadata]
name = k8sapp-demo
[files]
packages = k8sapp_demo
[entry_points]
systemconfig.helm_applications =
    demo = systemconfig.helm_plugins.demo
systemconfig.helm_plugins.demo =
    001_web = k8sapp_demo.web:Web
systemconfig.app_lifecycle =
    demo_001 = k8sapp_demo.web:Lifecycle
"""
PLUGIN = {
    "k8sapp/setup.cfg": SETUP,
    "k8sapp/setup.py": "import setuptools\nsetuptools.setup(setup_requires=['pbr'], pbr=True)\n",
    "k8sapp/k8sapp_demo/__init__.py": "",
    "k8sapp/k8sapp_demo/web.py": "BACKENDS = 'storage.backends'\nget(override_name='labels')\n",
}


def project(folder, files=None, plugins=("k8sapp",), metadata="{}"):
    app = {"name": "demo", "version": "26.03-7", "metadata": "m.yaml", "plugins": list(plugins)}
    own = {"m.yaml": metadata, "values/web.yaml": "storage: {backends: []}\nlabels: [a]\n"}
    charts = {"web": {"templates/a.yaml": apps.obj("ConfigMap", "a")}}
    return apps.project(folder, charts, PLUGIN | own | (files or {}), app=app)


def wheels(folder):
    build = Pipeline(load_project(str(folder)), Options(run_code=True))
    return {name: file.data for name, file in build.application.plugins.items()}


def test_a_pbr_project_gives_the_same_installable_wheel_each_time(tmp_path):
    first, second = project(tmp_path / "a"), project(tmp_path / "b")
    write(second, {"k8sapp/build/lib/k8sapp_demo/stale.py": "", "k8sapp/notes.txt": "a new key"})
    os.utime(second / "k8sapp/k8sapp_demo/web.py", (1e9, 1e9))
    before = sorted(first.rglob("*"))
    ((name, data),) = wheels(first).items()
    assert (name, sorted(first.rglob("*"))) == ("k8sapp_demo-26.3.7-py3-none-any.whl", before)
    assert wheels(second) == {name: data}
    write(tmp_path, {name: data})
    pip = sys.executable, "-m", "pip", "install", "--no-index", "--target", "site", name
    subprocess.run(pip, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "site/k8sapp_demo/web.py").is_file()
    chartquilt(first, "build-helm-charts", "--strict")
    twice = {f"dist/{name}": data, f"dist/{name.replace('.7', '.8')}": data}
    project(first, twice, ["dist/*.whl"])
    (found,) = apps.findings(first)
    assert "two versions of k8sapp_demo" in found.message


def test_any_backends_wheel_gets_the_version(tmp_path):
    pyproject = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "k8sapp-demo"
version = "0.1"
"""
    plugin = {"path": "k8sapp", "version": "26.03.{revision}", "revision": {"add": 9}}
    built = wheels(project(tmp_path, {"k8sapp/pyproject.toml": pyproject}, [plugin]))
    ((name, data),) = built.items()
    metadata = zipfile.ZipFile(io.BytesIO(data)).read("k8sapp_demo-26.3.9.dist-info/METADATA")
    assert name.startswith("k8sapp_demo-26.3.9-")
    assert b"Version: 26.3.9\n" in metadata


def test_only_a_build_runs_the_projects_code_and_shows_its_failure(tmp_path):
    ran = tmp_path / "ran"
    project(
        tmp_path, {"k8sapp/setup.py": f"open({str(ran)!r}, 'w')\nraise ValueError('no luck')\n"}
    )
    assert (apps.findings(tmp_path), ran.exists()) == ([], False)
    with pytest.raises(ChartquiltError, match=r"(?s)k8sapp does not build.*ValueError: no luck"):
        wheels(tmp_path)


def test_offline_it_says_what_is_missing(tmp_path):
    project(tmp_path, {"k8sapp/pyproject.toml": '[build-system]\nrequires = ["pbr>=999"]\n'})
    result = chartquilt(tmp_path, "build-helm-charts", "--offline", status=1)
    assert "not installed:\n  pbr>=999\n" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    demo = ", "    other = ", "no entry point demo in systemconfig.helm_applications"),
        ("demo_001", "other", "no entry point demo in systemconfig.app_lifecycle"),
        ("001_web", "001_wed", "no entry point for web; did you mean 'wed'?"),
        ("    001_web", "    002_db = k8sapp_demo.web:Db\n    001_web", "an entry point for db"),
        ("web:Web", "site:Web", "lacks the module k8sapp_demo.site"),
        ("name = k8sapp-demo", "name = demo", "looks the wheel up by the package's name"),
    ],
)
def test_entry_points_must_fit(tmp_path, old, new, message):
    (found,) = apps.findings(project(tmp_path, {"k8sapp/setup.cfg": SETUP.replace(old, new)}))
    assert (found.rule, message in found.message) == ("plugin", True), found.message


def test_a_missing_plugin_is_noticed(tmp_path):
    project(tmp_path, plugins=[], metadata="disabled_charts: [web]")
    (found,) = apps.findings(tmp_path, "plugin")
    assert "the repository holds one in k8sapp" in found.message
    (tmp_path / "k8sapp").rename(tmp_path / "other")
    (found,) = apps.findings(tmp_path, "plugin")
    assert "ignores disabled_charts" in found.message


def test_a_clone_with_autocrlf_gives_the_same_wheel(tmp_path):
    first = project(tmp_path / "a")
    who = "-c", "user.name=a", "-c", "user.email=a@example.org"
    clone = "clone", "--config", "core.autocrlf=true", ".", "../b"
    for command in (("init",), ("add", "."), (*who, "commit", "-m", "a"), clone):
        subprocess.run(["git", *command], cwd=first, check=True, capture_output=True)
    assert b"\r\n" in (tmp_path / "b/k8sapp/k8sapp_demo/web.py").read_bytes()
    assert wheels(tmp_path / "b") == wheels(first)


def test_a_link_to_the_projects_files_is_copied_and_one_to_others_is_refused(tmp_path):
    folder = project(tmp_path / "a", {"shared/__init__.py": "A = 1\n", "one.py": "B = 1\n"})
    package = folder / "k8sapp/k8sapp_demo"
    (package / "shared").symlink_to("../../shared")
    (package / "one.py").symlink_to("../../one.py")
    wheel = zipfile.ZipFile(io.BytesIO(*wheels(folder).values()))
    assert wheel.read("k8sapp_demo/shared/__init__.py") == b"A = 1\n"
    assert wheel.read("k8sapp_demo/one.py") == b"B = 1\n"
    (package / "other.py").symlink_to(write(tmp_path, {"other.py": ""}) / "other.py")
    with pytest.raises(ChartquiltError, match="leads out of the project"):
        wheels(folder)
