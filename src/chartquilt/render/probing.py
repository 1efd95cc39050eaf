"""Run a chart with probes in real Helm, and return what they log.

Coverage and the source map both ask here. Only ``helm lint`` lets a template write to the log, so
the copy of the chart first undoes the ways in which a lint differs from an install.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

from chartquilt.base import cache, disk
from chartquilt.base.tree import File, Tree
from chartquilt.charts.read import pack_for_helm
from chartquilt.charts.values_schema import without_schemas
from chartquilt.gotemplate import rewrite
from chartquilt.gotemplate.lexer import text_of
from chartquilt.gotemplate.parser import Unknowable
from chartquilt.gotemplate.probes import ProbedTemplate, with_probes
from chartquilt.render.chart_uses import chart_defaults
from chartquilt.render.lookup import with_lookups
from chartquilt.render.release import Release
from chartquilt.render.template import Request
from chartquilt.tools.helm import run_helm
from chartquilt.yaml.data import dig, leaves

_STARTED = "cq-started;"
_LAST = "templates/!"
"""Helm runs this template last. It fails, which spares lint the reading of all the output."""
_STOPPED = re.compile(r"^\[ERROR\] (?:templates/)?: (.*(?:\n  .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class ProbeLog:
    """Helm's log, in which `probes.EVENT` finds the events, and what stopped Helm, if anything."""

    text: str
    error: str | None


@lru_cache(maxsize=4096)
def tag_of(path: str) -> str:
    """Return the tag with which the events of the template at `path` start."""
    return cache.sha256(path.encode(errors="surrogateescape"))[:10]


def probed(path: str, data: bytes, *, arms_only: bool = False) -> ProbedTemplate:
    """Return a template with its probes; one that does not parse gets none."""
    try:
        return with_probes(text_of(data), tag_of(path), arms_only=arms_only)
    except Unknowable:
        return ProbedTemplate(text_of(data), ())


def add_probes(files: Tree, paths: Collection[str], *, arms_only: bool = False) -> Tree:
    """Return `files` with probes in the templates at `paths`."""
    texts = {path: probed(path, files[path].data, arms_only=arms_only).text for path in paths}
    return files.changed(
        {p: File(text.encode(errors="surrogateescape")) for p, text in texts.items()}
    )


def run_probes(release: Release, files: Tree, request: Request, *, first: str = "") -> ProbeLog:
    """Run `files`, a copy of the release's chart, as `request` says. `first` runs before all."""
    if request.apis:
        files = rewrite.give_apis(files, request.apis)
    if request.lookups:
        files = with_lookups(files, request.lookups)
    files = rewrite.run_first(files, "".join(_as_in_an_install(release, request.upgrade)) + first)
    files = without_schemas(files.changed({_LAST: File(b"{{index nil 0}}")}))
    flags = [f"--namespace={request.namespace}", f"--kube-version={request.kubernetes}"]
    flags += ["--values=values.json", *(f"--set={one}" for one in request.sets)]
    with disk.scratch() as folder:
        (folder / "chart.tgz").write_bytes(pack_for_helm(release.chart_name, files))
        (folder / "values.json").write_bytes(request.values)
        result = run_helm(request.helm, ["lint", *flags, "./chart.tgz"], folder)
    stopped = _STOPPED.search(result.text)
    if stopped and _LAST not in stopped[1]:
        return ProbeLog(result.stderr, " ".join(stopped[1].split()))
    return ProbeLog(result.stderr, None if _STARTED in result.stderr else "Helm ran no template")


def _as_in_an_install(release: Release, upgrade: bool) -> Iterator[str]:
    """Yield actions that undo the ways in which ``helm lint`` differs from an install."""
    yield f'{{{{required "{_STARTED}" ""}}}}{rewrite.release_state(upgrade)}'
    yield f'{{{{$_ := set .Release "Name" {_quoted(release.helm_name)}}}}}'
    # Lint merges the defaults in twice, which brings back each that a null had deleted.
    nulls = [path for path, value in leaves(release.values.data) if value is None]
    defaults = chart_defaults(release) if nulls else {}
    for *parents, key in (path for path in nulls if dig(defaults, *path) is not None):
        steps = [f'{{{{with index . {_quoted(p)}}}}}{{{{if kindIs "map" .}}}}' for p in parents]
        unset = f"{{{{$_ := unset . {_quoted(key)}}}}}"
        yield "".join(["{{with .Values}}", *steps, unset, "{{end}}" * (2 * len(steps) + 1)])


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)
