"""CI can build a stranger's pull request: nothing leaves the tree, and nothing is run."""

import pytest

from chartquilt.base.archive import write_archive
from chartquilt.base.cache import sha256
from chartquilt.base.errors import ChartquiltError
from support import apps
from support.cli import chartquilt, write

CHART = {"web": {"templates/a.yaml": apps.obj("ConfigMap", "a")}}


@pytest.fixture
def outside(tmp_path):
    folder = write(tmp_path / "outside", {"secret.yaml": "token: private\n"})
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "secret.yaml": "token: private\n"
    }


def build(folder):
    return apps.tarball(folder)


@pytest.mark.parametrize(
    "link",
    [
        "values/web.yaml",
        "meta.yaml",
        "patches/size.patch",
        "patches/series",
        "charts/web/files.yaml",
    ],
)
def test_a_link_does_not_bring_in_a_file_from_outside(project, outside, link):
    (project / link).unlink(missing_ok=True)
    (project / link).symlink_to(outside / "secret.yaml")
    with pytest.raises(ChartquiltError, match="outside") as caught:
        build(project)
    assert "private" not in str(caught.value)


@pytest.mark.parametrize("setting", ["manifests", "templates"])
def test_nor_does_one_among_manifests_or_templates(tmp_path, outside, setting):
    project = apps.project(tmp_path / "app", CHART, {"own/keep.txt": ""}, **{setting: "own"})
    (project / "own/namespace.yaml.j2").symlink_to(outside / "secret.yaml")
    with pytest.raises(ChartquiltError, match="outside"):
        build(project)


@pytest.mark.parametrize(
    ("link", "task"),
    [
        ("build", "manifests"),
        ("build/patched", "patch.apply"),
        ("build", "diff --output build/a.md"),
    ],
)
def test_output_is_not_written_through_a_link(project, outside, link, task):
    (project / link).parent.mkdir(exist_ok=True)
    (project / link).symlink_to(outside)
    assert "symbolic link" in chartquilt(project, *task.split(), status=1).stderr


def test_nor_is_a_report_written_over_a_links_target(project, outside):
    (project / "a.md").symlink_to(outside / "secret.yaml")
    assert "symbolic link" in chartquilt(project, "diff", "--output", "a.md", status=1).stderr


def test_a_patch_cannot_write_outside_by_path_or_through_a_link(project, outside):
    (project / "charts/door").symlink_to(outside)
    for path in ("../../outside/new.txt", "door/new.txt"):
        write(project, {"patches/size.patch": apps.patch(path, "", "x\n")})
        assert "patches/size.patch" in chartquilt(project, "patch.apply", status=1).stderr


def test_an_archive_member_cannot_leave_the_source(tmp_path, outside):
    data = write_archive([("top/../../../../outside/new.txt", b"x")])
    sources = {"upstream": {"archive": "a.tgz", "sha256": sha256(data)}}
    project = apps.project(tmp_path / "app", CHART, {"a.tgz": data}, sources=sources)
    assert "leads outside" in chartquilt(project, "patch.apply", status=1).stderr


@pytest.mark.parametrize(
    "template",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ cycler.__init__.__globals__ }}",
        "{% include '../../outside/secret.yaml' %}",
    ],
)
def test_templates_run_in_a_sandbox(tmp_path, outside, template):
    files = {"own/namespace.yaml.j2": template}
    with pytest.raises(ChartquiltError, match=r"own/namespace\.yaml\.j2"):
        build(apps.project(tmp_path / "app", CHART, files, templates="own"))


def test_names_reach_no_shell_and_are_taken_for_no_flag(tmp_path, outside):
    names = [f"--output-dir={outside}", f"$(touch {outside}/ran)"]
    releases = {
        f"r{n}": {"chart": "web", "spec": {"releaseName": name}} for n, name in enumerate(names)
    }
    renders = apps.rendered(apps.project(tmp_path / "app", CHART, releases=releases)).renders
    assert ["release name" in rendered.error for rendered in renders] == [True, True]


def test_a_git_source_is_taken_for_no_flag_or_command(tmp_path, outside):
    for address in (f"--upload-pack=touch {outside}/ran", f"ext::touch {outside}/ran"):
        sources = {"upstream": {"git": address, "ref": "main"}}
        with pytest.raises(ChartquiltError):
            build(apps.project(tmp_path / "app", CHART, sources=sources))
