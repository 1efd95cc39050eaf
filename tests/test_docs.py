"""The manual describes the product: its commands print what it shows, its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chartquilt.tasks import own_tasks
from docs.references import generated_files
from support.cli import CHARTQUILT, ROOT, chartquilt, commit_all, git, write
from support.example import copy_example
from support.servers import helm, http_server, own_helm_home

README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
# An sh block, and what it prints if a text block follows at once.
SH_BLOCK = re.compile(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
FILE_BLOCK = re.compile(r"(?ms)^```(?:yaml|diff)\n(# (\S+)\n.*?)^```")
# .ci/run runs the first two, and the tests of installing and of the benchmark the others.
RUN_ELSEWHERE = re.compile(r"^(\./inv (lint|test|benchmark.*)|pip install \.)$", re.MULTILINE)
ENV = {"PATH": f"{Path(CHARTQUILT).parent}{os.pathsep}{os.environ['PATH']}"}


def name_of(page):
    return page.name


def is_shown_as(shown, printed):
    """Whether `printed` has exactly the lines of `shown`, in which ``...`` stands for any lines."""
    parts = re.split(r"(?m)^\.\.\.\n", shown)
    return re.fullmatch(r"(?:.*\n)*?".join(map(re.escape, parts)), printed) is not None


def run_blocks(text, folder, env):
    """Run the sh blocks of `text` in order. One that is shown to find an error must exit with 1."""
    blocks = SH_BLOCK.findall(text)
    assert blocks
    for commands, shown in blocks:
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", RUN_ELSEWHERE.sub("", commands)],
            cwd=folder,
            env=os.environ | ENV | env,
            input="",
            capture_output=True,
            encoding="utf-8",
        )
        status = 1 if re.search(r"(?m)^error\[", shown) else 0
        told = f"{commands}\n{result.stdout}\n{result.stderr}"
        assert result.returncode == status, told
        assert not shown or is_shown_as(shown, result.stdout), told


def run_on_the_example(text, tmp_path):
    project = copy_example(tmp_path / "example")
    write(project, {"inv": f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tasks.py" "$@"\n'})
    (project / "inv").chmod(0o755)
    commit_all(project)
    home = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    for key, value in (("name", "chartquilt tests"), ("email", "tests@chartquilt.invalid")):
        git(project, "config", "--file", home["GIT_CONFIG_GLOBAL"], f"user.{key}", value)
    run_blocks(text, project, home)


@pytest.mark.parametrize(
    ("shown", "fits"),
    [("a\nb\nc\n", True), ("...\nb\n...\n", True), ("a\nc\n", False), ("a\n...\nb\n", False)],
)
def test_only_dots_stand_for_lines_that_a_page_leaves_out(shown, fits):
    assert is_shown_as(shown, "a\nb\nc\n") == fits


@pytest.mark.parametrize("page", [p for p in MANUAL if SH_BLOCK.search(p.read_text())], ids=name_of)
def test_the_commands_of_a_page_print_what_it_shows(page, tmp_path):
    run_on_the_example(page.read_text(), tmp_path)


def test_the_readme_opens_with_a_real_finding_in_a_chart_from_a_repository(tmp_path, monkeypatch):
    own_helm_home(tmp_path, monkeypatch)
    opening = README.read_text().partition("\n## ")[0]
    with http_server(tmp_path / "repository") as server:
        chart = ROOT / "src/chartquilt/project/starter/charts/upstream/hello"
        helm("package", chart, "--destination", server.folder)
        helm("repo", "index", server.folder)
        opening, addresses = re.subn(r"https://[^\s\"]+", server.url, opening)
        assert addresses == 1
        files = {name: text for text, name in FILE_BLOCK.findall(opening)}
        run_blocks(opening, write(tmp_path / "project", files), {})


def test_the_readme_builds_the_example(tmp_path):
    run_on_the_example(README.read_text().partition("\n## ")[2], tmp_path)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def assert_is_there(file, anchor, origin):
    assert file.exists(), f"{origin} names {file}"
    if anchor:
        headings = re.findall(r"(?m)^#+ (.*)", prose(file))
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert anchor in slugs, f"{origin} names {file}#{anchor}"


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *MANUAL], ids=name_of)
def test_links_lead_to_a_file_and_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        assert_is_there(page.parent / target if target else page, anchor, page)


def test_the_code_names_only_pages_and_headings_that_exist():
    files = [ROOT / "chartquilt.yaml", ROOT / "tasks.py"]
    for pattern in "src/**/*.py", "src/**/*.yaml", "src/**/*.j2", "benchmarks/**/*.py":
        files += ROOT.glob(pattern)
    files.remove(ROOT / "src/chartquilt/tools/lfs.py")  # It cites a page of git-lfs.
    named = []
    for file in files:
        for page, anchor in re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", file.read_text()):
            assert_is_there(ROOT / page, anchor, file)
            named.append(page)
    assert "docs/getting-started.md" in named


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", README.read_text())
    assert sorted(listed) == [page.name for page in MANUAL]


def test_the_references_are_current():
    for path, text in generated_files().items():
        assert path.read_text() == text, f"{path.name} is out of date: run ./inv docs"


@pytest.mark.parametrize("task", own_tasks(), ids=lambda task: task.full_name)
def test_the_reference_describes_a_task_and_each_of_its_flags(task):
    page = (ROOT / "docs/commands.md").read_text()
    (entry,) = re.findall(rf"(?ms)^## {re.escape(task.full_name)}\n\n(\w.*?)(?=^## |\Z)", page)
    for flag in task.get_arguments():
        if flag.name not in task.shared:
            assert re.search(rf"(?i)[`\]-]{flag.names[0]}( VALUE)?`: \S", entry)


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
