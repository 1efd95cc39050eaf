"""Render one release with ``helm template``, through the cache."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from chartquilt.base import cache, disk, semver
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.charts.read import LoadedChart, pack_for_helm
from chartquilt.charts.values_schema import with_local_schemas, without_schemas
from chartquilt.gotemplate import rewrite
from chartquilt.kube.hooks import HOOK_EVENTS, hook_events
from chartquilt.kube.resource import Resource, read_resources
from chartquilt.masking.files import mask_file
from chartquilt.render.lookup import with_lookups
from chartquilt.render.release import Release, ValuesFile
from chartquilt.render.target import Target
from chartquilt.render.values import parse_layer
from chartquilt.tools import binaries
from chartquilt.tools.helm import error_message, run_helm
from chartquilt.tools.process import LimitError, Result
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig, dig_map, merge
from chartquilt.yaml.edit import with_value

EXCERPT = "the output breaks at: "
_PATCH_RELEASES = 100
"""More than any minor release of Kubernetes has had."""


StoppedBy = Literal["limit", "post-renderer"]
"""What ended a render that Helm did not refuse: a limit of time, memory or output, or kustomize."""


@dataclass(frozen=True)
class HelmOutput:
    """This is what one run of ``helm template`` gave: objects, or an error."""

    resources: tuple[Resource, ...] = ()
    dropped: tuple[Resource, ...] = ()
    """Hooks with an unknown event, which Helm leaves out without failing."""
    error: str | None = None
    is_fixed: bool = False
    """Whether stand-ins took the place of the random and clock functions."""
    stopped_by: StoppedBy | None = None


@dataclass(frozen=True)
class Request:
    """All that decides what Helm prints, but for the chart."""

    name: str
    namespace: str
    values: bytes
    sets: tuple[str, ...]
    values_files: tuple[str, ...]
    helm: int
    kubernetes: str
    apis: tuple[str, ...]
    skip_schema: bool
    hooks_post_rendered: bool
    fixed: bool
    version: str = ""
    """The chart's version, where Flux changes it."""
    lookups: bytes = b""
    """The objects that ``lookup`` finds, as JSON."""
    upgrade: bool = False
    """Whether ``.Release`` is that of the first upgrade, and not of the install."""
    beside: tuple[ValuesFile, ...] = ()
    """Those of `values_files` that the chart does not hold."""
    is_plain: bool = False
    """Whether Helm sends the objects as it reads them, with no post-renderer."""


def asks_for_apis(chart: LoadedChart) -> bool:
    """Return whether any file of the chart names ``.APIVersions``."""
    return any(b".APIVersions" in file.data for file in all_files(chart).values())


def mentions_crds(chart: LoadedChart) -> bool:
    """Return whether any file of the chart names a CustomResourceDefinition."""
    return any(b"CustomResourceDefinition" in file.data for file in all_files(chart).values())


def reported_version(chart: PackagedChart, kubernetes: str) -> str:
    """Return the three numbers that the chart's templates see as the cluster's version.

    A target of ``1.34`` is ``1.34.0``, or ``1.34.2`` for a chart with ``kubeVersion: ">=1.34.2"``.
    """
    if kubernetes.count(".") > 1:
        return kubernetes
    constraint = "" if chart.error else chart.cached(_kube_version, str)
    versions = (f"{kubernetes}.{patch}" for patch in range(_PATCH_RELEASES))
    return next((one for one in versions if semver.satisfies(one, constraint)), f"{kubernetes}.0")


def _kube_version(chart: LoadedChart) -> str:
    return str(chart.metadata.get("kubeVersion", ""))


def request_for(release: Release, target: Target, apis: tuple[str, ...], *, fixed: bool) -> Request:
    """Return what Helm is told for `release` on a cluster that serves `apis`."""
    assert release.chart is not None
    listed, version = _flux_changes(release)
    return Request(
        name=release.helm_name,
        namespace=release.target_namespace,
        values=release.values.file,
        sets=release.values.sets,
        values_files=listed,
        helm=target.helm,
        kubernetes=reported_version(release.chart, target.kubernetes),
        apis=apis,
        skip_schema=dig(release.spec, "install", "disableSchemaValidation") is True,
        hooks_post_rendered=target.post_renders_hooks(release.spec),
        fixed=fixed,
        version=version,
        beside=release.beside,
        is_plain=release.is_plain,
    )


def as_flux_loads(release: Release) -> Tree:
    """Return the chart's files, with the defaults and the version that Flux gives it."""
    assert release.chart is not None
    listed, version = _flux_changes(release)
    return _with_version(with_values_files(release.chart.files, listed, release.beside), version)


def _flux_changes(release: Release) -> tuple[tuple[str, ...], str]:
    """Return the files that replace the chart's defaults, and its new version if it gets one."""
    chart, source = release.chart, release.source
    assert chart is not None
    listed = source.values_files
    if source.ignores_missing_files:
        present = {*chart.files, *(one.name for one in release.beside)}
        listed = tuple(name for name in listed if name in present)
    stamped = source.stamped(chart.version)
    return listed, "" if stamped == chart.version else stamped


def output_key(chart: PackagedChart, request: Request) -> str:
    """Return the cache key of a render."""
    return cache.key("template", binaries.helm(request.helm).version, chart.digest, request)


def template(chart: PackagedChart, request: Request, *, fresh: bool = False) -> HelmOutput:
    """Render `chart` through the cache.

    `fresh` runs Helm again, to see what varies between two runs.
    """
    run = partial(_render, chart, request)
    try:
        return run() if fresh else cache.memo(output_key(chart, request), HelmOutput, run)
    except LimitError as error:
        return HelmOutput(error=error.message, stopped_by="limit")


