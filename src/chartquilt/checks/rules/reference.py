"""Selectors that select nothing, and keys and ports that are not there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from chartquilt.base import cache
from chartquilt.base.errors import did_you_mean
from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.runs import is_applied, is_test
from chartquilt.kube.admission.forms import PORT_NAME, items
from chartquilt.kube.resource import Resource
from chartquilt.kube.selectors import selects
from chartquilt.kube.workloads import containers, pod_labels, pod_spec, pod_template_path, uses
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_Faults = Iterator[tuple[str, Finding]]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_FROM_CONTROLLERS = frozenset(
    """apps.kubernetes.io/pod-index batch.kubernetes.io/job-name controller-revision-hash job-name
    pod-template-hash statefulset.kubernetes.io/pod-name""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class _Pods:
    """The pods of one workload."""

    label: str
    labels: dict[str, Any]
    ports: list[str]
    only_for: str


@dataclass(frozen=True)
class _Provided:
    """What all releases offer, by namespace. A disabled one counts, as it may be turned on."""

    pods: dict[str | None, list[_Pods]]
    keys: dict[tuple[str | None, str, str], list[str]]
    """By namespace, object and `_only_for`."""
    unrendered: list[tuple[str, str]]
    """Namespaces with a release that does not render; for a disabled one, with its chart."""
    external: list[str]

    def selected(self, selector: dict[str, Any], namespace: str | None) -> list[_Pods] | None:
        """None where pods that are not known here may match."""
        present = self.pods.get(namespace, [])
        if found := [pods for pods in present if selects(selector, pods.labels)]:
            return found
        keys = [dig_text(term, "key") for term in dig_list(selector, "matchExpressions")]
        added = _FROM_CONTROLLERS & {*keys, *dig_map(selector, "matchLabels")}
        hidden = any(one == namespace and chart in str(selector) for one, chart in self.unrendered)
        return None if hidden or added or not present else []

    def nearest(self, wanted: dict[str, Any], namespace: str | None) -> str:
        """A further line that names the pods which lack just one of the labels `wanted`."""
        near = []
        for pods in self.pods[namespace]:
            missed = [key for key in wanted if pods.labels.get(key) != wanted[key]]
            if len(missed) == 1:
                key, has = missed[0], dig_text(pods.labels, missed[0])
                likeness = SequenceMatcher(None, has, dig_text(wanted, key)).ratio()
                near.append((likeness, pods.label, f"{key}={has}" if has else f"no label {key}"))
        return "\nthe pods of {1} have {2}".format(*max(near)) if near else ""


@rule("reference", profiles_quiet=True)
def reference(app: Installation) -> list[Finding]:
    """A Service or affinity term selects no pod, or a pod asks for a key that is not there."""
    providers = _provided(app)

    def check(rendered: Rendered) -> Iterator[Finding]:
        return fold_repeats(
            fault
            for resource in rendered.resources
            if is_applied(rendered.release, resource)
            for kind in (_service, _affinity, _keys)
            for fault in kind(providers, rendered, resource)
        )

    return each_release(app, check, cache.key(providers))


def _provided(app: Installation) -> _Provided:
    unrendered = [
        (release.target_namespace, release.chart_name if release.disabled else "")
        for release in (rendered.release for rendered in app.renders if rendered.error)
    ]
    providers = _Provided({}, {}, unrendered, sorted(app.external))
    for rendered, resource in app.resources():
        body, label, only_for = resource.body, resource.label, _only_for(rendered)
        if resource.kind in ("Secret", "ConfigMap"):
            for field in ("data", "stringData", "binaryData"):
                providers.keys.setdefault((resource.namespace, label, only_for), []).extend(
                    dig_map(body, field)
                )
        elif (spec := pod_spec(body)) and not is_test(resource):
            ports = [dig_text(p, "name") for _, c in containers(spec) for p in dig_list(c, "ports")]
            labels = pod_labels(body)
            # Where a workload misses its own pods, the object rule says so, and that is enough.
            meant = labels | dig_map(body, "spec", "selector", "matchLabels")
            providers.pods.setdefault(resource.namespace, []).extend(
                _Pods(label, one, ports, only_for) for one in [labels] + [meant] * (meant != labels)
            )
    return providers


