"""Install, upgrade and remove an application's releases with Helm, as Flux would."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError, together
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import pack
from chartquilt.charts.values_schema import with_local_schemas, without_schemas
from chartquilt.cluster import flags, records
from chartquilt.cluster.companions import Companions, apply_crds, belongs_to_flux
from chartquilt.cluster.dependencies import awaited_in_vain, awaited_releases, by_label
from chartquilt.cluster.helm import Helm
from chartquilt.cluster.schedule import Done, ReleaseOutcome, Stalls, side_by_side
from chartquilt.flux.postrender.program import PostRenderJob
from chartquilt.install.applying import applies_server_side
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Action, Release
from chartquilt.render.template import as_flux_loads, request_for
from chartquilt.render.values import merge_values
from chartquilt.server import client
from chartquilt.yaml.data import dig, dig_text

_STORES = {"Secret": client.SECRET, "ConfigMap": client.CONFIG_MAP}


def enabled(app: Installation) -> list[Release]:
    """Return the releases to install.

    Manifests that do not build would hide some, so they are refused.
    """
    if app.flux.failures:
        raise together([ChartquiltError(f.message, file=f.member) for f in app.flux.failures])
    if not app.releases:
        raise ChartquiltError("the application has no HelmRelease", next="chartquilt validate")
    return [release for release in app.releases if not release.disabled]


@dataclass(frozen=True)
class Installer:
    """Runs Helm for each release, side by side as far as their dependencies allow."""

    cluster: client.Cluster
    helm: Helm
    begin: Callable[[str, str], None]
    """Called with a release's name, and with what Helm starts to do to it."""
    report: Callable[[ReleaseOutcome], None]
    stalls: Stalls | None = None
    rehearsing: bool = False
    """Whether stand-ins may take the place of what only the real cluster has."""

    def apply(self, app: Installation) -> list[ReleaseOutcome]:
        """Install or upgrade every enabled release, and return each outcome."""
        releases = [self._with_stored_values(one, app) for one in enabled(app)]
        _require_complete(app, releases, rehearsing=self.rehearsing)
        refuse_flux(self.cluster, releases)
        if not self.rehearsing:
            create_namespaces(self.cluster, app)
        companions = Companions(self.cluster, app, rehearsing=self.rehearsing)
        companions.create_first()
        labelled, after = by_label(releases), awaited_releases(releases, app)
        after = {name: after[name] + awaited_in_vain(one, app) for name, one in labelled.items()}

        def work(name: str) -> Done:
            companions.create_more()
            return self._apply(name, labelled[name], app)

        outcomes = self._each(after, work)
        if all(outcome.ok for outcome in outcomes):
            companions.create_rest()
        return outcomes

    def remove(
        self, releases: Sequence[Release], app: Installation | None = None
    ) -> list[ReleaseOutcome]:
        """Uninstall `releases`, those that depend on others first.

        `app` has the Flux Kustomizations, whose ``dependsOn`` order the releases too.
        """
        refuse_flux(self.cluster, releases)
        labelled, awaited = by_label(releases), awaited_releases(releases, app)
        after = {name: [one for one in labelled if name in awaited[one]] for name in labelled}
        return self._each(after, lambda name: self._remove(name, labelled[name]))

    def _each(
        self, after: dict[str, list[str]], work: Callable[[str], Done]
    ) -> list[ReleaseOutcome]:
        return side_by_side(after, work, self.helm.stop, self.report, self.stalls)

    def _apply(self, label: str, release: Release, app: Installation) -> Done:
        if release.chart is None:
            return "skipped"
        request = request_for(release, app.target, (), fixed=False)
        changes = {key: release.spec.get(key) for key in ("postRenderers", "commonMetadata")}
        plan = PostRenderJob(request.namespace, changes, request.hooks_post_rendered)
        inputs = [release.chart.digest, release.values.data, request.values_files, plan]
        inputs += release.beside
        if request.version:
            inputs.append(request.version)
        # Unlike a label, a description is not handed on to a revision that someone else makes.
        stamp = f"chartquilt {cache.sha256(msgspec.json.encode(inputs, order='sorted'))[:32]}"
        record = records.record_of(self.cluster, release)
        deployed = record.body if record and record.status == "deployed" else {}
        if dig_text(deployed, "info", "description") == stamp:
            return "unchanged"
        action: Action = "upgrade" if record else "install"
        given = ["--install", f"--description={stamp}"]
        if applies_server_side(release, app.target, action):
            given += self.helm.conflict_flags(record)
        given += flags.apply_flags(release, action, self.helm, app.target)
        # Helm has a flag for this only from 3.16.
        skip = dig(release.spec, action, "disableSchemaValidation") is True
        chart = _archive(release, without_values_schemas=skip)
        self.begin(label, "upgrading" if record else "installing")
        apply_crds(self.cluster, release, app, action)
        self.helm.upgrade(request.name, given, chart, request.values, plan)
        return "upgraded" if record else "installed"

    def _remove(self, label: str, release: Release) -> Done:
        if records.record_of(self.cluster, release) is None:
            return "absent"
        self.begin(label, "removing")
        given = flags.remove_flags(release, self.helm)
        self.helm.uninstall(release.helm_name, release.target_namespace, given)
        return "removed"

    def _with_stored_values(self, release: Release, app: Installation) -> Release:
        """Like Flux, take from the cluster a `valuesFrom` object that the manifests lack."""
        if self.rehearsing:
            return release
        stores = {(o.kind, o.namespace, o.name): o for o in app.flux.objects if not o.is_encrypted}
        for kind in {kind for kind, *_ in release.values_from - set(stores)} & set(_STORES):
            for body in self.cluster.find(_STORES[kind], release.namespace):
                found = FluxObject(body, release.manifest.member)
                stores.setdefault((kind, release.manifest.namespace, found.name), found)
        profile = [one for one in release.values.layers if one.kind == "profile"]
        values = merge_values(release.manifest, stores, app.application.files, profile)
        return replace(release, values=values)


