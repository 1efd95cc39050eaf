"""Coverage as text, JSON and LCOV."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from chartquilt.base.text import count, printable
from chartquilt.coverage.model import AddedLine, Coverage, Gate, PatchCoverage


def as_text(coverage: Coverage) -> str:
    """Return a row for each patch that adds template lines, and below it what does not run."""
    rows = []
    for patch in (patch for patch in coverage.patches if patch.lines):
        rows.append(f"{patch.run:>5}/{patch.lines:<5} {patch.source}: {patch.patch}")
        groups: dict[tuple[str, str, int, str | None], int] = {}
        for gate, _ in _unrun(patch):
            key = gate.condition, gate.file, gate.line, gate.reason
            groups[key] = groups.get(key, 0) + 1
        for (condition, file, line, reason), size in groups.items():
            rows.append(f"{'':12}{count(size, 'line')} off at {file}:{line}: {condition}")
            if reason and reason != condition:
                rows.append(f"{'':14}not reached: {reason}")
    explored = sum(line.explored for patch in coverage.patches for line in patch.added)
    total = f"{coverage.run} of {count(coverage.lines, 'patched template line')} run"
    total += f" ({int(coverage.percent * 10) / 10:g}%)"
    if explored:
        total += f", {explored} of them only by exploring"
    rows.append(total if coverage.lines else "no patch adds a template line to a chart")
    return printable("\n".join(rows)) + "\n"


def as_document(coverage: Coverage) -> dict[str, Any]:
    """Return what ``--format json`` prints."""
    patches = [
        {
            "source": patch.source,
            "patch": patch.patch,
            "lines": patch.lines,
            "run": patch.run,
            "unrun": [
                {"file": line.file, "line": line.line, "condition": gate.condition}
                | ({"reason": gate.reason} if gate.reason else {})
                for gate, line in _unrun(patch)
            ],
        }
        for patch in coverage.patches
    ]
    totals = {"format": 1, "lines": coverage.lines, "run": coverage.run}
    return totals | {"patches": patches, "notes": list(coverage.notes)}


def as_lcov(coverage: Coverage) -> str:
    """Return one record for each patch file, with the ``+`` lines of that file."""
    rows = []
    for patch in (patch for patch in coverage.patches if patch.lines):
        rows += ["TN:", f"SF:{patch.file}"]
        rows += [f"DA:{line.patch_line},{int(line.ran or line.explored)}" for line in patch.added]
        rows += [f"LF:{patch.lines}", f"LH:{patch.run}", "end_of_record"]
    return "".join(f"{row}\n" for row in rows)


def _unrun(patch: PatchCoverage) -> Iterator[tuple[Gate, AddedLine]]:
    pairs = [(gate, line) for gate in patch.gates for line in gate.lines]
    for gate, line in sorted(pairs, key=lambda pair: pair[1].patch_line):
        if not line.ran and not line.explored:
            yield gate, line
