"""Recognise a finding's fault in another state of the series, where names and lines may differ."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from chartquilt.checks.findings import Finding, Location
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release


class Faults:
    """What one rule finds in one state of the series, where a later fault is looked for."""

    def __init__(self, findings: Sequence[Finding], state: Installation) -> None:
        self._findings, self._state = findings, state
        self._by_gist: dict[tuple[str | None, str], list[Finding]] = defaultdict(list)
        for one in findings:
            self._by_gist[one.release, _gist(one, state)].append(one)
        self._labels: dict[tuple[str | None, str | None], set[str]] = {}

    def times(self, finding: Finding, finished: Installation) -> int:
        """Return how many of them are the fault that `finding` names in the `finished` series."""
        own = (one for one in self._findings if one.release == finding.release)
        if finding.lacks:
            return sum(one.lacks == finding.lacks for one in own)
        template = _template_of(finding)
        if finding.rule == "render":
            return sum(_template_of(one) == template for one in own)
        alike = self._by_gist.get((finding.release, _gist(finding, finished)), [])
        if finding.object in self._objects_beside(finding):
            return sum(one.object == finding.object for one in alike)
        # A patch may have renamed the object since.
        return sum(one.object == finding.object or _template_of(one) == template for one in alike)

    def _objects_beside(self, finding: Finding) -> set[str]:
        """Return the labels of the objects that the release of `finding` has in this state."""
        key = finding.release, finding.namespace
        if key not in self._labels:
            renders = (one for one in self._state.renders if is_about(finding, one.release))
            self._labels[key] = {one.label for rendered in renders for one in rendered.resources}
        return self._labels[key]


def is_about(finding: Finding, release: Release) -> bool:
    """Return whether `finding` is one of `release`, whose name another may share."""
    namespaces = None, release.namespace, release.target_namespace
    is_other = release.shares_name and finding.namespace not in namespaces
    return release.name == finding.release and not is_other


def _gist(finding: Finding, app: Installation) -> str:
    """Return the first line of the message, less what a patch may change beside the fault.

    That is the names of the object and its chart, a hint, a value of the wrong type, and each index
    and line number.
    """
    text = finding.message.partition("\n")[0].partition("; did you mean")[0]
    text = re.sub(r"( must be an? \w+), not .*", r"\1", text)
    names = [one.chart.name for one in app.releases if one.chart and is_about(finding, one)]
    for name in filter(None, [(finding.object or "").partition("/")[2], *names]):
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "", text)
    return re.sub(r"\[\d+\]|(?<=line )\d+|:\d+\b", "", text)


def _template_of(finding: Finding) -> str | None:
    """Return the path of the template that Helm was rendering, where the finding lies in one."""
    first: Location | None = next(iter(finding.locations), None)
    return (first, *first.callers)[-1].path if first else None
