"""Fetch and pin the charts that a project's releases take from elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from chartquilt.application import MANIFESTS, Application
from chartquilt.base import cache, parallel, progress, settings
from chartquilt.base.download import public
from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, describe_chart
from chartquilt.flux.repository import FetchedChart
from chartquilt.project import lock
from chartquilt.project.project import Project
from chartquilt.render.chart_source import ChartSource, chart_source
from chartquilt.render.installation import read_manifests
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.stores import stores_of
from chartquilt.render.target import project_targets
from chartquilt.sources.load import Sources


def fetch_charts(
    project: Project,
    sources: Sources,
    application: Application,
    built: Sequence[Chart | PackagedChart],
    ours: str,
) -> tuple[FetchedChart, ...]:
    """One for each HelmRelease that none of the `built` charts satisfies.

    `ours` is the address at which generated manifests find those.
    """
    config = project.config
    flux = read_manifests(application, project_targets(project, {})[0], config.external)
    stores = stores_of(flux)

    def is_foreign(release: FluxObject, source: ChartSource) -> bool:
        # A generated release that names no chart of ours in our own repository is a mistake.
        if release.member.startswith(f"{MANIFESTS}/") and source.repository.rstrip("/") == ours:
            return False
        versions = [chart.version for chart in built if chart.name == source.name]
        return bool(source.name) and source.best(versions) is None

    def fetch(pair: tuple[FluxObject, ChartSource]) -> FetchedChart:
        release, source = pair
        found = _fetch(sources, source, "/".join(source.reference[::2]) in config.external)
        if isinstance(found, str):
            return FetchedChart(release.namespace, release.name, None, found)
        return FetchedChart(release.namespace, release.name, found)

    wanted = [(o, chart_source(o, stores)) for o in flux.objects if o.kind == "HelmRelease"]
    with progress.stage("fetch charts"):
        foreign = [pair for pair in wanted if is_foreign(*pair)]
        return tuple(parallel.each(fetch, foreign, "fetching charts", extra=4))


def _fetch(sources: Sources, source: ChartSource, is_external: bool) -> PackagedChart | str:
    """The chart, or why it cannot be had."""
    label = "/".join(source.reference[::2])
    if is_external or not source.is_present:
        return f"its chart comes from {label}, which is not in the project"
    if not source.repository.startswith(("oci://", "https://", "http://")):
        return f"its chart {source.name} comes from {label}, and no source of the project has it"
    wanted = f"{source.name} {source.digest or source.version} from {public(source.repository)}"
    name, version = source.name, source.version
    if source.digest:
        # Flux lets a digest override the tag.
        name, version = f"{name}@{source.digest}", ""
    current = settings.current()
    try:
        data = sources.dependency(name, version, source.repository)
    except ChartquiltError as error:
        # A chart that changed under its pin, or a pin that --locked misses, must stop the run.
        if error.file == lock.FILE_NAME or (current.locked and not current.offline):
            raise
        if current.offline:
            return f"its chart {wanted} is not at hand, and --offline forbids a download"
        return f"its chart {wanted} cannot be fetched: {'; '.join((error.message, *error.details))}"
    chart = describe_chart(wanted, data)
    if chart.error:
        return f"its chart {wanted} cannot be read: {chart.error}"
    return replace(
        chart, member=f"fetched/{cache.sha256(data)[:12]}/{chart.name}-{chart.version}.tgz"
    )
