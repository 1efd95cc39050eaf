"""An application as an install sees it: what each pod waits for, and who makes that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from chartquilt.base.once import kept_with, lazy
from chartquilt.install import graph
from chartquilt.install.applying import is_kept
from chartquilt.install.needs import Need, PodDependency, declared, labels_of, used
from chartquilt.install.parts import PRE, Part, ReleaseKey, key_of, parts_of
from chartquilt.install.pods import PodIndex, pod_set
from chartquilt.install.providers import Providers, claim_templates, data_keys, own_need
from chartquilt.kube.hooks import is_test_hook
from chartquilt.kube.resource import Resource, namespace_of
from chartquilt.kube.workloads import pod_spec, pod_template_path
from chartquilt.render.installation import Installation
from chartquilt.render.release import Action, Release
from chartquilt.yaml.data import dig, dig_map, dig_text

_BUILT_IN = (
    "ServiceAccount/default",
    "ConfigMap/kube-root-ca.crt",
    "PriorityClass/system-cluster-critical",
    "PriorityClass/system-node-critical",
)
_RUNNING = "Job", "Pod", "DaemonSet"
_API_SERVER = Need("Service", "default", "kubernetes")


@dataclass(frozen=True, eq=False)
class Wait:
    """`part` cannot start before any one of `makers` exists or, with `running`, is up."""

    part: Part
    dependency: PodDependency
    sought: Need
    """The dependency's own need; for a Service's endpoints, the pods that it selects."""
    makers: tuple[Part, ...]
    """Empty where no release makes it during the install or upgrade."""
    running: bool

    @property
    def need(self) -> Need:
        return self.dependency.need


def enabled_first(waits: Iterable[Wait]) -> tuple[Wait, ...]:
    """Sort waits of disabled releases last: a finding about one of those is only a warning."""
    return tuple(sorted(waits, key=lambda wait: wait.part.release.disabled))


class Model:
    """The releases of `app`, their objects, and each pod's waits.

    For an upgrade, `old` is what the cluster runs, and `Upgrade` says which releases are `upgraded`
    and which `uninstalled`. A need that is met from the start makes no `Wait`. Nor does one that
    an unrendered release may meet; `unchecked` lists those.
    """

    def __init__(
        self,
        app: Installation,
        old: Model | None = None,
        upgraded: Collection[ReleaseKey] = (),
        uninstalled: Collection[ReleaseKey] = (),
    ) -> None:
        self.app, self.old = app, old
        self.uninstalled = uninstalled
        self.releases: Mapping[ReleaseKey, Release] = {
            key_of(r.release): r.release for r in app.renders
        }
        self.actions: Mapping[ReleaseKey, Action] = {
            key: "upgrade" if key in upgraded else "install" for key in self.releases
        }
        self.parts: dict[ReleaseKey, tuple[Part, ...]] = {}
        for rendered in app.renders:
            key = key_of(rendered.release)
            self.parts[key] = parts_of(rendered, app.target, self.actions[key])
        self._of_kind: dict[str, list[Part]] = defaultdict(list)
        for part in self.all_parts():
            self._of_kind[part.kind].append(part)
        self.providers = Providers(self.all_parts(), lambda part: (part.body, part.namespace))
        self.existing = [*(found.body for found in app.flux.objects), *app.target.objects]
        """What is there before any release: the objects of the manifests and of the target."""
        self.cluster = Providers(self.existing, lambda body: (body, namespace_in_cluster(body)))
        # The rule `hook` reports these; to miss them as well would report one fault twice.
        dropped = (resource for rendered in app.renders for resource in rendered.dropped)
        self._dropped = Providers(dropped, lambda r: (r.body, r.namespace or ""))
        failed = sorted((r.release for r in app.renders if r.error), key=lambda r: r.disabled)
        self.unrendered = [key_of(release) for release in failed]
        self.unchecked: list[Wait] = []
        self._enabled_with: dict[ReleaseKey, set[ReleaseKey]] = {}

    @lazy
    def waits(self) -> dict[Part, tuple[Wait, ...]]:
        """What the pods of each workload wait for. Reading this fills `unchecked`."""
        return {
            p: tuple(self._waits(p)) for p in self.all_parts() if p.has_pods and p.timing.phases
        }

    def all_parts(self) -> Iterator[Part]:
        return (part for parts in self.parts.values() for part in parts)

    def of_kind(self, *kinds: str) -> list[Part]:
        """Return the objects of these kinds that the install or upgrade creates."""
        return [p for kind in kinds for p in self._of_kind.get(kind, ()) if p.timing.phases]

    def bodies(self, need: Need, user: Part) -> list[dict[str, Any]]:
        """Return the objects that meet `need` wherever `user` is installed, the releases' first."""
        parts = self.providers.find(need)
        own = [part.body for part in parts if part.timing.phases and self.sees(user.key, part.key)]
        return own + self.cluster.find(need)

    @lazy
    def pods(self) -> PodIndex:
        """The pods of all releases, disabled ones included, and of the cluster. Tests have none."""
        own = (p for p in self.all_parts() if pod_spec(p.body) and not is_test_hook(p.body))
        sets = [pod_set(part.body, part.namespace, part) for part in own]
        sets += [pod_set(b, namespace_in_cluster(b)) for b in self.existing if pod_spec(b)]
        return PodIndex(sets)

    @lazy
    def custom_kinds(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The ``spec`` of each known CRD, by its group and kind."""
        specs = (dig_map(crd, "spec") for crd in self.app.crds)
        return {(dig_text(s, "group"), dig_text(s, "names", "kind")): s for s in specs}

    def is_cluster_scoped(self, resource: Resource) -> bool:
        """Return whether the object has no namespace. For a custom resource, its CRD tells."""
        group = resource.api_version.rpartition("/")[0]
        spec = self.custom_kinds.get((group, resource.kind), {})
        return resource.namespace is None or spec.get("scope") == "Cluster"

    def before(self, part: Part) -> Part | None:
        """Return the same object in the old version, if its release is upgraded."""
        if self.old is None or part.action == "install":
            return None
        found = self.old.providers.find(own_need(part.body, part.namespace))
        return next((one for one in found if (one.key, one.kind) == (part.key, part.kind)), None)

    def existed(self, part: Part) -> bool:
        """Whether `part` was an ordinary object of its release before the upgrade."""
        old = self.before(part)
        return old is not None and not old.is_hook

    def may_be_incomplete(self, key: ReleaseKey) -> bool:
        """Whether a release or manifest that could not be read may make what `key` needs."""
        return self.app.flux.is_partial or self.unrendered_for(key) is not None

    def unrendered_for(self, key: ReleaseKey) -> ReleaseKey | None:
        """Return a release that does not render, and so may make anything that `key` needs."""
        return next((other for other in self.unrendered if self.sees(key, other)), None)

    def depends_on(self, key: ReleaseKey) -> list[ReleaseKey]:
        """Return the release's ``dependsOn``, less the entries that the rule `flux` reports."""
        release = self.releases[key]
        known = [other for other in dict.fromkeys(release.depends_on) if other in self.releases]
        return [other for other in known if release.disabled or not self.releases[other].disabled]

    def sees(self, key: ReleaseKey, other: ReleaseKey) -> bool:
        """Return whether the release `other` is installed whenever `key` is.

        A disabled release is so only for itself, and for disabled releases that depend on it.
        """
        if not self.releases[other].disabled or key == other:
            return True
        if self.releases[key].disabled and key not in self._enabled_with:
            self._enabled_with[key] = set(graph.walk([key], self.depends_on))
        return other in self._enabled_with.get(key, ())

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
        if self._keeps_its_pods(part):
            return
        first: dict[Need, PodDependency] = {}
        for one in (
            *declared(spec, part.namespace),
            *used(spec, part.namespace, claim_templates(body)),
        ):
            if not self._is_met_by_old(part, one.need, one.key):
                first.setdefault(one.need, one)
        for need, dependency in first.items():
            if need.kind == "Service":
                yield from self._waits_for_service(part, dependency)
            elif need.kind == "Job" and need.labels:
                yield from self._waits_for_jobs(part, dependency)
            else:
                yield from self._waits_for(part, dependency, need)

    def _waits_for_service(self, part: Part, dependency: PodDependency) -> Iterator[Wait]:
        """Yield the wait for a Service, and the one for a pod that it selects."""
        need = dependency.need
        services = list(self.cluster.find(need))
        for wait in self._waits_for(part, dependency, need):
            services += [maker.resource.body for maker in wait.makers]
            yield wait
        spec = dig_map(services, 0, "spec")
        selector = labels_of(dig_map(spec, "selector"))
        outside = need.label in self.app.external or dig_text(spec, "type") == "ExternalName"
        if selector and not outside:
            yield from self._waits_for(
                part, dependency, Need("Pod", need.namespace, labels=selector)
            )

    def _waits_for_jobs(self, part: Part, dependency: PodDependency) -> Iterator[Wait]:
        """Yield a wait for each Job that has the labels, since all of them must succeed."""
        for wait in self._waits_for(part, dependency, dependency.need):
            if not wait.makers:
                yield wait
            for name in dict.fromkeys(maker.resource.name for maker in wait.makers):
                yield from self._waits_for(part, dependency, Need("Job", wait.need.namespace, name))

    def _waits_for(self, part: Part, dependency: PodDependency, sought: Need) -> Iterator[Wait]:
        """Yield the wait for `sought`, unless it is there from the start or cannot be judged."""
        if (
            sought.label in _BUILT_IN
            or sought == _API_SERVER
            or sought.label in self.app.external
            or self.cluster.find(sought)
            or self._is_met_by_old(part, sought, dependency.key)
        ):
            return
        makers = tuple(
            maker
            for maker in self.providers.find(sought)
            if self.sees(part.key, maker.key) and _can_meet(maker, sought)
        )
        wait = Wait(part, dependency, sought, makers, sought.kind in _RUNNING)
        if makers:
            yield wait
        elif self._dropped.find(sought):
            return
        elif self.may_be_incomplete(part.key):
            self.unchecked.append(wait)
        else:
            yield wait

    def _keeps_its_pods(self, part: Part) -> bool:
        """Whether the upgrade leaves the workload's pods as they are."""
        old = self.before(part)
        if old is None or old.is_hook or part.is_hook or not old.has_pods:
            return False
        at = pod_template_path(part.body) or ()
        return bool(dig(old.body, *at) == dig(part.body, *at))

    def _is_met_by_old(self, part: Part, need: Need, key: str | None) -> bool:
        """Whether an object from before the upgrade meets `need` when the pods of `part` start."""
        if self.old is None:
            return False
        for old in self.old.providers.find(need):
            installed = old.key == part.key or not old.release.disabled or part.release.disabled
            known_keys = data_keys(old.body)
            has_key = not key or not known_keys or key in known_keys
            if not (installed and has_key and _can_meet(old, need)) or old.timing.deleted:
                continue
            # Helm deletes a release's old objects only after its pre-upgrade hooks.
            early = old.key == part.key and PRE["upgrade"] in part.timing.phases
            # The claims of a StatefulSet's templates outlive it.
            is_claim = (old.kind, need.kind) == ("StatefulSet", "PersistentVolumeClaim")
            if early or is_claim or not self.deletes(old):
                return True
        return False

    def deletes(self, old: Part) -> bool:
        """Return whether `old`, an object of the old model, is gone after the upgrade."""
        is_replaced = self.actions.get(old.key) == "upgrade" or old.key in self.uninstalled
        if not is_replaced or old.is_hook or not old.resource.is_templated or is_kept(old.body):
            return False
        now = self.providers.find(own_need(old.body, old.namespace))
        return not any(one.key == old.key and not one.is_hook for one in now)


def _can_meet(maker: Part, need: Need) -> bool:
    """Return whether `maker` is created and, where `need` asks for it, runs lasting pods."""
    return (
        bool(maker.timing.phases)
        and (maker.has_pods or need.kind not in _RUNNING)
        and not (maker.is_hook and maker.kind == "Pod")
    )


def namespace_in_cluster(body: dict[str, Any]) -> str:
    """The namespace of an object of the manifests or the target; empty for a kind without one."""
    return namespace_of(body, "default") or ""


def model_of(app: Installation) -> Model:
    """Return the model of a first install. It is made once, and lives as long as `app` does."""
    return kept_with(app, Model)
