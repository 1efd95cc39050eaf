"""Ask real Helm which arms of a chart's templates run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.scenario import Scenario, request_of, with_values
from chartquilt.gotemplate import rewrite
from chartquilt.gotemplate.arms import arms_of
from chartquilt.gotemplate.lexer import is_template, text_of
from chartquilt.gotemplate.probes import EVENT
from chartquilt.render.installation import Installation
from chartquilt.render.probing import add_probes, probed, run_probes, tag_of
from chartquilt.render.release import Release
from chartquilt.render.template import Request, files_for
from chartquilt.tools import binaries


@dataclass(frozen=True)
class Probed:
    """One run of a chart with probes."""

    arms: frozenset[ArmId] = field(default=frozenset(), repr=False)
    """Those that ran."""
    error: str | None = None
    """What stopped Helm before the end."""


def probe(
    app: Installation,
    release: Release,
    scenario: Scenario | None = None,
    only: Collection[str] | None = None,
) -> Probed:
    """Run `release` with probes in the templates `only`, or in all, through the cache."""
    chart, given = release.chart, scenario or Scenario()
    if chart is None or chart.error:
        return Probed(error="its chart cannot be read")
    release = with_values(release, given.values)
    request = request_of(app, release)
    request = replace(request, apis=(*request.apis, *given.apis), upgrade=given.upgrade)

    def run() -> Probed:
        try:
            files = files_for(chart, request)
        except ChartquiltError as error:
            return Probed(error=error.message)
        paths = [path for path in files if (is_template(path) if only is None else path in only)]
        return _run(release, files, paths, request, given)

    version = binaries.helm(request.helm).version
    key = cache.key("probe", version, chart.digest, request, given, only and sorted(only))
    return cache.memo(key, Probed, run)


def _run(
    release: Release, files: Tree, paths: list[str], request: Request, scenario: Scenario
) -> Probed:
    copy = add_probes(files, paths, arms_only=True)
    if scenario.lookups:
        copy = rewrite.find_by_kind(copy, scenario.lookups)
    log = run_probes(release, copy, request)
    by_tag = {tag_of(path): path for path in paths}
    arms = set()
    for tag, number, _, _ in set(EVENT.findall(log.text)):
        if path := by_tag.get(tag):
            site = probed(path, files[path].data, arms_only=True).sites[int(number)]
            arms.add((path, arms_of(text_of(files[path].data)).opened_at[site.opens or 0]))
    return Probed(frozenset(arms), log.error)
