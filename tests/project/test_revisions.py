import subprocess

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.project.project import load_project
from chartquilt.project.revisions import with_revisions
from chartquilt.sources.revision import project_at

CONFIG = """\
output: charts
app: {version: "1.0-{revision}", revision: {add: 10, commits: [{path: .}]}}
sources:
  own:
    path: charts
    version: "{version}+STX.{revision}"
    revision: {commits: [{path: charts, since: base}]}
"""


def git(folder, *arguments):
    identity = "-c", "user.name=t", "-c", "user.email=t@example.invalid"
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder, path, text):
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", path)


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "app"
    folder.mkdir()
    git(folder, "init")
    commit(folder, "chartquilt.yaml", CONFIG)
    commit(folder, "charts/a", "1")
    git(folder, "tag", "base")
    commit(folder, "charts/a", "2")
    commit(folder, ".gitreview", "")
    return folder


def versions(project):
    config = with_revisions(project).config
    return config.app.version, config.sources["own"].version


def test_an_edit_raises_the_revision_and_committing_it_does_not_again(repository, tmp_path):
    assert versions(load_project(str(repository))) == ("1.0-13", "{version}+STX.1")
    (repository / "charts/a").write_text("3")
    assert versions(load_project(str(repository))) == ("1.0-14", "{version}+STX.2")
    earlier = project_at(repository / "chartquilt.yaml", "base", tmp_path / "scratch")
    assert versions(earlier) == ("1.0-12", "{version}+STX.0")
    git(repository, "commit", "-am", "edit")
    assert versions(load_project(str(repository))) == ("1.0-14", "{version}+STX.2")


def test_a_shallow_clone_is_refused_although_the_count_is_cached(repository, tmp_path):
    versions(load_project(str(repository)))
    git(tmp_path, "clone", "--depth=1", repository.as_uri(), "shallow")
    with pytest.raises(ChartquiltError, match="shallow clone"):
        versions(load_project(str(tmp_path / "shallow")))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("since: base", f"since: {'a' * 40}", "which is no commit"),
        ("since: base", "since: --all", "which is no commit"),
        ("path: charts,", "path: chart,", "does not exist"),
        ("path: charts,", "path: ..,", "in no git repository"),
        ("path: charts,", "path: ignored,", "git has no file"),
        (", revision: {add: 10, commits: [{path: .}]}", "", "no revision beside it"),
    ],
)
def test_what_cannot_be_counted_is_an_error(repository, old, new, words):
    (repository / "ignored").mkdir()
    (repository / "ignored/.gitignore").write_text("*")
    (repository / "chartquilt.yaml").write_text(CONFIG.replace(old, new))
    with pytest.raises(ChartquiltError, match=words):
        versions(load_project(str(repository)))
