"""Selectors that select no pod: those of Services, disruption budgets and affinity terms."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.part_findings import PartFault
from chartquilt.install.model import Model
from chartquilt.install.needs import labels_of
from chartquilt.install.parts import Part, spec_path
from chartquilt.install.pods import PodSet
from chartquilt.install.runtime import Runtime
from chartquilt.kube.admission.forms import PORT_NAME, items
from chartquilt.kube.selectors import REQUIRED, selects
from chartquilt.kube.workloads import containers, pod_labels, pod_spec
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_LIKELY_SLIP = 0.6


class SelectorCheck:
    """Finds selectors that select nothing. `unchecked` gathers those that cannot be judged."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._model, self._runtime = model, runtime
        self._unrendered: dict[str, list[str]] = {}
        for key in model.unrendered:
            release = model.releases[key]
            # The pods of a disabled release matter only to a selector that names its chart.
            word = release.chart_name if release.disabled else ""
            self._unrendered.setdefault(release.target_namespace, []).append(word)
        self.unchecked: list[Part] = []

    def faults(self, part: Part) -> Iterator[PartFault]:
        if part.label in self._model.app.external:
            return
        if (part.kind, part.resource.api_version) == ("Service", "v1"):
            yield from self._service(part)
        elif part.kind == "PodDisruptionBudget":
            selector = dig_map(part.body, "spec", "selector")
            if any(selector.values()) and self._selects_nothing(part, selector, part.namespace):
                yield self._no_pod(part, selector)
        elif "affinity" in pod_spec(part.body):
            yield from self._affinity(part)

    def _selects_nothing(self, part: Part, selector: dict[str, Any], namespace: str) -> bool:
        """Whether `selector` takes no pod, not even one that is made or labelled at run time."""
        pods = self._model.pods
        if pods.select(selector, namespace):
            return False
        if any(word in str(selector) for word in self._unrendered.get(namespace, ())):
            self.unchecked.append(part)
            return False
        wanted = dict(labels_of(dig_map(selector, "matchLabels")))
        for term in dig_list(selector, "matchExpressions"):
            if dig(term, "operator") == "In":
                wanted[dig_text(term, "key")] = dig_text(term, "values", 0)
        if not pods.in_namespace.get(namespace) or self._runtime.is_operated(wanted, namespace):
            return False
        own = [one for one in self._pods_with_some_label(wanted, namespace) if one.part]
        for one in own:
            agrees = all(one.labels.get(key, value) == value for key, value in wanted.items())
            if agrees and one.part and self._runtime.relabels(one.part.key, namespace):
                return False
        is_slip = self._nearest_miss(wanted, namespace)[0] >= _LIKELY_SLIP
        return is_slip or not self._runtime.creators(part.key, "Pod", namespace)

    def _pods_with_some_label(self, wanted: dict[str, str], namespace: str) -> list[PodSet]:
        """The pods that have any one of the labels; for a single label, all in the namespace."""
        pods = self._model.pods
        if len(wanted) < 2:
            return pods.in_namespace.get(namespace, [])
        found = (pods.select({"matchLabels": {key: wanted[key]}}, namespace) for key in wanted)
        return list(dict.fromkeys(one for group in found for one in group))

    def _nearest_miss(self, wanted: dict[str, str], namespace: str) -> tuple[float, str]:
        """Find the pods that lack just one wanted label, and whose own is the most like it.

        Return that likeness, from 0 to 1, and a line for the message.
        """
        near = [(0.0, "")]
        for pods in self._pods_with_some_label(wanted, namespace):
            missed = [
                key for key in wanted if not pods.matches({"matchLabels": {key: wanted[key]}})
            ]
            if len(missed) == 1:
                key, has = missed[0], pods.labels.get(missed[0], "")
                instead = f"{key}={has}" if has else f"no label {key}"
                likeness = SequenceMatcher(None, has, wanted[key]).ratio()
                near.append((likeness, f"\nthe pods of {pods.label} have {instead}"))
        return max(near)

    def _no_pod(self, part: Part, selector: dict[str, Any]) -> PartFault:
        wanted = dict(labels_of(dig_map(selector, "matchLabels")))
        message = f"no pod has the labels that it selects: {_describe(selector)}"
        message += self._nearest_miss(wanted, part.namespace)[1]
        return PartFault(part, ("spec", "selector"), message, certain=False)

    def _service(self, service: Part) -> Iterator[PartFault]:
        spec = dig_map(service.body, "spec")
        if not dig_map(spec, "selector") or spec.get("type") == "ExternalName":
            return
        selector = {"matchLabels": spec["selector"]}
        pods = self._model.pods.select(selector, service.namespace)
        if not pods and self._selects_nothing(service, selector, service.namespace):
            yield self._no_pod(service, selector)
        # What a disabled release lacks is held against itself alone.
        if not any(one.part is None or self._model.sees(service.key, one.part.key) for one in pods):
            return
        every = (container for one in pods for _, container in containers(pod_spec(one.body)))
        names = [dig_text(port, "name") for one in every for port in dig_list(one, "ports")]
        for port in items(service.body, "spec", "ports"):
            name = dig(service.body, *port, "targetPort")
            if name and isinstance(name, str) and name not in names and not PORT_NAME.problem(name):
                message = (
                    f"no pod that it selects has a port called {name}{did_you_mean(name, names)}"
                )
                yield PartFault(service, (*port, "targetPort"), message, certain=False)

    def _affinity(self, part: Part) -> Iterator[PartFault]:
        for kind, at, effect in _terms(part):
            term = dig_map(part.body, *at)
            selector = dig_map(term, "labelSelector")
            if not selector or term.get("namespaceSelector") is not None:
                continue
            namespaces = [str(one) for one in dig_list(term, "namespaces") or [part.namespace]]
            own = selects(selector, pod_labels(part.body))
            if not own and all(self._selects_nothing(part, selector, one) for one in namespaces):
                message = f"a {kind} term selects no pod, so {effect}: {_describe(selector)}"
                yield PartFault(part, (*at, "labelSelector"), message, certain=False)


def _terms(part: Part) -> Iterator[tuple[str, KeyPath, str]]:
    """Each term of a pod's affinities, and what follows if it selects nothing."""
    for kind in ("podAffinity", "podAntiAffinity"):
        at = *spec_path(part), "affinity", kind
        effect = "the pod is never scheduled" if kind == "podAffinity" else "it has no effect"
        for term in items(part.body, *at, REQUIRED):
            yield kind, term, effect
        for term in items(part.body, *at, _PREFERRED):
            yield kind, (*term, "podAffinityTerm"), "it has no effect"


def _describe(selector: dict[str, Any]) -> str:
    terms = [f"{key}={value}" for key, value in dig_map(selector, "matchLabels").items()]
    for term in dig_list(selector, "matchExpressions"):
        values = ", ".join(map(str, dig_list(term, "values")))
        terms.append(f"{dig_text(term, 'key')} {dig_text(term, 'operator').lower()} ({values})")
    return ", ".join(terms)
