import io
import subprocess
import tarfile

import pytest

from chartquilt.base.errors import UsageError
from chartquilt.base.tree import Tree
from chartquilt.starlingx.plugins import read_plugins
from chartquilt.starlingx.tarball import tarball_name, write_tarball
from support.small_project import project_in


def bundle(**changes):
    parts = {
        "metadata": b"app_name: kit\n",
        "charts": {"b-1.tgz": b"b", "a-1.tgz": b"a"},
        "manifests": Tree.of({"kustomization.yaml": "", "base/x.yaml": "x"}),
        "plugins": Tree.of({"kit.whl": "w"}),
        "build_time": 86400,
    }
    return write_tarball(**parts | changes)


def members(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return tar.getmembers()


def test_members_lie_where_starlingx_looks():
    assert [member.name for member in members(bundle())] == [
        ".",
        "./charts",
        "./charts/a-1.tgz",
        "./charts/b-1.tgz",
        "./checksum.md5",
        "./fluxcd-manifests",
        "./fluxcd-manifests/base",
        "./fluxcd-manifests/base/x.yaml",
        "./fluxcd-manifests/kustomization.yaml",
        "./metadata.yaml",
        "./plugins",
        "./plugins/kit.whl",
    ]
    assert {(member.uid, member.mtime) for member in members(bundle())} == {(0, 86400)}


def test_empty_folders_are_left_out():
    names = {member.name for member in members(bundle(charts={}, plugins=Tree()))}
    assert not names & {"./charts", "./plugins"}


def test_the_order_of_the_charts_does_not_change_the_bytes():
    assert bundle(charts={"a-1.tgz": b"a", "b-1.tgz": b"b"}) == bundle()


def test_md5sum_checks_every_file(tmp_path):
    data = bundle(manifests=Tree.of({"é x.yaml": "1", "back\\slash": "2"}))
    subprocess.run(["tar", "xzf", "-"], input=data, cwd=tmp_path, check=True)
    check = ["md5sum", "-c", "checksum.md5"]
    assert subprocess.check_output(check, cwd=tmp_path).count(b": OK\n") == 6


def test_the_name_joins_application_and_version():
    assert tarball_name("kit", "1.0-0+a~b") == "kit-1.0-0+a~b.tgz"


@pytest.mark.parametrize("part", ["", "../x", "a/b", "a b", "-rf", ".x", "$(x)", "a\n", "x" * 255])
def test_an_unsafe_name_or_version_is_refused(part):
    for name, version in ((part, "1"), ("kit", part)):
        with pytest.raises(UsageError, match="tarball's name"):
            tarball_name(name, version)


WHEELS = {"dist/a.whl": "a", "dist/a.txt": "", "old/a.whl": "older", "x/[b].whl": "b"}


def test_plugins_are_found_by_glob_or_name(tmp_path):
    plugins = "plugins: ['dist/*.whl', dist/a.whl, 'x/[b].whl']"
    project = project_in(tmp_path / "[a] project", files=WHEELS, app=plugins)
    assert read_plugins(project) == Tree.of({"a.whl": "a", "[b].whl": "b"})


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("new/*.whl", "no file"), ("dist/*", "only .whl"), ("*/a.whl", "a second, different wheel")],
)
def test_a_pattern_that_gives_no_clear_wheels_is_refused(tmp_path, pattern, message):
    project = project_in(tmp_path, files=WHEELS, app=f"plugins: ['{pattern}']")
    with pytest.raises(UsageError, match=rf"chartquilt.yaml:1: app.plugins\[0\] .*{message}"):
        read_plugins(project)