def _only_for(rendered: Rendered) -> str:
    """What a disabled release lacks is held against itself alone."""
    return rendered.release.name if rendered.release.disabled else ""


def _spelt(selector: dict[str, Any]) -> str:
    terms = [f"{key}={value}" for key, value in dig_map(selector, "matchLabels").items()]
    for term in dig_list(selector, "matchExpressions"):
        values = ", ".join(map(str, dig_list(term, "values")))
        terms.append(f"{dig_text(term, 'key')} {dig_text(term, 'operator').lower()} ({values})")
    return ", ".join(terms)


def _service(providers: _Provided, rendered: Rendered, service: Resource) -> _Faults:
    if (service.kind, service.api_version) != (
        "Service",
        "v1",
    ) or service.label in providers.external:
        return
    spec, at = dig_map(service.body, "spec"), ("spec", "selector")
    if not dig_map(spec, "selector") or spec.get("type") == "ExternalName":
        return
    selector = {"matchLabels": spec["selector"]}
    pods = providers.selected(selector, service.namespace)
    if pods == []:
        message = f"no pod has the labels that it selects: {_spelt(selector)}"
        message += providers.nearest(spec["selector"], service.namespace)
        yield message, about_object(rendered, service, at, message, "warning", value=False)
    names = [name for one in pods or () for name in one.ports]
    counts = any(one.only_for in ("", rendered.release.name) for one in pods or ())
    for port in items(service.body, "spec", "ports") if counts else ():
        name = dig(service.body, *port, "targetPort")
        if name and isinstance(name, str) and name not in names and not PORT_NAME.problem(name):
            message = f"no pod that it selects has a port called {name}{did_you_mean(name, names)}"
            yield (
                message,
                about_object(rendered, service, (*port, "targetPort"), message, "warning"),
            )


def _terms(body: dict[str, Any], spec: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Each term of a pod's affinities, and what follows if it selects nothing."""
    for kind in ("podAffinity", "podAntiAffinity"):
        at = *spec, "affinity", kind
        for term in items(body, *at, _REQUIRED):
            yield (
                term,
                "the pod is never scheduled" if kind == "podAffinity" else "it has no effect",
            )
        for term in items(body, *at, _PREFERRED):
            yield (*term, "podAffinityTerm"), "it has no effect"


def _affinity(providers: _Provided, rendered: Rendered, resource: Resource) -> _Faults:
    template = pod_template_path(resource.body)
    for at, effect in _terms(resource.body, (*template, "spec")) if template is not None else ():
        term = dig_map(resource.body, *at)
        selector = dig_map(term, "labelSelector")
        if not selector or term.get("namespaceSelector") is not None:
            continue
        namespaces = [str(one) for one in dig_list(term, "namespaces") or [resource.namespace]]
        own = selects(selector, pod_labels(resource.body))
        if not own and all(providers.selected(selector, one) == [] for one in namespaces):
            kind = at[len(template or ()) + 2]
            message = f"a {kind} term selects no pod, so {effect}: {_spelt(selector)}"
            path = *at, "labelSelector"
            yield message, about_object(rendered, resource, path, message, "warning", value=False)


def _keys(providers: _Provided, rendered: Rendered, resource: Resource) -> _Faults:
    template = pod_template_path(resource.body)
    for use in uses(pod_spec(resource.body)) if template is not None else ():
        label = f"{use.kind}/{use.name}"
        # One that is made empty is there to be filled in later.
        owners = "", rendered.release.name
        keys = [
            k for one in owners for k in providers.keys.get((resource.namespace, label, one), ())
        ]
        if (
            use.key
            and keys
            and use.key not in keys
            and not use.optional
            and label not in providers.external
        ):
            at = *(template or ()), "spec", *use.path, "key"
            message = f"{label} has no key {use.key}, so the pod cannot start"
            message += did_you_mean(use.key, sorted(keys))
            yield message, about_object(rendered, resource, at, message)
