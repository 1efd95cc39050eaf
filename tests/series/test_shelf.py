"""No task destroys what a person made in the work tree."""

import subprocess

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.series import edit, rebase
from chartquilt.series.trial import Trial
from support.cli import write

VALUES, MAP = "web/values.yaml", "web/templates/map.yaml"
CONFLICTS = {VALUES: ("replicas: 1", "replicas: 5"), MAP: ("b: '1'", "b: '5'")}
MINE = "precious: 1\n"


@pytest.fixture(autouse=True)
def _no_rendering(monkeypatch):
    monkeypatch.setattr(Trial, "faults", lambda *_: set())
    monkeypatch.setattr(rebase, "find_drift", lambda *_: ())


def stop(shop, job, *arguments, **options):
    with pytest.raises(ChartquiltError, match="is in conflict"):
        shop.do(job, *arguments, **options)


def is_kept(shop):
    on_disk = any(b"precious" in file.data for file in disk.read_folder(shop.work).values())
    return on_disk or "precious" in shop.git("log", "-p", "-m", "--branches", "--glob=refs/stash*")


def staged(shop):
    shown = (shop.work / VALUES).read_bytes()
    write(shop.work, {VALUES: MINE})
    shop.git("add", VALUES)
    write(shop.work, {VALUES: shown})


def stashed(shop):
    shop.git("add", "-A")
    write(shop.work, {"web/notes.txt": MINE})
    shop.git("stash")
    shop.git("stash", "apply")
    shop.git("checkout", "HEAD", "web/notes.txt")


def on_a_branch(shop):
    shop.commit({VALUES: MINE}, "Mine")
    shop.git("branch", "keep")
    shop.git("reset", "--hard", "HEAD^")


def detached(shop):
    shop.git("reset", "--hard")
    shop.git("checkout", "--detach")
    shop.commit({VALUES: MINE}, "Mine")


def resolved_earlier(shop):
    write(shop.work, {VALUES: MINE})
    stop(shop, rebase.resume)


WORK = {
    "untracked": lambda shop: write(shop.work, {"notes": MINE}),
    "ignored": lambda shop: write(shop.work, {"web/values.yaml.orig": MINE}),
    "edited": lambda shop: write(shop.work, {VALUES: MINE}),
    "committed": lambda shop: shop.commit({VALUES: MINE}, "Mine"),
    **{make.__name__: make for make in (staged, stashed, on_a_branch, detached, resolved_earlier)},
}


@pytest.mark.parametrize(
    ("kind", "editing"),
    [*((kind, False) for kind in WORK), ("staged", True), ("resolved_earlier", True)],
)
def test_abort_keeps_a_persons_work(shop, kind, editing):
    if editing:
        shop.do(edit.edit)
    stop(shop, rebase.start, shop.release(CONFLICTS))
    WORK[kind](shop)
    shop.do(rebase.abort)
    assert is_kept(shop)
    shop.do(edit.edit)
    assert is_kept(shop)
    assert not shop.do(edit.save).files


@pytest.mark.parametrize("kind", ["untracked", "edited", "staged"])
def test_skip_keeps_a_persons_work(shop, kind):
    stop(shop, rebase.start, shop.release(CONFLICTS))
    WORK[kind](shop)
    stop(shop, rebase.resume, skip=True)
    assert is_kept(shop)


def test_resolving_and_skipping_leave_no_needless_branch(shop):
    stop(shop, rebase.start, shop.release(CONFLICTS))
    stop(shop, rebase.resume, skip=True)
    shop.git("checkout", "--theirs", MAP)
    shop.do(rebase.resume)
    shop.commit({"web/new": "x\n"}, "New")
    shop.do(edit.save)
    shop.do(rebase.start, shop.release(CONFLICTS | {"web/more": "x"}, "newer"))
    assert shop.git("branch", "--format=%(refname:short)") == "patches"


def put_aside_by_git(shop):
    write(shop.work, {VALUES: MINE})
    command = ["git", "rebase", "--autostash", "--exec", "false", "upstream"]
    subprocess.run(command, cwd=shop.work, capture_output=True)


def hidden_from_git(shop):
    shop.git("update-index", "--assume-unchanged", VALUES)
    write(shop.work, {VALUES: MINE})


@pytest.mark.parametrize("make", [staged, detached, put_aside_by_git, hidden_from_git])
def test_fresh_keeps_a_persons_work(shop, make):
    shop.do(edit.edit)
    make(shop)
    shop.do(edit.edit, fresh=True)
    assert is_kept(shop)
    assert disk.read_folder(shop.work) == shop.patched()


def test_ignored_file_that_the_new_upstream_brings_is_kept(shop):
    shop.do(edit.edit)
    write(shop.work, {"web/a.orig": MINE})
    shop.do(rebase.start, shop.release({"web/a.orig": "upstream's\n"}))
    assert is_kept(shop)
    assert disk.read_folder(shop.work) == shop.patched()
