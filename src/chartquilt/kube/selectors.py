"""Label selectors, as Kubernetes matches them. Malformed input raises no error."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from chartquilt.yaml.data import dig_list, dig_map, dig_text

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def has_labels(wanted: Mapping[str, Any], labels: Mapping[str, Any]) -> bool:
    """Return whether `labels` hold every pair of `wanted`,
    such as a Service's ``spec.selector``.
    """
    return all(key in labels and dig_text(labels, key) == dig_text(wanted, key) for key in wanted)


def selects(selector: Any, labels: Mapping[str, Any]) -> bool:
    """Return whether a LabelSelector takes `labels`.

    An empty one takes all, and null takes none.
    """
    return (
        isinstance(selector, dict)
        and has_labels(dig_map(selector, "matchLabels"), labels)
        and all(meets(term, labels) for term in dig_list(selector, "matchExpressions"))
    )


def selector_keys(selector: Any) -> set[str]:
    """Return the label keys that a LabelSelector asks about."""
    expressions = dig_list(selector, "matchExpressions")
    return {*dig_map(selector, "matchLabels"), *(dig_text(term, "key") for term in expressions)}


def node_terms(pod_spec: Any) -> list[Any]:
    """Return the terms of a pod's required node affinity. A node must meet any one of them."""
    return dig_list(pod_spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")


def fits_node(pod_spec: Any, name: str, labels: Mapping[str, Any]) -> bool:
    """Return whether a node meets the pod's nodeSelector and required node affinity."""
    return has_labels(dig_map(pod_spec, "nodeSelector"), labels) and any(
        all(meets(one, labels) for one in dig_list(term, "matchExpressions"))
        and all(meets(one, {"metadata.name": name}) for one in dig_list(term, "matchFields"))
        for term in node_terms(pod_spec) or [{}]
    )


def meets(term: Any, labels: Mapping[str, Any]) -> bool:
    """Return whether `labels` meet one item of ``matchExpressions``."""
    key, operator = dig_text(term, "key"), dig_text(term, "operator")
    values = [dig_text(term, "values", n) for n in range(len(dig_list(term, "values")))]
    if operator in ("Gt", "Lt"):
        try:
            excess = int(dig_text(labels, key)) - int(values[0])
        except (ValueError, IndexError):
            return False
        return excess > 0 if operator == "Gt" else excess < 0
    present = key in labels
    listed = present and dig_text(labels, key) in values
    answers = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
    return answers.get(operator, False)
