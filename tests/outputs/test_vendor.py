import os
import shutil

import pytest

from chartquilt.base import disk
from chartquilt.base.tree import EXECUTABLE, LINK, File, Tree
from support import apps
from support.cli import chartquilt, commit_all, git, write
from support.servers import chart_archive, helm

CHART = "# Ours\nversion: '1.0.0'  # Stamped\nname: web\napiVersion: v2\nunknown: kept\n"
NEEDS = "dependencies:\n- {name: lib, version: 1.0.0, alias: toolkit}\n"


def project(folder, source="", files=None):
    config = f"""
        output: charts
        tokens: {{"@OS@": debian}}
        sources:
          up: {{path: upstream, patches: patches, {source}}}
    """
    own = {
        "chartquilt.yaml": config,
        "upstream/web/Chart.yaml": CHART,
        "upstream/web/values.yaml": "size: 1\n",
        "upstream/web/.helmignore": "ci/\n",
        "upstream/web/ci/values.yaml": b"\xef\xbb\xbfa: b\r\n",
        "upstream/web/run.sh": "true\n",
        "patches/size.patch": apps.patch("web/values.yaml", "size: 1\n", "size: 2\n"),
    }
    write(folder, own | (files or {}))
    (folder / "upstream/web/run.sh").chmod(0o755)
    return folder


def test_files_are_the_sources_own_and_nothing_else_is_touched(tmp_path):
    beside = {"charts/README.md": "Ours\n", "charts/other/Chart.yaml": "name: other\n"}
    stale = {"charts/web/Chart.yaml": "name: web", "charts/web/templates/gone.yaml": "old"}
    project(tmp_path, files=beside | stale)
    assert chartquilt(tmp_path, "vendor", "--to=charts").stdout == "written charts/web\n"
    wanted = disk.read_folder(tmp_path / "upstream/web").changed(
        {"values.yaml": File(b"size: 2\n")}
    )
    assert wanted["run.sh"].mode == EXECUTABLE
    assert disk.read_folder(tmp_path / "charts/web") == wanted
    assert {path: (tmp_path / path).read_text() for path in beside} == beside
    assert chartquilt(tmp_path, "vendor", "--to=charts").stdout == "unchanged charts/web\n"
    assert chartquilt(tmp_path, "vendor", "--to=charts", "--check").stdout == ""


def test_check_lists_what_differs_and_writes_nothing(tmp_path):
    chartquilt(project(tmp_path), "vendor", "--to=out")
    write(tmp_path / "out/web", {"values.yaml": "size: 3\n", "new": "", ".helmignore": None})
    (tmp_path / "out/web/run.sh").chmod(0o644)
    before = disk.read_folder(tmp_path)
    assert chartquilt(tmp_path, "vendor", "--to=out", "--check", status=1).stdout.splitlines() == [
        "missing out/web/.helmignore",
        "extra out/web/new",
        "mode out/web/run.sh",
        "changed out/web/values.yaml",
    ]
    assert disk.read_folder(tmp_path) == before


def test_stamps_tokens_links_and_dependencies_give_a_chart_that_stands_alone(tmp_path):
    packed = chart_archive("packed", "2.0.0")
    files = {
        "upstream/web/Chart.yaml": CHART + NEEDS,
        "upstream/web/charts/packed-2.0.0.tgz": packed,
        "upstream/lib/Chart.yaml": "# A library\napiVersion: v2\nname: lib\nversion: 1.0.0\n",
        "upstream/lib/values.yaml": "os: x-@OS@  # A token\n",
        "upstream/LICENSE": "Free\n",
    }
    project(tmp_path, 'charts: [web], version: "{version}+1", appVersion: "2.10"', files)
    os.symlink("../LICENSE", tmp_path / "upstream/web/LICENSE")
    os.symlink("run.sh", tmp_path / "upstream/web/start.sh")
    chartquilt(tmp_path, "vendor", "--to=out")
    tree = disk.read_folder(tmp_path / "out/web")
    stamped = CHART.replace("1.0.0", "1.0.0+1") + NEEDS + 'appVersion: "2.10"\n'
    assert tree["Chart.yaml"].data.decode() == stamped
    assert tree["charts/lib/values.yaml"].data == b"os: x-debian  # A token\n"
    assert tree["charts/packed-2.0.0.tgz"].data == packed
    assert (tree["LICENSE"], tree["start.sh"]) == (File(b"Free\n"), File(b"run.sh", LINK))
    assert {path.split("/")[1] for path in tree if path.startswith("charts/")} == {
        "lib",
        "packed-2.0.0.tgz",
    }
    helm("template", tmp_path / "out/web")