def with_values_files(
    files: Tree, names: tuple[str, ...], beside: tuple[ValuesFile, ...] = ()
) -> Tree:
    """Return `files` with the ``valuesFiles`` `names`, merged in order, as its defaults."""
    values: dict[str, object] = {}
    others = {one.name: File(one.data) for one in beside}
    for name in names:
        file = files.get(name) or others.get(name)
        if file is None and name.startswith("../"):
            raise ChartquiltError(
                f"valuesFiles names {name.rpartition('../')[2]}, which is not there; "
                "for a chart in git, its paths start at the repository's root"
            )
        if file is None:
            raise ChartquiltError(f"valuesFiles names {name}, which is not in the chart")
        values = merge(values, parse_layer(file.data, name))
    return files.changed({"values.yaml": File(yamlwrite.dump(values).encode())}) if names else files


def files_for(chart: PackagedChart, request: Request) -> Tree:
    """Return the chart's files, unpacked, with the defaults and the version that Flux gives it."""
    files = with_values_files(all_files(chart.loaded), request.values_files, request.beside)
    return _with_version(files, request.version)


def _render(chart: PackagedChart, request: Request) -> HelmOutput:
    try:
        files = files_for(chart, request)
    except ChartquiltError as error:
        return HelmOutput(error=str(error))
    if request.lookups:
        files = with_lookups(files, request.lookups)
    if request.upgrade:
        files = rewrite.run_first(files, rewrite.release_state(upgrade=True))
    if request.apis:
        files = rewrite.limit_apis(files, len(request.apis))
    files = without_schemas(files) if request.skip_schema else with_local_schemas(files)
    if request.fixed:
        output = _fixed(chart, files, request)
        if output is not None:
            return output
    archive = chart.data if files is chart.files else pack_for_helm(chart.name, files)
    result = _helm(archive, request, digest=chart.digest)
    if result.status:
        cause = error_message(result.stderr)
        return HelmOutput(
            error=cause if request.fixed else cause + _excerpt(cause, archive, request)
        )
    return _output(result, chart.name, files, request)


def _with_version(files: Tree, version: str) -> Tree:
    if not version:
        return files
    text = files["Chart.yaml"].data.decode(errors="replace")
    stamped = with_value(text, "Chart.yaml", ["version"], version, scalars.helm)
    return files.changed({"Chart.yaml": File(stamped.encode())})


def _fixed(chart: PackagedChart, files: Tree, request: Request) -> HelmOutput | None:
    """Render with stand-ins for the random and clock functions.

    Return None where that fails: a stand-in may not suit every use, so the real chart must decide.
    """
    fixed = rewrite.fix_functions(files, request.values)
    result = _helm(pack_for_helm(chart.name, fixed), request, digest=chart.digest)
    if result.status:
        return None
    output = _output(result, chart.name, fixed, request)
    return None if output.error else replace(output, is_fixed=True)


def _output(result: Result, name: str, files: Tree, request: Request) -> HelmOutput:
    try:
        resources = _read(result, request)
        dropped = _dropped(name, files, request) if "unknown hook" in result.stderr else ()
    except ChartquiltError as error:
        return HelmOutput(error=f"the output of {name}/{error.file} is {error.message}")
    return HelmOutput(resources, dropped)


def _helm(archive: bytes, request: Request, *extra: str, digest: str = "") -> Result:
    flags = [*extra, f"--namespace={request.namespace}", f"--kube-version={request.kubernetes}"]
    flags += ["--include-crds", "--values=values.json", *(f"--set={s}" for s in request.sets)]
    if request.apis:
        flags.append(f"--api-versions={','.join(request.apis)}")
    with disk.scratch() as folder:
        (folder / "chart.tgz").write_bytes(archive)
        (folder / "values.json").write_bytes(request.values)
        arguments = ["template", *flags, "--", request.name, "./chart.tgz"]
        return run_helm(request.helm, arguments, folder, chart=digest)


def _read(result: Result, request: Request) -> tuple[Resource, ...]:
    return tuple(read_output(result.text, request))


def read_output(text: str, request: Request) -> Iterator[Resource]:
    """Yield the objects in what Helm printed for `request`."""
    hooks, is_plain = request.hooks_post_rendered, request.is_plain
    return read_resources(text, request.namespace, hooks_post_rendered=hooks, is_plain=is_plain)


def _dropped(name: str, files: Tree, request: Request) -> tuple[Resource, ...]:
    hidden = Tree({path: File(rewrite.hide_hooks(file.data)) for path, file in files.items()})
    request = replace(request, values=rewrite.hide_hooks(request.values))
    dropped = []
    for resource in _read(_helm(pack_for_helm(name, hidden), request), request):
        annotations = dig_map(resource.body, "metadata", "annotations")
        if rewrite.HIDDEN_HOOK in annotations:
            annotations["helm.sh/hook"] = annotations.pop(rewrite.HIDDEN_HOOK)
            if not HOOK_EVENTS.issuperset(hook_events(resource.body) or [""]):
                dropped.append(resource)
    return tuple(dropped)


def _excerpt(cause: str, archive: bytes, request: Request) -> str:
    """Return a further line for a YAML error, which quotes the output that Helm does not show."""
    broken = re.search(r"YAML parse error on (\S+):", cause)
    if broken is None:
        return ""
    output = _helm(archive, request, "--debug").text
    text = output.partition(f"# Source: {broken[1]}\n")[2].partition("\n---\n# Source: ")[0]
    try:
        yamlread.load_all(text, broken[1])
    except ChartquiltError as error:
        lines = mask_file(text).split("\n")
        if error.line and error.line <= len(lines):
            return f"\n{EXCERPT}{lines[error.line - 1].strip()[:200]}"
    return ""
