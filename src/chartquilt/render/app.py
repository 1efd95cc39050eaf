"""A bundle with every release rendered: what the checks, the diff and the cluster start from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.base import cache, parallel, progress, tools
from chartquilt.base.once import lazy
from chartquilt.bundle.read import Bundle
from chartquilt.render import apis
from chartquilt.render.kustomize import FluxTree, Refused, build_manifests
from chartquilt.render.postrender import changes_objects, post_render
from chartquilt.render.release import Release, find_releases, require_releases
from chartquilt.render.resource import Resource
from chartquilt.render.target import Target
from chartquilt.render.template import (
    Output,
    asks_for_apis,
    mentions_crds,
    output_key,
    request_for,
    template,
)
from chartquilt.render.values import Layer


@dataclass(frozen=True)
class Profile:
    """Further values by release name, standing in for deploy-time overrides."""

    name: str | None = None
    layers: Mapping[str, Layer] = field(default_factory=dict)


PLAIN = Profile()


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
class App:
    bundle: Bundle
    target: Target
    profile: str | None
    flux: FluxTree
    releases: tuple[Release, ...]
    renders: tuple[Rendered, ...]
    external: frozenset[str] = frozenset()
    """``Kind/name`` of each object that something outside the charts supplies."""
    ignored: frozenset[str] = frozenset()
    """The charts that ``--ignore`` left out of the bundle."""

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
    bundle: Bundle, target: Target, profile: Profile = PLAIN, external: Collection[str] = ()
) -> App:
    """The bundle's releases, with none rendered yet."""
    with progress.stage("kustomize"):
        flux = build_manifests(bundle.manifests)
    releases = find_releases(bundle, flux, profile.layers)
    return App(bundle, target, profile.name, flux, releases, (), frozenset(external))


def render_app(
    app: App, only: Collection[str] | None = None, *, fixed: bool = False, fresh: bool = False
) -> App:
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
    return release.chart is not None and release.chart.study(asks_for_apis, bool)


def _may_bring_crds(release: Release) -> bool:
    return release.chart is not None and release.chart.study(mentions_crds, bool)


def _crds_for(release: Release, app: App, known: Sequence[Rendered]) -> list[apis.Object]:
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

        def change() -> Output:
            hooks = request.hooks_post_rendered
            try:
                changed = post_render(
                    output.resources, release.spec, request.namespace, hooks=hooks
                )
            except Refused as refusal:
                return Output(error=f"a post-renderer fails: {refusal.message}")
            return Output(changed, output.dropped)

        changes = [release.spec.get(name) for name in ("postRenderers", "commonMetadata")]
        key = cache.key("post-render", key, tools.kustomize().version, changes)
        output = change() if fresh else cache.memo(key, Output, change)
    return Rendered(release, output.resources, output.dropped, output.error, key)
