"""Fetch and pin the charts that a project's releases take from elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from chartquilt.application import MANIFESTS, Application
from chartquilt.base import parallel, progress, semver, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, describe_chart
from chartquilt.flux.read.repository import FetchedChart
from chartquilt.outputs.flux_folders import ChartFolders, package_folder
from chartquilt.project import lock
from chartquilt.project.project import Project
from chartquilt.render.chart_source import ChartSource, chart_source
from chartquilt.render.installation import read_manifests
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.stores import Stores, stores_of
from chartquilt.render.target import project_targets
from chartquilt.sources.load import Sources
from chartquilt.sources.pulled import Absent
from chartquilt.tools.download import public
from chartquilt.yaml.data import dig_map

_LOGINS = frozenset(("secretRef", "certSecretRef", "serviceAccountName", "provider"))


def fetch_charts(
    project: Project,
    sources: Sources,
    application: Application,
    built: Sequence[Chart | PackagedChart],
    ours: str,
    folders: ChartFolders,
) -> tuple[FetchedChart, ...]:
    """Return a chart for each HelmRelease that none of the `built` charts satisfies.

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

    releases = [found for found in flux.objects if found.kind == "HelmRelease"]
    foreign = [found for found in releases if is_foreign(found, chart_source(found, stores))]
    fetch = partial(_fetch, project, sources, stores=stores, folders=folders)
    with progress.stage("fetch charts"):
        return tuple(parallel.in_threads(fetch, foreign, "fetching charts", extra=4))


def _fetch(
    project: Project,
    sources: Sources,
    release: FluxObject,
    stores: Stores,
    folders: ChartFolders,
) -> FetchedChart:
    source, key = chart_source(release, stores), (release.namespace, release.name)
    label, address = "/".join(source.reference[::2]), public(source.repository)
    missed = partial(FetchedChart, *key, None)
    if key in folders and (why := folders[key].why_absent):
        return missed(f"its chart is at {folders[key].path}, which {why}", is_absent=True)
    if key in folders:
        wanted = folders[key].path
        obtain = partial(package_folder, project, folders[key], sources.dependency)
    elif source.folder:
        return missed(f"its chart {source.folder} lies in {label}, and is not in the project")
    elif label in project.config.external or not source.is_present:
        return missed(f"its chart comes from {label}, which is not in the project")
    elif not source.repository.startswith(("oci://", "https://", "http://")):
        return missed(f"its chart comes from {label}, and no source of the project has it")
    else:
        wanted = f"{source.name} {source.digest or source.version} from {address}"
        obtain = partial(_download, sources, source, wanted)
    current = settings.current()
    try:
        chart = obtain()
    except ChartquiltError as error:
        # A chart that changed under its pin, or a pin that --locked misses, must stop the run.
        is_unpinned = current.locked and not current.offline
        if error.file == lock.FILE_NAME or is_unpinned:
            raise
        cause = "; ".join((error.message, *error.details))
        if key in folders:
            return missed(f"its chart {wanted} cannot be packaged: {cause}")
        if current.offline:
            reason = f"its chart {wanted} is not at hand, and --offline forbids a download"
            return missed(reason, is_offline=True)
        # A server may show the cluster's login more than it shows us.
        has_login = not _LOGINS.isdisjoint(dig_map(stores[source.reference].body, "spec"))
        is_absent = isinstance(error, Absent) and not has_login
        return missed(f"its chart {wanted} cannot be fetched: {cause}", is_absent)
    if chart.error:
        return missed(f"its chart {wanted} cannot be read: {chart.error}")
    if source.is_tag and chart.version.startswith(f"{source.version}+") and not source.digest:
        # Helm takes a version for a constraint where there is no such tag, and Flux does not.
        return missed(f"its chart {wanted} has no such tag, but {chart.version}", is_absent=True)
    if source.repository and not (source.is_tag or source.digest or source.best([chart.version])):
        reason = "Flux passes over the newest, by its semverFilter or for its build metadata"
        return missed(f"its chart {wanted} is not known: {reason} ({chart.version})")
    member = f"fetched/{chart.digest[:12]}/{chart.name}-{chart.version}.tgz"
    folder = folders[key].path if key in folders else ""
    return FetchedChart(*key, replace(chart, member=member), address=address, folder=folder)


def _download(sources: Sources, source: ChartSource, label: str) -> PackagedChart:
    name, version = source.name, source.version
    if source.digest:
        # Flux lets a digest override the tag.
        name, version = f"{name}@{source.digest}", ""
    elif source.is_tag and not semver.is_constraint(version):
        raise ChartquiltError("Helm pulls only a version or a digest; give one under ref")
    return describe_chart(label, sources.dependency(name, version, source.repository))
