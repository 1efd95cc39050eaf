import pytest

from chartquilt.base.errors import UsageError
from chartquilt.project.version import app_version, build_time
from support.cli import commit_all, git, write
from support.small_project import project_in


def version_from(folder, content, version=None, label=None):
    file = write(folder, {"info.inc": content}) / "info.inc" if content is not None else None
    return app_version(project_in(folder), version=version, version_file=file, label=label)


@pytest.mark.parametrize(
    ("content", "version", "label", "expected"),
    [
        (None, None, None, "1.0-0"),
        (None, None, "debian", "1.0-0-debian"),
        ("VERSION=2", "3.0-1", "x", "3.0-1-x"),
        ("# VERSION=1\nVERSION=26.10\nRELEASE=3\n", None, "x", "26.10-3-x"),
        ("VERSION=1\nexport VERSION='1.10'  # it's new\nRELEASE=\n", None, None, "1.10-0"),
        ('VERSION="2.0" \r\nRELEASE=4'.encode("utf-16"), None, None, "2.0-4"),
    ],
)
def test_the_flag_beats_the_file_beats_the_project(tmp_path, content, version, label, expected):
    assert version_from(tmp_path, content, version, label) == expected


def test_the_file_is_never_run(tmp_path):
    assert version_from(tmp_path, f"touch {tmp_path}/ran\nVERSION=1") == "1-0"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("RELEASE=1", "info.inc: sets no VERSION"),
        ("VERSION=1\nRELEASE=$(date)", "info.inc:2: RELEASE must be plain text"),
        ("VERSION='1", "info.inc:1: VERSION must be plain text"),
    ],
)
def test_a_file_without_a_plain_version_is_refused(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        version_from(tmp_path, content)


def test_the_time_is_the_epoch_else_the_last_commit_else_unknown(tmp_path, monkeypatch):
    project = project_in(tmp_path)
    assert build_time(project) is None
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1700000000 +0900")
    commit_all(tmp_path)
    assert build_time(project) == 1700000000
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    assert build_time(project) == 0


def test_a_project_below_the_root_has_one_time_at_any_depth_of_clone(tmp_path, monkeypatch):
    project = project_in(tmp_path / "app")
    for seconds in (1700000000, 1700000999):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{seconds} +0000")
        commit_all(write(tmp_path, {"other": str(seconds)}))
    git(tmp_path, "clone", "-q", "--depth=1", tmp_path.as_uri(), "shallow")
    assert build_time(project) == build_time(project_in(tmp_path / "shallow/app")) == 1700000999
    assert build_time(project_in(tmp_path / "untracked")) is None


@pytest.mark.parametrize("epoch", ["yesterday", "-1", "1.5", "999999999999"])
def test_an_epoch_that_is_no_time_is_refused(tmp_path, monkeypatch, epoch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    with pytest.raises(UsageError, match="SOURCE_DATE_EPOCH must be whole seconds"):
        build_time(project_in(tmp_path))
