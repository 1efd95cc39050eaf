"""An application as Flux would install it: what the checks, the diff and the cluster start from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from chartquilt.application import Application, Provenance
from chartquilt.base import cache, mask, parallel, progress
from chartquilt.base.errors import UsageError
from chartquilt.base.once import kept_with, lazy
from chartquilt.charts.chart import SourcePath
from chartquilt.charts.packaged import all_files
from chartquilt.flux.kustomize import KustomizeError
from chartquilt.flux.postrender.apply import changes_objects, post_render
from chartquilt.flux.read.variables import PostBuildVariables
from chartquilt.kube import apis
from chartquilt.kube.resource import Resource
from chartquilt.masking.known import credentials_in
from chartquilt.render.capabilities import apis_named, apis_of_external
from chartquilt.render.curable import values_could_cure
from chartquilt.render.kustomize import FluxTree, build_manifests
from chartquilt.render.lookup import kinds_looked_up, lookup_answers
from chartquilt.render.platform import Platform
from chartquilt.render.release import Release, read_releases, require_releases
from chartquilt.render.repository import build_repository
from chartquilt.render.secrets import manifest_credentials
from chartquilt.render.stores import existing_objects
from chartquilt.render.target import Target
from chartquilt.render.template import (
    HelmOutput,
    Request,
    StoppedBy,
    asks_for_apis,
    mentions_crds,
    output_key,
    request_for,
    template,
)
from chartquilt.tools import binaries


@dataclass(frozen=True)
class Rendered:
    """This is a release with its objects, or with the reason why it has none."""

    release: Release
    resources: tuple[Resource, ...] = field(default=(), repr=False)
    """What Flux would install, hooks and ``crds/`` included, after the post-renderers."""
    dropped: tuple[Resource, ...] = ()
    """Hooks with an unknown event, which Helm leaves out without failing."""
    error: str | None = None
    """Why there are no resources."""
    key: str = ""
    """A digest of all that decides the resources; empty where Helm was not even run."""
    unchecked: bool = False
    """Whether `error` shows no fault, but only that something is not at hand."""
    is_fixed: bool = False
    """Whether stand-ins took the place of the random and clock functions."""
    stopped_by: StoppedBy | None = None
    request: Request | None = field(default=None, repr=False, compare=False)
    """What Helm was asked. Without it there is no source map, and a finding names only a file."""


@dataclass(frozen=True)
class Installation:
    """An application on one target, under one profile."""

    application: Application
    target: Target
    profile: str | None
    flux: FluxTree
    releases: tuple[Release, ...]
    renders: tuple[Rendered, ...]
    external: frozenset[str] = frozenset()
    """``Kind/name`` of each object that something outside the charts supplies."""
    ignored: frozenset[str] = frozenset()
    """The charts that ``--ignore`` left out of the application."""
    provenance: Provenance | None = field(default=None, repr=False, compare=False)
    """How the project built it; rules get it wherever there is a project."""
    server: bool = False
    """Whether a real API server is to judge the objects."""
    explore: bool = False
    """Whether the patched lines that no render runs are to be reached and checked."""
    explored_files: tuple[SourcePath, ...] | None = None
    """The only templates whose patched lines are explored; None for all."""
    is_upgrade: bool = False
    """Whether its releases are rendered as Helm upgrades them, and not as it installs them."""
    brief: bool = False
    """Whether warnings will only be counted, so that a rule need not find their lines."""
    platform: Platform = field(default_factory=Platform, repr=False)
    """What stands between the build and Flux. It is set for the rules alone."""

    def resources(self) -> Iterator[tuple[Rendered, Resource]]:
        """Yield every rendered object, after its release."""
        for rendered in self.renders:
            for resource in rendered.resources:
                yield rendered, resource

    @lazy
    def crds(self) -> list[apis.Object]:
        """The CustomResourceDefinitions that the cluster has, and then the application's."""
        bodies = [*self.target.objects, *(found.body for found in self.flux.objects)]
        bodies += [resource.body for _, resource in self.resources()]
        return [body for body in bodies if body.get("kind") == "CustomResourceDefinition"]


def read_app(
    application: Application,
    target: Target,
    external: Collection[str] = (),
) -> Installation:
    """Return the application's releases, with none rendered yet."""
    with progress.stage("kustomize"):
        flux = read_manifests(application, target, external)
    releases = read_releases(application, flux, {})
    return Installation(application, target, None, flux, releases, (), frozenset(external))


