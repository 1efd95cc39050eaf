"""One line of a helper or of the values can spoil many objects, and is still one fault."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from chartquilt.base.text import count
from chartquilt.checks.findings import Finding


def fold_repeats(faults: Iterable[tuple[str, Finding]]) -> Iterator[Finding]:
    """Yield the first finding for each problem and line, naming the other objects that have it.

    `faults` pairs each finding with a text that is equal for the same problem.
    """
    groups: dict[object, list[Finding]] = {}
    for problem, finding in faults:
        lines = all(location.line for location in finding.locations)
        groups.setdefault((problem, finding.locations) if lines else finding, []).append(finding)
    for first, *rest in groups.values():
        others = [f.object or "" for f in rest if f.object != first.object]
        also = f"\nthe same holds for {some_of(others)}" if others else ""
        yield replace(first, message=first.message + also)


def some_of(names: Iterable[str]) -> str:
    """Join names as in ``a, b, c and 4 others``."""
    unique = list(dict.fromkeys(names))
    more = f" and {count(len(unique) - 3, 'other')}" if unique[3:] else ""
    return ", ".join(unique[:3]) + more


def fold_alike(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings`, with one in place of those that say the same of several things.

    That one is about no release and no file, as each of them would hide the others.
    """
    kept: list[Finding] = []
    groups: dict[object, list[Finding]] = {}
    for one in findings:
        if one.alike:
            groups.setdefault((one.rule, one.severity, one.profile, one.alike.said), []).append(one)
        else:
            kept.append(one)
    for first, *rest in groups.values():
        if not rest or first.alike is None:
            kept.append(first)
            continue
        items = sorted({one.alike.item for one in (first, *rest) if one.alike})
        said, *cure = first.alike.said.split("\n")
        lines = f"{count(len(items), first.alike.noun)} {said}", ", ".join(items), *cure
        kept.append(Finding("\n".join(lines), first.rule, first.severity, first.profile))
    return kept
