"""Install, upgrade and remove an application's releases with Helm, as Flux would."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError, together
from chartquilt.base.helm import without_schemas
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import pack
from chartquilt.cluster import flags, records
from chartquilt.cluster.helm import Helm
from chartquilt.cluster.schedule import Done, ReleaseOutcome, Stalls, side_by_side
from chartquilt.flux.postrender.program import PostRenderJob
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Action, Release
from chartquilt.render.template import request_for, with_values_files
from chartquilt.render.values import merge_values
from chartquilt.server import client
from chartquilt.yaml.data import dig, dig_text

_STORES = {"Secret": client.SECRET, "ConfigMap": client.CONFIG_MAP}


def enabled(app: Installation) -> list[Release]:
    """The releases to install. Manifests that do not build would hide some, so they are refused."""
    if app.flux.failures:
        raise together([ChartquiltError(f.message, file=f.member) for f in app.flux.failures])
    if not app.releases:
        raise ChartquiltError("the application has no HelmRelease", next="chartquilt validate")
    return [release for release in app.releases if not release.disabled]


@dataclass(frozen=True)
class Installer:
    cluster: client.Cluster
    helm: Helm
    begin: Callable[[str, str], None]
    """Is told of a release, and of what Helm starts to do to it."""
    report: Callable[[ReleaseOutcome], None]
    stalls: Stalls | None = None

    def apply(self, app: Installation) -> list[ReleaseOutcome]:
        releases = {r.name: self._with_stored_values(r, app) for r in enabled(app)}
        _require_complete(app, list(releases.values()))
        refuse_flux(self.cluster, list(releases.values()))
        self._create_companions(app)
        after = {name: _before(release, app) for name, release in releases.items()}
        return self._each(after, lambda name: self._apply(releases[name], app))

    def remove(self, releases: Sequence[Release]) -> list[ReleaseOutcome]:
        refuse_flux(self.cluster, releases)
        by_name = {release.name: release for release in releases}
        after = {
            one.name: [r.name for r in releases if (one.namespace, one.name) in r.depends_on]
            for one in releases
        }
        return self._each(after, lambda name: self._remove(by_name[name]))

    def _each(
        self, after: dict[str, list[str]], work: Callable[[str], Done]
    ) -> list[ReleaseOutcome]:
        return side_by_side(after, work, self.helm.stop, self.report, self.stalls)

    def _apply(self, release: Release, app: Installation) -> Done:
        assert release.chart is not None
        request = request_for(release, app.target, (), fixed=False)
        changes = {key: release.spec.get(key) for key in ("postRenderers", "commonMetadata")}
        plan = PostRenderJob(request.namespace, changes, request.hooks_post_rendered)
        inputs = [release.chart.digest, release.values.data, request.values_files, plan]
        # Unlike a label, a description is not handed on to a revision that someone else makes.
        stamp = f"chartquilt {cache.sha256(msgspec.json.encode(inputs, order='sorted'))[:32]}"
        record = records.record_of(self.cluster, release)
        deployed = record.body if record and record.status == "deployed" else {}
        if dig_text(deployed, "info", "description") == stamp:
            return "unchanged"
        action: Action = "upgrade" if record else "install"
        given = ["--install", f"--description={stamp}"]
        given += flags.apply_flags(release, action, self.helm)
        given += self.helm.conflict_flags(record) if flags.server_side(release, action) else []
        whole = all_files(release.chart.loaded)
        # Helm has a flag for this only from 3.16.
        skip = dig(release.spec, action, "disableSchemaValidation") is True
        files = without_schemas(with_values_files(whole, request.values_files), all=skip)
        chart = release.chart.data if files is whole else pack(release.chart.name, files)
        self.begin(release.name, "upgrading" if record else "installing")
        self.helm.upgrade(request.name, given, chart, request.values, plan)
        return "upgraded" if record else "installed"

    def _remove(self, release: Release) -> Done:
        if records.record_of(self.cluster, release) is None:
            return "absent"
        self.begin(release.name, "removing")
        given = flags.remove_flags(release, self.helm)
        self.helm.uninstall(release.helm_name, release.target_namespace, given)
        return "removed"

    def _with_stored_values(self, release: Release, app: Installation) -> Release:
        """Like Flux, take from the cluster a `valuesFrom` object that the bundle lacks."""
        stores = {(one.kind, one.namespace, one.name): one for one in app.flux.objects}
        for kind in {kind for kind, *_ in release.values_from - set(stores)} & set(_STORES):
            for body in self.cluster.find(_STORES[kind], release.namespace):
                found = FluxObject(body, release.manifest.member)
                stores.setdefault((kind, release.manifest.namespace, found.name), found)
        profile = [one for one in release.values.layers if one.kind == "profile"]
        values = merge_values(release.manifest, stores, app.application.manifests, profile)
        return replace(release, values=values)

    def _create_companions(self, app: Installation) -> None:
        """Create what the manifests hold besides Flux's own objects and their values."""
        values = {one for release in app.releases for one in release.values_from}
        companions = [
            found
            for found in app.flux.objects
            if ".toolkit.fluxcd.io/" not in dig_text(found.body, "apiVersion")
            and (found.kind, found.namespace, found.name) not in values
        ]
        create_namespaces(self.cluster, app)
        for found in sorted(companions, key=lambda one: one.kind != client.CRD.name):
            submit(self.cluster, found)


