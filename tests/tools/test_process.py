import os
import select
import subprocess
import sys

import pytest

from chartquilt.base import cache, limits, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.tools import process
from support.servers import http_server

REPORT = "import os, sys; sys.stdin.read(); print(os.nice(0), os.getpgrp() == os.getpid())"


@pytest.mark.parametrize("nice", [0, 5])
def test_a_program_leads_its_own_group_at_the_priority_asked_for(nice):
    result = process.run([sys.executable, "-c", REPORT], nice=nice)
    assert result.text.split() == [str(min(os.nice(0) + nice, 19)), "True"]


@pytest.mark.parametrize("nice", [0, 5])
def test_a_program_is_stopped_at_its_time_limit(nice):
    with pytest.raises(ChartquiltError, match=r"longer than the limit of 0\.1 s"):
        process.run(["sleep", "600"], timeout=0.1, nice=nice)


def test_only_the_time_that_a_tool_computes_counts_against_its_cpu_limit(monkeypatch):
    monkeypatch.setattr(limits, "TOOL_SECONDS", 0.1)
    assert process.run(["sleep", "0.4"]).status == 0
    with pytest.raises(process.LimitError, match=r"0\.1 s of CPU time"):
        process.run(["sh", "-c", "while :; do :; done"])


def test_a_tool_that_hangs_is_stopped_by_the_clock(monkeypatch):
    monkeypatch.setattr(limits, "TOOL_WALL_SECONDS", 0.1)
    with pytest.raises(process.LimitError, match=r"limit of 0\.1 s and was stopped"):
        process.run(["sleep", "600"])


def test_input_and_output_larger_than_a_pipe_pass():
    data = os.urandom(1_000_000)
    assert process.run(["cat"], input=data).stdout == data
    assert process.run(["true"], input=data).status == 0


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["yes"], "printed more than the limit of 20 MiB"),
        ([sys.executable, "-c", "import time; a = b'x' * 2**26; time.sleep(600)"], "more memory"),
    ],
)
def test_a_bounded_program_is_stopped_and_its_result_not_cached(monkeypatch, command, words):
    monkeypatch.setattr(limits, "TOOL_OUTPUT_BYTES", 20 * limits.MIB)
    monkeypatch.setattr(limits, "TOOL_MEMORY_BYTES", 40 * limits.MIB)

    def failure():
        with pytest.raises(process.LimitError) as caught:
            process.run(command, bounded=True)
        return caught.value.message

    assert words in cache.memo(cache.key(words), str, failure)
    assert cache.recall(cache.key(words), str) is None


def test_without_network_a_program_reaches_no_server(tmp_path):
    with http_server(tmp_path / "served") as server:
        code = f"import urllib.request as r; r.urlopen({server.url!r})"
        assert process.run([sys.executable, "-c", code], network=False, check=False).status
        assert server.requests == []
        process.run([sys.executable, "-c", code], env={"no_proxy": "*"})


def test_a_program_and_its_children_do_not_outlive_a_kill(tmp_path):
    os.mkfifo(fifo := tmp_path / "alive")
    # The shell reads its input first, which it gets only once it is being watched.
    script = f"read line; exec >'{fifo}'; sleep 600 & echo started; wait"
    code = f"from chartquilt.tools.process import run; run(['sh', '-c', {script!r}], input=b'\\n')"
    with subprocess.Popen([sys.executable, "-c", code]) as parent, open(fifo) as alive:
        assert alive.readline() == "started\n"
        parent.kill()
        assert select.select([alive], [], [], 60)[0]
        assert alive.read() == ""


def test_while_a_run_is_stopping_its_work_ends_at_the_next_check():
    with settings.override():
        settings.current().run.stop()
        for work in (lambda: process.run(["true"]), lambda: cache.key("any")):
            with pytest.raises(settings.Interrupted):
                work()
