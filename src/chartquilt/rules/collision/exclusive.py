"""Objects that are each valid, but claim something that only one of them can have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.checks.part_findings import PartFault
from chartquilt.install.model import Model, namespace_in_cluster
from chartquilt.install.parts import Part
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_DEFAULT_CLASS = {
    "StorageClass": "storageclass.kubernetes.io/is-default-class",
    "IngressClass": "ingressclass.kubernetes.io/is-default-class",
}


@dataclass(frozen=True)
class Exclusive:
    """Something that an object takes for itself."""

    what: str
    """In words; it also tells two apart within `scope`."""
    path: KeyPath
    effect: str
    certain: bool = True
    scope: Hashable = ""


def conflicts(model: Model) -> Iterator[PartFault]:
    """Yield a fault for each object that claims what an earlier one has."""
    holders: dict[Hashable, list[tuple[str, str, Part | None]]] = defaultdict(list)
    for body in model.existing:
        namespace = namespace_in_cluster(body)
        for one in exclusives(body, namespace):
            label = f"{dig_text(body, 'kind')}/{dig_text(body, 'metadata', 'name')}"
            holders[one.what, one.scope].append((namespace, label, None))
    lasting = (part for part in model.of_kind(*_BY_KIND) if not part.timing.deleted)
    for part in sorted(lasting, key=lambda part: part.release.disabled):
        for one in exclusives(part.body, part.namespace):
            earlier = holders[one.what, one.scope]
            for namespace, label, other in earlier:
                same = (namespace, label) == (part.namespace, part.label)
                if not same and (other is None or model.sees(part.key, other.key)):
                    where = "" if namespace == part.namespace else f" in namespace {namespace}"
                    message = f"{label}{where} also has {one.what}, so {one.effect}"
                    # The server looks for another default in a cache, which Helm may outrun.
                    races = part.kind == "PriorityClass" and other and other.key == part.key
                    yield PartFault(part, one.path, message, one.certain and not races)
                    break
            earlier.append((part.namespace, part.label, part))


def exclusives(body: Any, namespace: str) -> Iterator[Exclusive]:
    """Yield what an object of a built-in kind takes for itself, such as a node port."""
    group = dig_text(body, "apiVersion").rpartition("/")[0]
    read = _BY_KIND.get(dig_text(body, "kind"))
    if read and ("." not in group or group.endswith(".k8s.io")):
        yield from read(body, namespace)


def _service(body: Any, _: str) -> Iterator[Exclusive]:
    refused = "the API server refuses the second"
    ports = [("spec", "ports", n) for n in range(len(dig_list(body, "spec", "ports")))]
    # The server hands out a node port for all protocols at once.
    paths: list[KeyPath] = [*((*at, "nodePort") for at in ports), ("spec", "healthCheckNodePort")]
    if dig(body, "spec", "type") in ("NodePort", "LoadBalancer"):
        for number, path in {dig_text(body, *path): path for path in reversed(paths)}.items():
            if number not in ("", "0"):
                yield Exclusive(f"the node port {number}", path, refused)
    if (address := dig_text(body, "spec", "clusterIP")) not in ("", "None"):
        yield Exclusive(f"the cluster IP {address}", ("spec", "clusterIP"), refused)
    balanced = dig(body, "spec", "type") == "LoadBalancer"
    if balanced and (address := dig_text(body, "spec", "loadBalancerIP")):
        for at in ports:
            port = f"{dig_text(body, *at, 'port')}/{dig_text(body, *at, 'protocol') or 'TCP'}"
            what = f"port {port} of the load balancer {address}"
            yield Exclusive(what, (*at, "port"), "one of them gets no address", False)


def _priority_class(body: Any, _: str) -> Iterator[Exclusive]:
    if dig(body, "globalDefault") is True:
        yield Exclusive("globalDefault", ("globalDefault",), "the API server refuses the second")


def _default_class(body: Any, _: str) -> Iterator[Exclusive]:
    at = "metadata", "annotations", _DEFAULT_CLASS[body["kind"]]
    if dig_text(body, *at) == "true":
        what = f"the mark of the default {body['kind']}"
        yield Exclusive(what, at, "the order of their creation decides", False)


def _crd(body: Any, _: str) -> Iterator[Exclusive]:
    group, names = dig_text(body, "spec", "group"), dig_map(body, "spec", "names")
    effect = "the API server never serves the second"
    if kind := dig_text(names, "kind"):
        yield Exclusive(f"the kind {kind} in {group}", ("spec", "names", "kind"), effect)
    for index, name in enumerate(dig_list(names, "shortNames")):
        at = "spec", "names", "shortNames", index
        yield Exclusive(f"the short name {name} in {group}", at, effect)


def _claim(body: Any, _: str) -> Iterator[Exclusive]:
    if name := dig_text(body, "spec", "volumeName"):
        yield Exclusive(f"the volume {name}", ("spec", "volumeName"), "one is never bound")


def _autoscaler(body: Any, namespace: str) -> Iterator[Exclusive]:
    at = "spec", "scaleTargetRef"
    what = f"the target {dig_text(body, *at, 'kind')}/{dig_text(body, *at, 'name')}"
    yield Exclusive(what, (*at, "name"), "neither scales it", False, namespace)


def _ingress(body: Any, _: str) -> Iterator[Exclusive]:
    annotations = dig_map(body, "metadata", "annotations")
    # These annotations make a controller merge routes, or choose between them.
    if any(word in str(key) for key in annotations for word in _SHARING):
        return
    controller = dig_text(body, "spec", "ingressClassName")
    controller = controller or dig_text(annotations, "kubernetes.io/ingress.class")
    for number, rule in enumerate(dig_list(body, "spec", "rules")):
        for index, path in enumerate(dig_list(rule, "http", "paths")):
            what = f"the route {dig_text(rule, 'host') or '*'}{dig_text(path, 'path') or '/'}"
            at = "spec", "rules", number, "http", "paths", index
            effect = "the ingress controller refuses or ignores one"
            yield Exclusive(what, at, effect, False, (controller, dig_text(path, "pathType")))


_SHARING = "canary", "router.entrypoints", "listen-ports", "/conditions.", "mergeable"
_BY_KIND: dict[str, Callable[[Any, str], Iterator[Exclusive]]] = {
    "Service": _service,
    "PriorityClass": _priority_class,
    "StorageClass": _default_class,
    "IngressClass": _default_class,
    "CustomResourceDefinition": _crd,
    "PersistentVolumeClaim": _claim,
    "HorizontalPodAutoscaler": _autoscaler,
    "Ingress": _ingress,
}