def read_manifests(application: Application, target: Target, external: Collection[str]) -> FluxTree:
    """Return the objects of the application's own manifests, and of its Flux repository."""
    given = PostBuildVariables(target.variables, is_complete=False, keep_unknown=True)
    flux = build_manifests(application.manifests, given if given.known else None, target.flux)
    if application.repository:
        flux = flux.plus(build_repository(application.repository, target))
    flux = replace(flux, existing=existing_objects(target), external=frozenset(external))
    mask.learn(partial(manifest_credentials, flux, target))
    return flux


def render_app(
    app: Installation,
    only: Collection[str] | None = None,
    *,
    fixed: bool = False,
    fresh: bool = False,
) -> Installation:
    """Render the releases named in `only`, or all.

    `fixed` gives random and clock functions a fixed result. `fresh` passes the cache by.
    """
    try:
        require_releases(only or (), {name for release in app.releases for name in release.names})
    except UsageError as error:
        # It may lie in a part of the manifests that does not build.
        error.details = tuple(map(str, app.flux.failures))
        raise
    wanted = [r for r in app.releases if only is None or not r.names.isdisjoint(only)]

    def render(releases: Sequence[Release], known: Sequence[Rendered]) -> list[Rendered]:
        one = partial(render_release, app, known=known, fixed=fixed, fresh=fresh)
        return _each_release(one, releases)

    with progress.stage("render"):
        renders = render(wanted, ())
        if any(map(_asks_for_apis, wanted)):
            # Which CRDs exist is known only once the releases that bring them are rendered.
            others = [
                r for r in app.releases if only and r.names.isdisjoint(only) and _may_bring_crds(r)
            ]
            known = [*renders, *render(others, ())]
            again = [
                r
                for r in wanted
                if _asks_for_apis(r) and _crds_for(r, app, known) != _crds_for(r, app, ())
            ]
            better = {id(rendered.release): rendered for rendered in render(again, known)}
            renders = [better.get(id(rendered.release), rendered) for rendered in renders]
    secrets = [o.body for one in renders for o in one.resources if o.kind == "Secret"]
    mask.learn(partial(credentials_in, secrets))
    return replace(app, renders=tuple(renders))


def _each_release(
    render: Callable[[Release], Rendered], releases: Sequence[Release]
) -> list[Rendered]:
    """Render on every core, the largest charts first so that no core is left with one."""

    def without_release(index: int) -> Rendered:
        # A release holds its whole chart, which need not travel back from a worker.
        return replace(render(releases[index]), release=cast(Release, None))

    order = sorted(range(len(releases)), key=lambda index: -releases[index].size)
    done = parallel.in_processes(without_release, order, "rendering releases")
    by_index = dict(zip(order, done, strict=True))
    return [replace(by_index[index], release=one) for index, one in enumerate(releases)]


def render_release(
    app: Installation,
    release: Release,
    known: Sequence[Rendered] = (),
    *,
    fixed: bool = False,
    fresh: bool = False,
) -> Rendered:
    """Return one release, which sees the CRDs of the `known` ones."""
    crds = _crds_for(release, app, known) if _asks_for_apis(release) else None
    return _render(release, app, crds, fixed, fresh)


def cluster_seen_by(app: Installation, release: Release) -> object:
    """Return all that a render of `release` learns from outside its chart, values and target.

    That is the APIs that the other releases and the manifests bring, and what ``lookup`` finds.
    """
    if release.chart is None or release.chart.error:
        return None
    crds, is_partial = None, False
    if _asks_for_apis(release):
        bringers = kept_with(app, _render_crd_releases)
        others = [one for one in bringers if one.release.label != release.label]
        crds, is_partial = _crds_for(release, app, others), _is_partial(app)
    request = request_in(app, release, crds)
    return request.apis, request.lookups, request.upgrade, is_partial


def _render_crd_releases(app: Installation) -> list[Rendered]:
    bringers = [release for release in app.releases if _may_bring_crds(release)]
    return parallel.in_threads(partial(render_release, app, fixed=True), bringers, "rendering CRDs")


def _is_partial(app: Installation) -> bool:
    """Return whether Flux would apply more than is at hand, which may bring further CRDs."""
    return bool(app.flux.skipped) or any(release.unavailable for release in app.releases)


def _asks_for_apis(release: Release) -> bool:
    return release.chart is not None and release.chart.cached(asks_for_apis, bool)


def _may_bring_crds(release: Release) -> bool:
    return release.chart is not None and release.chart.cached(mentions_crds, bool)


