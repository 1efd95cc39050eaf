"""A kill, a full disk or a second build loses nothing, and the next run is right."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

from chartquilt.base import limits, settings
from chartquilt.render.installation import render_app
from support import apps, programs
from support.cli import CHARTQUILT, chartquilt, write

TARBALL = "build/demo-1.10.tgz"
BUILD = [CHARTQUILT, "build-helm-charts"]
ENDLESS = "{{ range until 30000 }}{{ range until 30000 }}{{ end }}{{ end }}"

# Runs a build that kills itself at its Nth step towards a change on disk.
KILLER = """
import itertools, os, sys
from chartquilt.__main__ import main
steps, last = itertools.count(), int(sys.argv.pop(1))
def watch(event, arguments):
    writes = event == "open" and "x" in (arguments[1] or "")
    if (writes or event in ("os.rename", "fcntl.flock")) and next(steps) == last:
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
main()
"""


@pytest.fixture
def changed(project):
    """The tarball that lies in build/, and the one that the project would give now."""
    chartquilt(project, "build-helm-charts", "--no-validate")
    earlier = (project / TARBALL).read_bytes()
    write(project, {"values/web.yaml": "site: other\n"})
    return earlier, apps.tarball(project)


def written(project):
    files = (project / "build").iterdir()
    return [path.read_bytes() for path in files if path.name != ".gitignore"]


def test_a_kill_at_any_step_leaves_a_whole_tarball(project, changed, tmp_path):
    for step in range(100):
        env = {**os.environ, "CHARTQUILT_CACHE": str(tmp_path / f"cache{step}")}
        killer = [sys.executable, "-c", KILLER, str(step), "build-helm-charts", "--no-validate"]
        status = subprocess.run(killer, cwd=project, env=env, capture_output=True).returncode
        assert [path.name for path in project.glob("build/*.tgz")] == ["demo-1.10.tgz"]
        assert (project / TARBALL).read_bytes() in changed[status == 0 :]
        if status == 0:
            break
        assert status == -signal.SIGKILL
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CHARTQUILT_CACHE", env["CHARTQUILT_CACHE"])
            assert apps.tarball(project) == changed[1]
    assert 5 < step < 99
    assert all(path.stat().st_size == 0 for path in project.glob("build/.*.partial"))


@pytest.mark.parametrize("room", [0, 900])
def test_a_full_disk_is_an_error_that_is_not_remembered(project, changed, empty_cache, room):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    full = subprocess.run(
        BUILD, cwd=project, env=env, preexec_fn=fill, capture_output=True, text=True
    )
    assert full.returncode == 1
    assert "error: " in full.stderr
    assert "Traceback" not in full.stderr
    assert written(project) == [changed[0]]
    chartquilt(project, "build-helm-charts", "--strict")
    assert (project / TARBALL).read_bytes() == changed[1]


def test_builds_at_once_agree(project, changed, empty_cache):
    builds = [subprocess.Popen(BUILD, cwd=project, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [build.wait() for build in builds] == [0, 0]
    assert written(project) == [changed[1]]


def helms_of(parent):
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = [line.split(None, 2) for line in table.splitlines()]
    return [int(pid) for pid, ppid, line in rows if int(ppid) == parent and " template " in line]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_helm_and_leaves_no_files(project, tmp_path, ending):
    programs.debian("ps", "procps")
    write(project, {"charts/web/templates/slow.yaml": ENDLESS})
    (tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        BUILD,
        cwd=project,
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as build:
        while not (children := helms_of(build.pid)):
            assert build.poll() is None
            time.sleep(0.05)
        build.send_signal(ending)
        assert build.communicate()[1] == b"interrupted\n"
    assert build.returncode == 130
    for child in children:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_chart_that_never_ends_is_stopped_at_the_limit(project, monkeypatch):
    write(project, {"charts/web/templates/slow.yaml": ENDLESS})
    app = apps.workspace(project).app()
    monkeypatch.setattr(limits, "TOOL_SECONDS", 0.5)
    with settings.override():
        assert "longer than the limit of 0.5 s" in render_app(app, ["web"]).renders[0].error
        monkeypatch.setattr(limits, "TOOL_SECONDS", 0.25)
        assert "limit of 0.5 s" in render_app(app, ["web"]).renders[0].error  # Not run again.
    assert "limit of 0.25 s" in render_app(app, ["web"]).renders[0].error  # Not cached.