@pytest.mark.parametrize(
    ("to", "files", "words"),
    [
        ("upstream", {}, "would read the vendored chart"),
        ("upstream/vendored", {}, "would read the vendored chart"),
        ("docs", {"docs/web/notes.md": "Mine"}, "lacks a Chart.yaml"),
        ("out", {"out/web/Chart.yaml": "", "out/web/.git/HEAD": ""}, "git repository"),
        ("out", {"out/web/Chart.yaml": "name: shop"}, "holds the chart shop"),
        ("link", {}, "symbolic link"),
        ("..", {}, "which the build reads"),
    ],
)
def test_a_folder_that_holds_a_persons_work_is_refused(tmp_path, to, files, words):
    folder = project(tmp_path / "web", files=files)
    os.symlink("elsewhere", folder / "link")
    before = disk.read_folder(tmp_path)
    assert words in chartquilt(folder, "vendor", f"--to={to}", status=1).stderr
    assert disk.read_folder(tmp_path) == before


def copies(folder):
    return [disk.read_folder(copy) for copy in folder.glob("build/replaced/*")]


@pytest.mark.parametrize("is_vendored", [True, False])
def test_what_git_does_not_have_is_copied_before_it_is_replaced(tmp_path, is_vendored):
    project(tmp_path, files={"out/web/Chart.yaml": CHART, "out/web/values.yaml": "size: 5\n"})
    if is_vendored:
        chartquilt(tmp_path, "vendor", "--to=out")
        shutil.rmtree(tmp_path / "build")
    commit_all(write(tmp_path, {"out/web/committed.yaml": "In git\n"}))
    own = {"values.yaml": "size: 3\n", "templates/mine.yaml": "Mine\n"}
    write(tmp_path / "out/web", own)
    assert "a copy is in build/replaced/web-" in chartquilt(tmp_path, "vendor", "--to=out").stderr
    assert copies(tmp_path) == [Tree.of(own)]
    chartquilt(tmp_path, "vendor", "--to=out", "--check")


def test_what_vendor_wrote_last_needs_no_copy(tmp_path):
    chartquilt(project(tmp_path), "vendor", "--to=out")
    write(tmp_path, {"patches/size.patch": apps.patch("web/values.yaml", "size: 1\n", "a: 1\n")})
    assert chartquilt(tmp_path, "vendor", "--to=out").stdout == "written out/web\n"
    assert copies(tmp_path) == []


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_overlooks_is_copied(tmp_path, flag):
    chartquilt(project(tmp_path), "vendor", "--to=out")
    commit_all(tmp_path)
    git(tmp_path, "update-index", flag, "out/web/values.yaml")
    chartquilt(write(tmp_path, {"out/web/values.yaml": "size: 3\n"}), "vendor", "--to=out")
    assert copies(tmp_path) == [Tree.of({"values.yaml": "size: 3\n"})]


def test_a_folder_that_would_hold_the_copy_is_not_replaced(tmp_path):
    chartquilt(project(tmp_path), "vendor", "--into=build")
    write(tmp_path, {"build/notes": "Mine"})
    assert "holds notes" in chartquilt(tmp_path, "vendor", "--into=build", status=1).stderr
    assert (tmp_path / "build/notes").read_text() == "Mine"
