"""The manual describes the product: its commands run, its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chartquilt.tasks import ns
from support.cli import CHARTQUILT, ROOT, chartquilt, commit_all, git, write
from support.example import copy_example

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SH_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
# .ci/run runs the first two, and the tests of installing and of the benchmark the others.
RUN_ELSEWHERE = re.compile(r"^(\./inv (lint|test|benchmark.*)|pip install \.)$", re.MULTILINE)
ENV = {"PATH": f"{Path(CHARTQUILT).parent}{os.pathsep}{os.environ['PATH']}"}


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if SH_BLOCK.search(p.read_text())], ids=name_of)
def test_the_commands_of_a_page_run_in_order_on_the_example(page, tmp_path):
    project = copy_example(tmp_path / "example")
    write(project, {"inv": f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tasks.py" "$@"\n'})
    (project / "inv").chmod(0o755)
    commit_all(project)
    home = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    for key, value in (("name", "chartquilt tests"), ("email", "tests@chartquilt.invalid")):
        git(project, "config", "--file", home["GIT_CONFIG_GLOBAL"], f"user.{key}", value)
    for block in SH_BLOCK.findall(page.read_text()):
        command = ["bash", "-euo", "pipefail", "-c", RUN_ELSEWHERE.sub("", block)]
        result = subprocess.run(
            command, cwd=project, env=os.environ | ENV | home, input=b"", capture_output=True
        )
        assert result.returncode == 0, f"{block}\n{result.stderr.decode()}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text()


@pytest.mark.parametrize("name", sorted(set(ns.task_names) - {"test", "lint", "benchmark", "docs"}))
def test_a_task_has_help_and_its_row_in_the_reference(name):
    task = ns[name]
    assert task.__doc__
    arguments = task.get_arguments()
    assert all(argument.help for argument in arguments)
    own = {a.names[0] for a in arguments if a.name not in task.shared}
    (row,) = re.findall(
        rf"^\| `{name}` \|(.*?)\|", (ROOT / "docs/commands.md").read_text(), re.MULTILINE
    )
    assert set(re.findall(r"`--(?:no-)?([\w-]+)`", row)) == own


def test_help_is_not_taken_for_an_argument(tmp_path):
    assert (
        "Usage: chartquilt patch.drop PATCH" in chartquilt(tmp_path, "patch.drop", "--help").stdout
    )


@pytest.mark.parametrize(
    ("words", "completed"),
    [("chartquilt patch.reb", "patch.rebase"), ("chartquilt validate --ta", "--tarball")],
)
def test_bash_completes_tasks_and_flags(tmp_path, words, completed):
    script = (
        "source <(chartquilt --print-completion-script bash)\n"
        f"COMP_WORDS=({words}); _complete_chartquilt chartquilt {words.split()[-1]}\n"
        'echo "${COMPREPLY[@]}"'
    )
    output = subprocess.check_output(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | ENV, text=True
    )
    assert output.split() == [completed]