def _crds_for(release: Release, app: Installation, known: Sequence[Rendered]) -> list[apis.Object]:
    """Return the CRDs that `release` sees.

    A release sees the CRDs of the cluster, the manifests, enabled releases and its ``crds/``.
    """
    bodies = [*app.target.objects, *(found.body for found in app.flux.objects)]
    for other in known:
        is_own, installs_folder = other.release is release, other.release.crds_policy() != "Skip"
        if is_own or not other.release.disabled:
            bodies += [
                resource.body
                for resource in other.resources
                if (resource.is_templated and not is_own)
                or (not resource.is_templated and installs_folder)
            ]
    return [body for body in bodies if body.get("kind") == "CustomResourceDefinition"]


def request_in(
    app: Installation, release: Release, crds: list[apis.Object] | None, *, fixed: bool = False
) -> Request:
    """Return what Helm is asked for a release that has its chart.

    Without `crds`, it names no API.
    """
    chart, target = release.chart, app.target
    assert chart is not None
    served: set[str] = set()
    if crds is not None:
        served = {*apis.capabilities(target.kubernetes, crds), *target.apis}
        served |= apis_of_external(chart, app.external)
    kinds = chart.cached(kinds_looked_up, list[str])
    objects = _before_releases(app) if kinds else []
    request = request_for(release, target, tuple(sorted(served)), fixed=fixed)
    lookups = lookup_answers(kinds, objects, app.external)
    return replace(request, lookups=lookups, upgrade=app.is_upgrade)


def _render(
    release: Release, app: Installation, crds: list[apis.Object] | None, fixed: bool, fresh: bool
) -> Rendered:
    chart = release.chart
    if release.unavailable:
        return Rendered(release, error=release.unavailable, unchecked=not release.is_absent)
    if chart is None:
        wanted = f"{release.chart_name} {release.chart_version}"
        return Rendered(release, error=f"the bundle has no chart {wanted}")
    for problem in release.values.problems:
        if problem.missing is None:
            return Rendered(release, error=problem.message)
    request = request_in(app, release, crds, fixed=fixed)
    first = _rendered(release, request, fresh)
    if not first.error:
        return first
    # What is known only in part must not make a release fail that the cluster would install.
    served, kinds = set(request.apis), chart.cached(kinds_looked_up, list[str])
    objects = _before_releases(app) if kinds else []
    guesses = [replace(request, lookups=lookup_answers(kinds, objects))]
    if served and _is_partial(app):
        guesses.append(replace(request, apis=tuple(sorted(served | apis_named(chart)))))
    others = [_rendered(release, guess, fresh) for guess in guesses if guess != request]
    if good := [other for other in others if not other.error]:
        return good[0]
    gaps = [*release.values.hidden, *(f"${{{name}}}" for name in release.values.unknown)]
    if gaps and (chart.error or not values_could_cure(first.error, all_files(chart.loaded))):
        gaps = []
    if request.lookups != guesses[0].lookups and others[0].error != first.error:
        gaps.append("an object under external that it looks up")
    if not gaps or first.stopped_by == "post-renderer":
        return first
    error = f"it does not render without the content of {', '.join(gaps)}: {first.error}"
    return replace(first, error=error, unchecked=True)


def _before_releases(app: Installation) -> list[apis.Object]:
    """Return the objects that a release can look up."""
    repository = app.application.repository
    own = (o for o in app.flux.objects if repository and o.member in repository.files)
    return [*(found.body for found in own if not found.is_encrypted), *app.target.objects]


def _rendered(release: Release, request: Request, fresh: bool) -> Rendered:
    assert release.chart is not None
    key = output_key(release.chart, request)
    output = template(release.chart, request, fresh=fresh)
    is_fixed = output.is_fixed
    if changes_objects(release.spec) and not output.error:

        def change() -> HelmOutput:
            hooks = request.hooks_post_rendered
            try:
                changed = post_render(
                    output.resources, release.spec, request.namespace, hooks=hooks
                )
            except KustomizeError as refusal:
                message = f"a post-renderer fails: {refusal.message}"
                return HelmOutput(error=message, stopped_by="post-renderer")
            return HelmOutput(changed, output.dropped)

        changes = [release.spec.get(name) for name in ("postRenderers", "commonMetadata")]
        key = cache.key("post-render", key, binaries.kustomize().version, changes)
        output = change() if fresh else cache.memo(key, HelmOutput, change)
    return Rendered(
        release,
        output.resources,
        output.dropped,
        output.error,
        key,
        is_fixed=is_fixed,
        stopped_by=output.stopped_by,
        request=request,
    )
