"""A task that replaces a folder loses nothing but its own earlier output."""

import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.outputs.folders import archives_folder, listed_folder, replace_folders
from chartquilt.project.project import load_project
from support import apps, flux
from support.cli import CHARTQUILT, chartquilt, write

FLUX = {"output": "flux", "repository": "oci://registry.example/charts"}
BUILD = "build-helm-charts --no-validate"
VENDORED = {"out/web/Chart.yaml": apps.chart_yaml("web"), "out/web/own.yaml": "a: 1\n"}
LEFTOVER = ".0123456789abcdef.partial"


def source_in(folder):
    files = {f"{folder}/web/Chart.yaml": apps.chart_yaml("web")}
    return files, {"sources": {"upstream": {"path": folder}}}


@pytest.mark.parametrize(
    ("task", "files", "config"),
    [
        (BUILD, *source_in("build/charts")),
        (BUILD, *source_in("build/fluxcd-manifests")),
        ("manifests", *source_in("build/fluxcd-manifests")),
        ("patch.apply", *source_in("build/patched/upstream")),
        ("vendor --to=out", VENDORED, {"profiles": {"a": {"web": "out/web/own.yaml"}}}),
        ("vendor --to=out", VENDORED, {"profiles": {"a": "out"}}),
        ("vendor --to=out", VENDORED, {"target": {"objects": ["out/*/own.yaml"]}}),
    ],
)
def test_a_file_that_the_project_reads_stays(tmp_path, task, files, config):
    apps.project(tmp_path, {"web": {}}, files, **FLUX, **config)
    assert "which the build reads" in chartquilt(tmp_path, *task.split(), status=1).stderr
    assert {path: (tmp_path / path).read_text() for path in files} == files
    assert not list(tmp_path.glob("build/charts/*.tgz"))


def test_a_file_that_only_a_kustomization_names_stays(tmp_path):
    generator = {"configMapGenerator": [{"name": "a", "files": ["../out/web/own.yaml"]}]}
    flux.repository(tmp_path, VENDORED | {"cluster/kustomization.yaml": generator})
    said = chartquilt(tmp_path, "vendor", "--to=out", status=1).stderr
    assert "would remove out/web/own.yaml" in said


@pytest.mark.parametrize(
    ("task", "file"),
    [
        (BUILD, "build/charts/mine/Chart.yaml"),
        (BUILD, "build/charts/mine-1.0.0.tgz"),
        ("manifests", "build/fluxcd-manifests/mine.yaml"),
        ("patch.apply", "build/patched/upstream/mine.txt"),
    ],
)
def test_a_folder_that_is_no_earlier_output_stays(tmp_path, task, file):
    apps.project(tmp_path, {"web": {}}, {file: "Mine"}, **FLUX)
    assert "holds mine" in chartquilt(tmp_path, *task.split(), status=1).stderr
    assert (tmp_path / file).read_text() == "Mine"


@pytest.fixture
def project(tmp_path):
    return load_project(str(apps.project(tmp_path, {"web": {}})))


def replace_listed(project, names):
    files = Tree.of(dict.fromkeys(names, "")) if names else None
    replace_folders(project, [listed_folder(project, ["out"], files)])
    return "".join(sorted(path.name for path in project.root.glob("build/out/*")))


def test_earlier_output_is_replaced_however_unlike_the_new_it_is(project):
    assert [replace_listed(project, names) for names in ("abc", "x", "")] == ["abc", "x", ""]


@pytest.mark.parametrize("names", ["abd", ""])
def test_a_file_that_was_put_among_earlier_output_is_copied(project, names):
    replace_listed(project, "abc")
    write(project.root, {"build/out/notes": "Mine"})
    assert replace_listed(project, names) == names
    (copy,) = project.root.glob("build/replaced/*")
    assert disk.read_folder(copy) == Tree.of({"notes": "Mine"})


@pytest.mark.parametrize("names", ["abc", "a", "abx", "abcdefgh"])
def test_earlier_output_without_a_listing_is_known_by_its_paths(project, names):
    replace_listed(project, "abc")
    shutil.rmtree(project.root / "build/.written")
    assert replace_listed(project, names) == names


def test_a_stranger_in_the_place_of_output_that_is_no_longer_written_stays(project):
    write(project.root, {"build/out/a": "Mine"})
    assert replace_listed(project, "") == "a"


def test_a_link_in_the_folders_place_stays(project):
    project.output("out").symlink_to("../charts")
    with pytest.raises(ChartquiltError, match="symbolic link"):
        replace_listed(project, "a")


def test_runs_at_once_all_succeed(project):
    path = project.output("charts")

    def replace(number):
        files = Tree.of({f"{number}.tgz": ""})
        replace_folders(project, [archives_folder(project, ["charts"], files, ["web"])])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(replace, range(100)))
    assert len(disk.read_folder(path)) == 1


def test_what_a_killed_vendor_left_fails_the_check_and_is_swept_up(project):
    chartquilt(project.root, "vendor", "--to=out")
    write(project.root, {f"out/{LEFTOVER}/Chart.yaml": ""})
    checked = chartquilt(project.root, "vendor", "--to=out", "--check", status=1)
    assert checked.stdout == f"extra out/{LEFTOVER}\n"
    chartquilt(project.root, "vendor", "--to=out")
    assert [path.name for path in (project.root / "out").iterdir()] == ["web"]


def test_a_full_disk_names_the_folder_and_leaves_the_earlier_output(project):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    chartquilt(project.root, "patch.apply")
    before = disk.read_folder(project.root / "build")
    write(project.root, {"charts/web/large.txt": "x" * 2000})
    command = [CHARTQUILT, "patch.apply"]
    full = subprocess.run(command, cwd=project.root, preexec_fn=fill, capture_output=True)
    assert b"build/patched/upstream: cannot write" in full.stderr
    assert disk.read_folder(project.root / "build") == before
