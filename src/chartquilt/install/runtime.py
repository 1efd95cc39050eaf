"""What an application's pods may create or change once they run, going by their RBAC rights.

No render shows such objects, so the rules use this to keep from calling them missing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part, ReleaseKey
from chartquilt.kube.workloads import account_field, containers, pod_spec
from chartquilt.yaml.data import dig_list, dig_map, dig_text

_PLURALS = {
    "Secret": ("secrets",),
    "ConfigMap": ("configmaps",),
    "Service": ("services",),
    "Pod": ("pods", "deployments", "statefulsets", "daemonsets"),
}
_WRITING_ROLES = "cluster-admin", "admin", "edit"
_EVERYTHING = [{"verbs": ["*"], "resources": ["*"]}]
# Fields by which a custom resource asks its operator for pods.
_POD_FIELDS = frozenset(
    """affinity containers image imageName instances mode nodeSelector nodeSets podSpec podTemplate
    replicaCount replicas resources size storage tolerations version""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class _Grant:
    """One rule of a role that a workload's ServiceAccount is bound to."""

    namespace: str
    """Empty for every namespace."""
    rule: Any

    def covers(self, resources: tuple[str, ...], namespace: str) -> bool:
        listed = dig_list(self.rule, "resources")
        return self.namespace in ("", namespace) and any(r in listed for r in (*resources, "*"))

    def allows(self, *verbs: str) -> bool:
        return any(verb in dig_list(self.rule, "verbs") for verb in (*verbs, "*"))


class Runtime:
    """The rights of a model's workloads. Each index is built when it is first asked."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def creators(self, key: ReleaseKey, kind: str, namespace: str) -> list[Part]:
        """The workloads of a release that may create objects of `kind` in `namespace`."""
        return [p for p in self._model.parts[key] if self._may(p, kind, namespace, "create")]

    def named_creators(self, need: Need) -> list[Part]:
        """The workloads that may create the object, and have its name in their spec or role."""
        named = self._by_word.get(need.name, ())
        return [part for part in named if self._may(part, need.kind, need.namespace, "create")]

    def relabels(self, key: ReleaseKey, namespace: str) -> bool:
        """Whether a workload of the release may change the labels of pods in `namespace`."""
        grants = (g for part in self._model.parts[key] for g in self._grants.get(part, ()))
        return any(g.covers(("pods",), namespace) and g.allows("patch", "update") for g in grants)

    def is_operated(self, labels: dict[str, str], namespace: str) -> bool:
        """Whether `labels` name a custom resource in `namespace` whose operator runs pods."""
        words = {word.lower() for value in labels.values() for word in _prefixes(value)}
        words |= {key.rpartition("/")[0] for key in labels} | {key.lower() for key in labels}
        return any((namespace, word) in self._operated for word in words)

    def _may(self, part: Part, kind: str, namespace: str, verb: str) -> bool:
        return kind in _PLURALS and any(
            grant.covers(_PLURALS[kind], namespace) and grant.allows(verb)
            for grant in self._grants.get(part, ())
        )

    @lazy
    def _grants(self) -> dict[Part, list[_Grant]]:
        by_account: dict[tuple[str, str], list[_Grant]] = defaultdict(list)
        for binding in self._model.of_kind("RoleBinding", "ClusterRoleBinding"):
            grants = [_Grant(binding.namespace, rule) for rule in self._rules(binding)]
            for subject in dig_list(binding.body, "subjects"):
                if dig_text(subject, "kind") == "ServiceAccount":
                    namespace = dig_text(subject, "namespace") or binding.namespace
                    by_account[namespace, dig_text(subject, "name")] += grants
        found = {}
        for part in self._model.all_parts():
            if part.has_pods and part.timing.phases:
                spec = pod_spec(part.body)
                account = part.namespace, dig_text(spec, account_field(spec)) or "default"
                if grants := by_account.get(account, []):
                    found[part] = grants
        return found

    def _rules(self, binding: Part) -> list[Any]:
        kind, name = (dig_text(binding.body, "roleRef", field) for field in ("kind", "name"))
        if kind == "ClusterRole" and name in _WRITING_ROLES:
            return _EVERYTHING
        need = Need(kind, binding.namespace if kind == "Role" else "", name)
        return dig_list(self._model.bodies(need, binding), 0, "rules")

    @lazy
    def _by_word(self) -> dict[str, list[Part]]:
        found: dict[str, list[Part]] = defaultdict(list)
        for part, grants in self._grants.items():
            if any(grant.allows("create") for grant in grants):
                names = (str(n) for grant in grants for n in dig_list(grant.rule, "resourceNames"))
                for word in {*argument_words(pod_spec(part.body)), *names}:
                    found[word].append(part)
        return found

    @lazy
    def _operated(self) -> set[tuple[str, str]]:
        """The name, kind and group of each custom resource that asks for pods, by namespace."""
        found = set()
        for part in self._model.all_parts():
            group = part.resource.api_version.rpartition("/")[0]
            if "." in group and not group.endswith(".k8s.io") and _asks_for_pods(part.body):
                words = part.resource.name, part.kind.lower(), group
                found |= {(part.namespace, word) for word in words}
        return found


def argument_words(spec: object) -> Iterator[str]:
    """The words that a pod is given in variables and arguments."""
    for _, container in containers(spec):
        yield from (dig_text(entry, "value") for entry in dig_list(container, "env"))
        for argument in (*dig_list(container, "command"), *dig_list(container, "args")):
            yield from str(argument).replace("=", " ").split()


def _asks_for_pods(body: Any) -> bool:
    spec = dig_map(body, "spec")
    return any(_POD_FIELDS.intersection(level) for level in (spec, *map(dig_map, spec.values())))


def _prefixes(value: str) -> list[str]:
    """Return ``a-b-c``, ``a-b`` and ``a`` for ``a-b-c``. Operators add a suffix to a resource's
    name.
    """
    words = value.split("-")
    return ["-".join(words[:end]) for end in range(len(words), 0, -1)]
