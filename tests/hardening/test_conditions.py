"""Ordinary trouble of a CI job: each build works, or says what is wrong and where."""

import errno
import os
import pwd
import subprocess
import tempfile

import msgspec
import pytest

from chartquilt.base import cache, disk, limits, parallel, progress, settings
from chartquilt.base.errors import ChartquiltError, from_system
from chartquilt.base.tree import Tree
from chartquilt.yaml import read as yamlread
from support.cli import CHARTQUILT, chartquilt, commit_all, write

QUICK = "build-helm-charts", "--no-validate"


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"])
def test_a_build_needs_no_open_streams(project, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", CHARTQUILT, *QUICK, "--verbose"]
    result = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert list(project.glob("build/*.tgz"))


def test_a_user_without_a_home_is_told_what_to_set(monkeypatch):
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ChartquiltError, match="set HOME, or CHARTQUILT_CACHE"):
        disk.user_folder(None, "CHARTQUILT_CACHE", "cache")


def test_a_full_temporary_folder_is_named():
    with pytest.raises(OSError, match="No space") as caught, disk.scratch():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    error = from_system(caught.value)
    assert (error.file, "TMPDIR" in error.next) == (tempfile.gettempdir(), True)


@pytest.mark.parametrize(
    ("env", "words"),
    [({"GIT_TEST_ASSUME_DIFFERENT_OWNER": 1}, "safe.directory"), ({"PATH": ""}, "not installed")],
)
def test_a_checkout_that_git_does_not_read_is_said_to_give_other_bytes(project, env, words):
    commit_all(project)
    assert "other bytes" not in chartquilt(project, *QUICK).stderr
    for _ in ("cold", "cached"):
        assert words in chartquilt(project, *QUICK, env=env).stderr
    assert (
        "other bytes" not in chartquilt(project, *QUICK, env=env | {"SOURCE_DATE_EPOCH": 1}).stderr
    )


@pytest.mark.parametrize("name", ["charts/disk.img", "values/web.yaml"])
def test_a_large_local_file_is_refused_by_name(project, name):
    os.truncate(write(project, {name: ""}) / name, limits.FILE_BYTES + 1)
    assert (
        f"{name}: the file is larger than the limit" in chartquilt(project, *QUICK, status=1).stderr
    )


@pytest.mark.parametrize("anchored", ["{}", "[{}]", "{{? {} : 1}}"])
def test_aliases_to_long_text_are_refused(anchored):
    text = f"s: &s {anchored.format('x' * 100_000)}\na: &a [{'*s, ' * 100}]\n"
    assert len(yamlread.load(text, "values.yaml")["a"]) == 100
    with pytest.raises(ChartquiltError, match=r"values\.yaml:3: .* limit of 16 MiB of text"):
        yamlread.load(f"{text}b: [{'*a, ' * 100}]", "values.yaml")


def test_a_cached_result_repeats_its_warnings_once(capsys, empty_cache):
    def inner():
        progress.warn("of the machine", cached=False)
        return len(parallel.in_threads(progress.warn, ["of the input"] * 2, "warning"))

    def said(name, compute):
        with settings.override():
            cache.memo(name, int, compute)
        return capsys.readouterr().err

    assert said("inner", inner) == "warning: of the machine\nwarning: of the input\n"
    assert said("outer", lambda: cache.memo("inner", int, None)) == "warning: of the input\n"
    assert said("outer", None) == "warning: of the input\n"


def test_a_fetched_commit_is_stored_as_the_first_release_stored_it(empty_cache):
    stored = msgspec.msgpack.encode([("Chart.yaml", b"a", 0o100644)])
    cache.put("git-tree-1:a", stored)
    tree = cache.recall("git-tree-1:a", Tree)
    assert tree == Tree.of({"Chart.yaml": "a"})
    cache.remember("git-tree-1:b", tree)
    assert cache.get("git-tree-1:b") == stored
