"""An application as an install sees it: what each pod waits for, and who makes that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from chartquilt.base.once import lazy
from chartquilt.kube.workloads import pod_spec
from chartquilt.order import graph
from chartquilt.order.needs import Need, PodDependency, declared, labels_of, used
from chartquilt.order.parts import Part, ReleaseKey, key_of, parts_of
from chartquilt.order.providers import Providers, claim_templates
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig_map, dig_text

_IN_EVERY_NAMESPACE = "ServiceAccount/default", "ConfigMap/kube-root-ca.crt"
_API_SERVER = Need("Service", "default", "kubernetes")


@dataclass(frozen=True, eq=False)
class Wait:
    """`part` cannot start before any one of `makers` exists or, with `running`, is up."""

    part: Part
    dependency: PodDependency
    sought: Need
    """The dependency's own need; for a Service's endpoints, the pods that it selects."""
    makers: tuple[Part, ...]
    """Empty where no release makes it in time for an install."""
    running: bool

    @property
    def need(self) -> Need:
        return self.dependency.need


def enabled_first(waits: Iterable[Wait]) -> tuple[Wait, ...]:
    """A finding is laid to the first, and is only a warning if that one's release is disabled."""
    return tuple(sorted(waits, key=lambda wait: wait.part.release.disabled))


class Model:
    """A need that is met from the start, or that a release in doubt may meet, makes no `Wait`."""

    def __init__(self, app: Installation) -> None:
        self.app = app
        self.releases: Mapping[ReleaseKey, Release] = {
            key_of(r.release): r.release for r in app.renders
        }
        self.parts = {key_of(r.release): parts_of(r, app.target) for r in app.renders}
        self.providers = Providers(
            (part for parts in self.parts.values() for part in parts),
            lambda part: (part.resource.body, part.namespace),
        )
        self._manifests = Providers(app.flux.objects, lambda o: (o.body, o.namespace or "default"))
        # The rule `hook` reports these; to miss them as well would tell one fault twice.
        dropped = (resource for rendered in app.renders for resource in rendered.dropped)
        self._dropped = Providers(dropped, lambda r: (r.body, r.namespace or ""))
        self.unrendered = [key_of(r.release) for r in app.renders if r.error]
        self._brought: dict[ReleaseKey, set[ReleaseKey]] = {}
        self.waits = {
            part: tuple(self._waits(part))
            for parts in self.parts.values()
            for part in parts
            if part.has_pods and part.timing.phases
        }

    def depends_on(self, key: ReleaseKey) -> list[ReleaseKey]:
        """The rule `flux` reports the entries that this leaves out."""
        release = self.releases[key]
        known = [other for other in dict.fromkeys(release.depends_on) if other in self.releases]
        return [other for other in known if release.disabled or not self.releases[other].disabled]

    def sees(self, key: ReleaseKey, other: ReleaseKey) -> bool:
        """Whether `other` is installed whenever `key` is."""
        if not self.releases[other].disabled or key == other:
            return True
        if self.releases[key].disabled and key not in self._brought:
            self._brought[key] = set(graph.walk([key], self.depends_on))
        return other in self._brought.get(key, ())

    @lazy
    def groups(self) -> dict[ReleaseKey, tuple[ReleaseKey, ...]]:
        """For each release, those that both wait for it and are waited for. No loop leaves them."""
        links = {key: self.depends_on(key) for key in self.releases}
        for part, waits in self.waits.items():
            links[part.key] += [maker.key for wait in waits for maker in wait.makers]
        return {key: group for group in map(tuple, graph.components(links)) for key in group}

    def _waits(self, part: Part) -> Iterator[Wait]:
        body = part.resource.body
        spec = pod_spec(body)
        first: dict[Need, PodDependency] = {}
        for one in (
            *declared(spec, part.namespace),
            *used(spec, part.namespace, claim_templates(body)),
        ):
            first.setdefault(one.need, one)
        for need, dependency in first.items():
            if need.kind == "Service":
                yield from self._for_service(part, dependency)
            elif need.kind == "Job" and need.labels:
                yield from self._for_jobs(part, dependency)
            else:
                yield from self._for(part, dependency, need)

    def _for_service(self, part: Part, dependency: PodDependency) -> Iterator[Wait]:
        need = dependency.need
        services = [found.body for found in self._manifests.find(need)]
        for wait in self._for(part, dependency, need):
            services += [maker.resource.body for maker in wait.makers]
            yield wait
        spec = dig_map(services, 0, "spec")
        selector = labels_of(dig_map(spec, "selector"))
        outside = need.label in self.app.external or dig_text(spec, "type") == "ExternalName"
        if selector and not outside:
            yield from self._for(part, dependency, Need("Pod", need.namespace, labels=selector))

    def _for_jobs(self, part: Part, dependency: PodDependency) -> Iterator[Wait]:
        for wait in self._for(part, dependency, dependency.need):
            if not wait.makers:
                yield wait
            for name in dict.fromkeys(maker.resource.name for maker in wait.makers):
                yield from self._for(part, dependency, Need("Job", wait.need.namespace, name))

    def _for(self, part: Part, dependency: PodDependency, sought: Need) -> Iterator[Wait]:
        given = sought.label in _IN_EVERY_NAMESPACE or sought == _API_SERVER
        if given or sought.label in self.app.external or self._manifests.find(sought):
            return
        running = sought.kind in ("Job", "Pod", "DaemonSet")
        makers = tuple(
            maker
            for maker in self.providers.find(sought)
            if maker.timing.phases
            and self.sees(part.key, maker.key)
            and (maker.has_pods or not running)
            and not (maker.is_hook and maker.resource.kind == "Pod")
        )
        if makers or not self._in_doubt(part, sought):
            yield Wait(part, dependency, sought, makers, running)

    def _in_doubt(self, part: Part, sought: Need) -> bool:
        unrendered = any(self.sees(part.key, key) for key in self.unrendered)
        return bool(unrendered or self.app.flux.failures or self._dropped.find(sought))


_latest: list[Model] = []


def model_of(app: Installation) -> Model:
    """The model of `app`, kept for the next rule that asks."""
    model = next((model for model in _latest if model.app is app), None) or Model(app)
    _latest[:] = [model]
    return model