def create_namespaces(cluster: client.Cluster, app: Installation) -> None:
    """StarlingX makes the namespaces of an application before it applies the manifests."""
    wanted = {release.target_namespace for release in enabled(app)}
    wanted |= {found.namespace for found in app.flux.objects if found.namespace}
    for name in sorted(wanted - set(map(client.name_of, cluster.find(client.NAMESPACE)))):
        cluster.apply(client.NAMESPACE, {"metadata": {"name": name}})


def submit(cluster: client.Cluster, found: FluxObject, *, dry_run: bool = False) -> None:
    """Give the server an object of the manifests."""
    label = f"{found.kind}/{found.name}"
    kind = cluster.kind_of(found.body)
    try:
        if kind is None or not found.name:
            raise client.Refused("it has no name" if kind else "it has no such kind", code=404)
        cluster.apply(kind, found.body, dry_run=dry_run)
    except client.Refused as refusal:
        unserved = kind and found.name and "could not find the requested" in refusal.message
        reason = f"it does not serve {found.body['apiVersion']}" if unserved else refusal.message
        message = f"the API server refuses {label}: {' '.join(reason.split())}"
        raise ChartquiltError(message, file=found.member) from None


def refuse_flux(cluster: client.Cluster, releases: Sequence[Release]) -> None:
    """Flux would undo whatever we did to a release of its own."""
    managed = [
        f"{release.name}: HelmRelease {other.namespace}/{other.name}"
        for other in records.flux_releases(cluster)
        for release in releases
        if (other.namespace, other.name) == (release.namespace, release.name)
        or (other.target_namespace, other.helm_name)
        == (release.target_namespace, release.helm_name)
    ]
    if managed:
        raise ChartquiltError(
            "Flux manages releases of this application, so nothing was changed",
            details=managed,
            next="change or delete those HelmReleases; on StarlingX, use system application-*",
        )


def _require_complete(app: Installation, releases: Sequence[Release]) -> None:
    problems = []
    names = [release.name for release in enabled(app)]
    for release in releases:
        reasons = [p.message for p in release.values.problems if p.missing not in app.external]
        if release.chart is None:
            reasons.append(f"there is no chart {release.chart_name} {release.chart_version}")
        if names.count(release.name) > 1:
            reasons.append("another HelmRelease has the same name")
        member = release.manifest.member
        problems += [ChartquiltError(f"{release.name}: {r}", file=member) for r in reasons]
    if problems:
        raise together(problems)


def _before(release: Release, app: Installation) -> list[str]:
    """What `release` waits for. One that is not installed here is waited for in vain."""
    states = {(r.namespace, r.name): " (disabled)" if r.disabled else "" for r in app.releases}
    return [
        name + states.get((namespace, name), f" (not in the application's namespace {namespace})")
        for namespace, name in release.depends_on
        if not states.get((namespace, name), True) or f"HelmRelease/{name}" not in app.external
    ]
