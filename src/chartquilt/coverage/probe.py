"""Ask real Helm which arms of a chart's templates run."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from chartquilt.base import cache, disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import pack_for_helm
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.scenario import (
    Scenario,
    leaves,
    release_state,
    request_of,
    run_first,
    with_values,
)
from chartquilt.coverage.values import chart_defaults
from chartquilt.gotemplate import rewrite
from chartquilt.gotemplate.arms import with_probes
from chartquilt.gotemplate.lexer import is_template, text_of
from chartquilt.gotemplate.parser import Unknowable
from chartquilt.render.installation import Installation
from chartquilt.render.lookup import with_lookups
from chartquilt.render.release import Release
from chartquilt.render.template import Request, with_values_files
from chartquilt.tools import binaries
from chartquilt.tools.helm import run_helm, without_schemas
from chartquilt.yaml.data import dig, merge

_PROBE = re.compile(r"cq-([0-9a-f]{10})-(\d+);")
_STARTED = "cq-started;"
_LAST = "templates/!"
"""Helm runs this template last. It fails, which spares lint the reading of all the output."""
_STOPPED = re.compile(r"^\[ERROR\] (?:templates/)?: (.*(?:\n  .*)*)", re.MULTILINE)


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
    request = replace(request, apis=(*request.apis, *given.apis))

    def run() -> Probed:
        try:
            files = with_values_files(all_files(chart.loaded), request.values_files)
        except ChartquiltError as error:
            return Probed(error=error.message)
        first = "".join(_as_template_does(release, given.upgrade))
        asked = request
        # Lint reads values.yaml four times, and the values that it is given once.
        imports = b"import-values" in files["Chart.yaml"].data or "requirements.yaml" in files
        if chart.readable_defaults and not request.values_files and not imports:
            merged = replace(release.values, data=merge(chart.defaults, release.values.data))
            files = files.changed({}, removed=["values.yaml"])
            asked = replace(request, values=merged.file)
        return _lint(chart.name, files, asked, given, first, only)

    version = binaries.helm(request.helm).version
    key = cache.key("probe", version, chart.digest, request, given, only and sorted(only))
    return cache.memo(key, Probed, run)


def _as_template_does(release: Release, upgrade: bool) -> Iterator[str]:
    """Yield actions that undo the ways in which ``helm lint`` differs from an install."""
    yield f'{{{{required "{_STARTED}" ""}}}}{release_state(upgrade)}'
    yield f'{{{{$_ := set .Release "Name" {_quoted(release.helm_name)}}}}}'
    # Lint merges the defaults in twice, which brings back each that a null had deleted.
    nulls = [path for path, value in leaves(release.values.data) if value is None]
    defaults = chart_defaults(release) if nulls else {}
    for *parents, key in (path for path in nulls if dig(defaults, *path) is not None):
        steps = [f'{{{{with index . {_quoted(p)}}}}}{{{{if kindIs "map" .}}}}' for p in parents]
        unset = f"{{{{$_ := unset . {_quoted(key)}}}}}"
        yield "".join(["{{with .Values}}", *steps, unset, "{{end}}" * (2 * len(steps) + 1)])


def _quoted(text: Any) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _lint(
    name: str,
    files: Tree,
    request: Request,
    scenario: Scenario,
    first: str,
    only: Collection[str] | None,
) -> Probed:
    paths = {
        _tag(path): path for path in files if (is_template(path) if only is None else path in only)
    }
    files = files.changed({p: _probed(tag, files[p].data) for tag, p in paths.items()})
    files = rewrite.give_apis(files, request.apis) if request.apis else files
    files = rewrite.find_by_kind(files, scenario.lookups) if scenario.lookups else files
    files = with_lookups(files, request.lookups) if request.lookups else files
    files = run_first(files, first).changed({_LAST: File(b"{{index nil 0}}")})
    files = without_schemas(files, all=True)
    flags = [f"--namespace={request.namespace}", f"--kube-version={request.kubernetes}"]
    flags += ["--values=values.json", *(f"--set={one}" for one in request.sets)]
    with disk.scratch() as folder:
        (folder / "chart.tgz").write_bytes(pack_for_helm(name, files))
        (folder / "values.json").write_bytes(request.values)
        result = run_helm(request.helm, ["lint", *flags, "./chart.tgz"], folder)
    met = set(_PROBE.findall(result.stderr))
    arms = frozenset((paths[tag], int(number)) for tag, number in met if tag in paths)
    stopped = _STOPPED.search(result.text)
    error = " ".join(stopped[1].split()) if stopped and _LAST not in stopped[1] else None
    return Probed(arms, error or (None if _STARTED in result.stderr else "Helm ran no template"))


@lru_cache(maxsize=4096)
def _tag(path: str) -> str:
    return cache.sha256(path.encode(errors="surrogateescape"))[:10]


@lru_cache(maxsize=4096)
def _probed(tag: str, data: bytes) -> File:
    try:
        text = with_probes(text_of(data), lambda number: f'required "cq-{tag}-{number};" ""')
    except Unknowable:
        return File(data)
    return File(text.encode(errors="surrogateescape"))
