"""Tell whether a finding is about a patch's lines, or about upstream's under the same switch."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.provenance import home_of
from chartquilt.coverage.measure import Subject
from chartquilt.coverage.model import ArmId, Reach
from chartquilt.coverage.scenario import LAYER

_PARSER_LAG = 3
"""YAML's parser notices a broken block only at the next line, which may lie behind an ``end``."""
_GLUE_REACH = 3
"""Trim marks may join an action's output to a line above it, across the conditions between."""


class OpenedLines:
    """The added lines of a release that run only under explored values."""

    def __init__(self, subject: Subject, arms: Iterable[ArmId]) -> None:
        self._app, self._templates = subject.app, subject.templates
        self._opened: dict[str, set[int]] = {}
        for path, number in arms:
            counted = self._templates[path].counted
            self._opened.setdefault(path, set()).update(n for n in counted if number in counted[n])

    def hold(self, finding: Finding) -> bool:
        """Return whether one of these lines wrote the faulty field, or included what did."""
        return any(
            place.line is None or place.line in self._opened[place.path]
            for place in _places(finding)
            if place.path and self._opened.get(place.path)
        )

    def lie_within(self, finding: Finding) -> bool:
        """Return whether one of these lines is part of the map or list that `finding` is about."""
        for at in finding.locations:
            own = self._opened.get(at.path or "")
            if own and at.path and at.line:
                return bool(own & _lines_of_node(self._templates[at.path].text, at.line))
        return False

    def precede(self, finding: Finding) -> bool:
        """Return whether one of these lines stands just before the line of `finding`."""
        return any(
            0 < (place.line or 0) - line <= _PARSER_LAG
            for place in _places(finding)
            for line in self._opened.get(place.path or "", ())
        )

    def follow(self, finding: Finding) -> bool:
        """Return whether one of these lines stands just after the line of `finding`."""
        return any(
            0 < line - place.line <= _GLUE_REACH
            for place in _places(finding)
            if place.line
            for line in self._opened.get(place.path or "", ())
        )

    def is_patched(self, finding: Finding) -> bool:
        """Return whether a patch wrote the faulty field or its default, opened or not."""
        return self.hold(finding) or any(
            home_of(place, self._app.application, self._app.provenance).patches
            for place in _places(finding)
            if place.member != LAYER
        )

    def distance(self, member: Reach, finding: Finding) -> tuple[int, int]:
        """Return how far the arms of `member` are from the line of `finding`, then its size."""
        gaps = [
            abs(line - (at.line or 0))
            for at in _places(finding)
            for path, number in member.arms
            if path == at.path
            for line, numbers in self._templates[path].counted.items()
            if number in numbers
        ]
        return min(gaps, default=sys.maxsize), len(member.scenario.describe())


def _places(finding: Finding) -> list[Location]:
    return [one for location in finding.locations for one in (location, *location.callers)]


def _lines_of_node(template: str, line: int) -> set[int]:
    """Return the numbers of the lines below `line` that belong to the YAML node begun there."""

    def depth(row: str) -> int:
        return len(row) - len(row.lstrip(" -"))

    rows = template.split("\n")
    first = rows[line - 1]
    # The further keys of a list item stand as deep as its first, and still belong to it.
    least = depth(first) if first.lstrip().startswith("-") else depth(first) + 1
    found = set()
    for number, row in enumerate(rows[line:], line + 1):
        is_yaml = row.strip() and not row.lstrip().startswith(("{{", "#"))
        if is_yaml and depth(row) < least:
            break
        found.add(number)
    return found
