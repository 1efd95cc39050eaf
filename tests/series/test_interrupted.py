"""A kill or a full disk at every step that changes a file, and two runs at once."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.project import journal
from chartquilt.series import edit, rebase
from chartquilt.series.trial import Trial
from chartquilt.series.worktree import held_project
from chartquilt.tools import process
from support.cli import CHARTQUILT, chartquilt, write

WRITING_GIT = {"read-tree", "update-ref", "update-index", "symbolic-ref"}


def attempt(root, job):
    with held_project(str(root)) as project:
        return job(project)


def struck(root, job, step, blow):
    """Run `job` in a child that meets `blow` at its `step`th change. Whether it got that far."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, 1, -signal.SIGKILL)
        return bool(status)
    steps, status = itertools.count(1), 2

    def counted(function, counts):
        def call(*arguments, **options):
            if counts(*arguments) and next(steps) == step:
                blow()
            return function(*arguments, **options)

        return call

    try:
        for name in ("replace", "rename", "unlink"):
            in_project = lambda path, *_: str(root) in str(path) and os.path.exists(path)  # noqa: E731
            setattr(os, name, counted(getattr(os, name), in_project))
        os.fsync = counted(lambda _: None, lambda _: True)
        process.run = counted(process.run, WRITING_GIT.intersection)
        with suppress(ChartquiltError, OSError):
            attempt(root, job)
        status = int(next(steps) > step)
    finally:
        os._exit(status)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def saving(shop):
    shop.do(edit.edit)
    shop.git("reset", "--hard", "HEAD~")
    shop.commit({"web/new": "x\n"}, "New")
    return lambda project: edit.save(project, "up")


def rebasing(shop):
    new = shop.release({"web/values.yaml": ("replicas: 1", "replicas: 2")})
    return lambda project: rebase.start(project, "up", new)


def continuing(shop):
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, shop.release({"web/values.yaml": ("replicas: 1", "replicas: 5")}))
    write(shop.work, {"web/values.yaml": "replicas: 6\n"})

    def go_on(project):
        with suppress(UsageError):
            rebase.resume(project, "up")

    return go_on


def project_files(root):
    return dict(disk.read_folder(root, skip=[root / "build"]))


@pytest.mark.parametrize(
    ("prepare", "blow"),
    [
        (saving, kill),
        (saving, fill_disk),
        (rebasing, kill),
        (rebasing, fill_disk),
        (continuing, kill),
    ],
)
def test_project_is_wholly_old_or_new_and_the_next_run_is_right(
    shop, tmp_path, monkeypatch, prepare, blow
):
    # Rendering changes no file, and would take most of the time.
    monkeypatch.setattr(Trial, "faults", lambda *_: set())
    monkeypatch.setattr(rebase, "find_drift", lambda *_: ())
    job, old = prepare(shop), project_files(shop.root)
    done = shutil.copytree(shop.root, tmp_path / "done")
    attempt(done, job)
    new, seen = project_files(done), set()
    for step in itertools.count(1):
        root = shutil.copytree(shop.root, tmp_path / str(step))
        if not struck(root, job, step, blow):
            break
        attempt(root, lambda project: None)
        now = {p: file for p, file in project_files(root).items() if "chartquilt-new" not in p}
        assert now in (old, new), step
        seen.add(now == new)
        attempt(root, job)
        assert project_files(root) == new, step
        if shop.work.exists():
            assert not attempt(root, lambda project: edit.save(project, "up")).files
            assert disk.read_folder(root / "build/edit/up") == disk.read_folder(
                done / "build/edit/up"
            )
    assert seen == {False, True}


def test_build_finishes_an_interrupted_save_rather_than_see_half_of_it(shop):
    job = saving(shop)
    steps = itertools.count(1)
    while not (shop.root / journal.FILE_NAME).exists():
        assert struck(shop.root, job, next(steps), kill)
    chartquilt(shop.root, "patch.apply")
    assert disk.read_folder(shop.root / "build/patched/up") == disk.read_folder(shop.work)


def test_edits_made_after_a_kill_are_kept_on_a_branch(shop):
    steps = itertools.count(1)
    while not (shop.work / "web").exists():
        assert struck(shop.root, lambda project: edit.edit(project, "up"), next(steps), kill)
    write(shop.work, {"web/notes.txt": "mine\n"})
    attempt(shop.root, lambda project: edit.edit(project, "up"))
    assert disk.read_folder(shop.work) == shop.patched()
    assert shop.git("show", f"{shop.git('branch', '--list', 'unsaved-*')}:web/notes.txt") == "mine"


def test_two_saves_at_once_write_the_new_patch_once(shop):
    saving(shop)
    command = {"args": [CHARTQUILT, "patch.save"], "cwd": shop.root, "stdout": subprocess.PIPE}
    runs = [subprocess.Popen(**command) for _ in range(2)]
    outputs = sorted(run.communicate()[0].count(b"added") for run in runs)
    assert (outputs, [run.returncode for run in runs]) == ([0, 1], [0, 0])
    assert shop.patched() == disk.read_folder(shop.work)
