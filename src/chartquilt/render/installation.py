"""An application as Flux would install it: what the checks, the diff and the cluster start from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.application import Application, Provenance
from chartquilt.base import cache, parallel, progress, tools
from chartquilt.base.once import lazy
from chartquilt.flux.kustomize import KustomizeError
from chartquilt.flux.postrender.apply import changes_objects, post_render
from chartquilt.kube import apis
from chartquilt.kube.resource import Resource
from chartquilt.render.kustomize import FluxTree, build_manifests
from chartquilt.render.release import Release, read_releases, require_releases
from chartquilt.render.target import Target
from chartquilt.render.template import (
    HelmOutput,
    asks_for_apis,
    mentions_crds,
    output_key,
    request_for,
    template,
)


@dataclass(frozen=True)
class Rendered:
    release: Release
    resources: tuple[Resource, ...] = field(default=(), repr=False)
    """What Flux would install, hooks and ``crds/`` included, after the post-renderers."""
    dropped: tuple[Resource, ...] = ()
    """Hooks with an unknown event, which Helm leaves out without failing."""
    error: str | None = None
    """Why there are no resources."""
    key: str = ""
    """A digest of all that decides the resources; empty where Helm was not even run."""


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

    def resources(self) -> Iterator[tuple[Rendered, Resource]]:
        for rendered in self.renders:
            for resource in rendered.resources:
                yield rendered, resource

    @lazy
    def crds(self) -> list[apis.Object]:
        """The CustomResourceDefinitions that the application brings."""
        bodies = [found.body for found in self.flux.objects]
        bodies += [resource.body for _, resource in self.resources()]
        return [body for body in bodies if body.get("kind") == "CustomResourceDefinition"]


def read_app(
    application: Application,
    target: Target,
    external: Collection[str] = (),
) -> Installation:
    """The application's releases, with none rendered yet."""
    with progress.stage("kustomize"):
        flux = build_manifests(application.manifests)
    releases = read_releases(application, flux, {})
    return Installation(application, target, None, flux, releases, (), frozenset(external))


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
    names = [release.name for release in app.releases]
    require_releases(only or (), names)
    wanted = [release for release in app.releases if only is None or release.name in only]

    def render(releases: Sequence[Release], known: Sequence[Rendered]) -> list[Rendered]:
        def one(release: Release) -> Rendered:
            crds = _crds_for(release, app, known) if _asks(release) else None
            return _render(release, app.target, crds, fixed, fresh)

        # The largest go first, so that no core is left with one of them at the end.
        ordered = sorted(releases, key=lambda r: -len(r.chart.data if r.chart else b""))
        done = parallel.each(one, ordered, "rendering releases", extra=1)
        by_identity = {id(rendered.release): rendered for rendered in done}
        return [by_identity[id(release)] for release in releases]

    with progress.stage("render"):
        renders = render(wanted, ())
        if any(map(_asks, wanted)):
            # Which CRDs exist is known only once the releases that bring them are rendered.
            others = [
                r for r in app.releases if r.name not in (only or names) and _may_bring_crds(r)
            ]
            known = [*renders, *render(others, ())]
            again = [r for r in wanted if _asks(r) and _crds_for(r, app, known)]
            better = {id(rendered.release): rendered for rendered in render(again, known)}
            renders = [better.get(id(rendered.release), rendered) for rendered in renders]
    return replace(app, renders=tuple(renders))


def _asks(release: Release) -> bool:
    return release.chart is not None and release.chart.cached(asks_for_apis, bool)


def _may_bring_crds(release: Release) -> bool:
    return release.chart is not None and release.chart.cached(mentions_crds, bool)


def _crds_for(release: Release, app: Installation, known: Sequence[Rendered]) -> list[apis.Object]:
    """A release sees the CRDs of the manifests, of enabled releases, and in its own ``crds/``."""
    bodies = [found.body for found in app.flux.objects]
    for other in known:
        if other.release is release:
            bodies += [r.body for r in other.resources if not r.is_templated]
        elif not other.release.disabled:
            bodies += [resource.body for resource in other.resources]
    return [body for body in bodies if body.get("kind") == "CustomResourceDefinition"]


def _render(
    release: Release, target: Target, crds: list[apis.Object] | None, fixed: bool, fresh: bool
) -> Rendered:
    if release.chart is None:
        wanted = f"{release.chart_name} {release.chart_version}"
        return Rendered(release, error=f"the bundle has no chart {wanted}")
    for problem in release.values.problems:
        if problem.missing is None:
            return Rendered(release, error=problem.message)
    served = () if crds is None else apis.capabilities(target.kubernetes, crds)
    request = request_for(release, target, served, fixed=fixed)
    key = output_key(release.chart, request)
    output = template(release.chart, request, fresh=fresh)
    if changes_objects(release.spec) and not output.error:

        def change() -> HelmOutput:
            hooks = request.hooks_post_rendered
            try:
                changed = post_render(
                    output.resources, release.spec, request.namespace, hooks=hooks
                )
            except KustomizeError as refusal:
                return HelmOutput(error=f"a post-renderer fails: {refusal.message}")
            return HelmOutput(changed, output.dropped)

        changes = [release.spec.get(name) for name in ("postRenderers", "commonMetadata")]
        key = cache.key("post-render", key, tools.kustomize().version, changes)
        output = change() if fresh else cache.memo(key, HelmOutput, change)
    return Rendered(release, output.resources, output.dropped, output.error, key)