def _archive(release: Release, *, without_values_schemas: bool) -> bytes:
    """Return the chart with the defaults and the version that Flux gives it."""
    assert release.chart is not None
    own, whole = release.chart.files, all_files(release.chart.loaded)
    loaded = as_flux_loads(release)
    changed = {path: file for path, file in loaded.items() if own.get(path) != file}
    files = whole.changed(changed) if changed else whole
    files = without_schemas(files) if without_values_schemas else with_local_schemas(files)
    return release.chart.data if files is whole else pack(release.chart.name, files)


def create_namespaces(cluster: client.Cluster, app: Installation) -> None:
    """Create those that the manifests lie in, and those that the releases install into."""
    wanted = {release.target_namespace for release in enabled(app)}
    add_namespaces(cluster, wanted | {found.namespace for found in app.flux.objects})


def add_namespaces(cluster: client.Cluster, names: set[str]) -> None:
    """Create each of these namespaces that the cluster lacks."""
    for name in sorted(names - {"", *map(client.name_of, cluster.find(client.NAMESPACE))}):
        cluster.apply(client.NAMESPACE, {"metadata": {"name": name}})


def refuse_flux(cluster: client.Cluster, releases: Sequence[Release]) -> None:
    """Raise an error if Flux manages one of `releases`.

    Flux would undo whatever we did to a release of its own.
    """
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


def _require_complete(app: Installation, releases: Sequence[Release], *, rehearsing: bool) -> None:
    """A real cluster gets nothing that rests on a guess."""
    problems = []
    names = Counter((release.namespace, release.name) for release in releases)
    for release in releases:
        reasons = [p.message for p in release.values.problems if p.missing not in app.external]
        if release.unavailable:
            reasons = [] if rehearsing else [release.unavailable]
        elif release.chart is None:
            reasons.append(f"there is no chart {release.chart_name} {release.chart_version}")
        if names[release.namespace, release.name] > 1:
            reasons.append("another HelmRelease has the same name")
        if not rehearsing:
            reasons += [f"the content of {name} is encrypted" for name in release.values.hidden]
            if release.values.unknown:
                reasons.append(_unset(release.values.unknown))
        member = release.manifest.member
        problems += [ChartquiltError(f"{release.name}: {r}", file=member) for r in reasons]
    if not rehearsing:
        for found in app.flux.objects:
            if found.unknown and not belongs_to_flux(found):
                message = f"{found.kind}/{found.name}: {_unset(found.unknown)}"
                problems.append(ChartquiltError(message, file=found.member))
    if problems:
        raise together(problems)


def _unset(variables: Sequence[str]) -> str:
    return f"target.variables has no value for {', '.join(variables)}"
