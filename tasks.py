"""chartquilt's tasks, and those of its developers. Run them with ./inv."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from chartquilt.base import settings
from chartquilt.base.errors import UsageError
from chartquilt.tasks import ns
from chartquilt.tasks.command import choice, command, emit
from chartquilt.tasks.program import run

ROOT = Path(__file__).parent


def _tool(name: str, *arguments: str) -> int:
    return subprocess.call([Path(sys.executable).with_name(name), *arguments], cwd=ROOT)


@command(
    "test",
    {
        "only": "A test file, folder or id to run; may be repeated.",
        "fast": "Run the quick files alone: under a minute, with no control plane or browser.",
    },
    builds=False,
)
def run_tests(only: Sequence[str] = (), fast: bool = False) -> int:
    """Run the tests, on all cores."""
    if fast and not only:
        only = (ROOT / "tests/fast.txt").read_text().split()
    # The tests of a control plane mostly wait, so they start early and get a further worker.
    workers = f"--numprocesses={settings.current().jobs + 1}"
    return _tool("pytest", "-q", workers, "--dist=loadfile", "--no-loadscope-reorder", *only)


@command("lint", builds=False)
def lint() -> int:
    """Run ruff on everything, strict mypy on the source, and the import rule."""
    checks = [
        ("ruff", "check"),
        ("ruff", "format", "--check"),
        ("mypy",),
        ("lint-imports", "--no-logo"),
    ]
    return max([_tool(*check) for check in checks])


@command("docs", builds=False)
def docs() -> None:
    """Write the references for commands, settings and rules, and the JSON Schema, to docs/."""
    from docs.references import generated_files

    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")


@command(
    "benchmark",
    {
        "rounds": "How often to time each case. Default: 5.",
        "scale": "The generated application's size, in multiples of 30 charts. Default: 1.",
        "alone": "Time chartquilt alone, without today's way and the floor.",
        "cases": "builds, report, server, explore or repository; may be repeated. "
        "Default: the first two. Or slips, to count the planted slips that validation finds.",
        "slips": "How many slips that count to plant. Default: 100.",
        "seed": "Chooses the slips. Default: 1.",
    },
)
def benchmark(
    config: str | None = None,
    rounds: int = 5,
    scale: int = 1,
    alone: bool = False,
    cases: Sequence[str] = (),
    slips: int = 100,
    seed: int = 1,
) -> None:
    """Time builds beside quilt, Helm and tar; without --config, on a generated application."""
    from benchmarks.compare import GROUPS, compare
    from benchmarks.slips import slips_report

    if min(rounds, scale, slips) < 1:
        raise UsageError("--rounds, --scale and --slips take a number of at least 1")
    if list(cases) == ["slips"]:
        emit(slips_report(config, wanted=slips, seed=seed))
        return
    groups = [choice("--cases", one, GROUPS) for one in cases] or GROUPS[:2]
    emit(compare(config, rounds=rounds, scale=scale, alone=alone, groups=groups))


ns.add_task(benchmark)
ns.add_task(run_tests)
ns.add_task(lint)
ns.add_task(docs)

if __name__ == "__main__":
    run(ns, "./inv")
