"""Workers change nothing but time. Each script runs in a process that has one thread."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from benchmarks.generate import generate
from support.cli import chartquilt

PREAMBLE = """
import os, signal, sys, threading, time
from chartquilt.base import disk, parallel, progress, settings
from chartquilt.tools import process
from chartquilt.base.errors import ChartquiltError
FIRST = os.getpid()
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
with settings.override(jobs=3):
"""


def command(script):
    return [sys.executable, "-c", PREAMBLE + "".join(f"    {s}\n" for s in script.split("\n"))]


def run(script):
    return subprocess.run(command(script), capture_output=True, text=True, timeout=60)


def test_results_come_in_order_from_other_processes():
    done = run(
        "print(parallel.in_processes(lambda n: (n * n, os.getpid() == FIRST), range(9), ''))"
    )
    assert done.stdout == f"{[(n * n, False) for n in range(9)]}\n"


def test_a_warning_is_printed_once_and_kept_with_the_cached_result():
    done = run(
        "with progress.recording() as seen:\n"
        "    work = lambda n: (progress.warn('odd'), progress.mark_transient())\n"
        "    parallel.in_processes(work, range(9), '')\n"
        "print(set(seen.warnings), seen.transient)"
    )
    assert (done.stdout, done.stderr) == ("{'odd'} True\n", "warning: odd\n")


def test_the_first_error_in_order_arises_here():
    done = run(
        "def work(n):\n"
        "    time.sleep(0.1 * (n == 1))\n"
        "    if n: raise ChartquiltError(f'item {n}', file='f')\n"
        "try: parallel.in_processes(work, range(9), '')\n"
        "except ChartquiltError as error: print(error.message, error.file)"
    )
    assert (done.stdout, done.stderr) == ("item 1 f\n", "")


def test_a_worker_that_is_killed_is_an_error():
    done = run(
        "try: parallel.in_processes(lambda n: n or os.kill(os.getpid(), 9), range(9), '')\n"
        "except ChartquiltError as error: print(error.message)"
    )
    assert done.stdout == "a worker process was killed\n"


def test_nothing_is_forked_beside_another_thread():
    done = run(
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()\n"
        "print(parallel.in_processes(lambda n: os.getpid() == FIRST, range(9), ''))"
    )
    assert done.stdout == f"{[True] * 9}\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_program_or_folder_outlives_the_run(tmp_path, ending):
    script = (
        "def work(n):\n"
        "    with disk.scratch() as folder:\n"
        "        shell = 'echo $$ $PPID > a; mv a ids; exec sleep 60'\n"
        "        process.run(['sh', '-c', shell], cwd=folder)\n"
        "parallel.in_processes(work, range(9), '')"
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command(script), env=env, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: len(list(tmp_path.glob("*/ids"))) == 3)
        ids = [one for path in tmp_path.glob("*/ids") for one in path.read_text().split()]
        first.send_signal(ending)
    wait_until(lambda: not any(map(is_running, ids)))
    assert list(tmp_path.iterdir()) == []


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stream:
            return stream.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_one_job_and_many_give_the_same_bytes_and_findings(tmp_path):
    project = generate(tmp_path / "project", 1, charts=10, patches=9, light=True).parent
    faults = {
        "values/service1.yaml": "unread: 1\n",
        "charts/service2/templates/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: A}}\n",
        "charts/service3/templates/a.yaml": '{{ fail "no" }}\n',
    }
    for path, text in faults.items():
        (project / path).write_text(text)
    seen = []
    for jobs in (1, 4):
        env = {"CHARTQUILT_CACHE": tmp_path / f"cache{jobs}", "SOURCE_DATE_EPOCH": 1}
        built = chartquilt(project, "build-helm-charts", f"--jobs={jobs}", env=env, status=1)
        found = chartquilt(project, "validate", "--format=json", env=env, status=1).stdout
        tarball = project / "build/rejected/generated-1.0-0.tgz"
        seen.append((tarball.read_bytes(), json.loads(found), built.stderr))
        tarball.unlink()
    assert seen[0] == seen[1]
    assert {"unused-value", "object", "render"} <= {one["rule"] for one in seen[0][1]["findings"]}


def test_one_job_and_many_give_the_same_diff_and_exploration(tmp_path):
    project = generate(tmp_path / "project", 1, charts=9, patches=9, light=True).parent
    patch = project / "patches/0003.patch"
    patch.write_text(patch.read_text().replace("+data:", "+dta:"))
    seen = []
    for jobs in (1, 4):
        flags = "--format=json", f"--jobs={jobs}"
        env = {"CHARTQUILT_CACHE": tmp_path / f"cache{jobs}"}
        found = chartquilt(project, "validate", "--explore", *flags, env=env, status=1).stdout
        seen.append((found, chartquilt(project, "diff", *flags, env=env).stdout))
    assert seen[0] == seen[1]
    (finding,) = json.loads(seen[0][0])["findings"]
    assert (finding["patches"], list(finding["values"])) == (["0003.patch"], ["feature3"])
    assert len(json.loads(seen[0][1])["patches"]) == 9
