"""Label selectors, as Kubernetes matches them. Any shape gives an answer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from chartquilt.yaml.data import dig_list, dig_map, dig_text


def has_labels(wanted: Mapping[str, Any], labels: Mapping[str, Any]) -> bool:
    """Whether `labels` hold every pair of `wanted`, such as a Service's ``spec.selector``."""
    return all(key in labels and dig_text(labels, key) == dig_text(wanted, key) for key in wanted)


def selects(selector: Any, labels: Mapping[str, Any]) -> bool:
    """Whether a LabelSelector takes `labels`. An empty one takes all, and null takes none."""
    return (
        isinstance(selector, dict)
        and has_labels(dig_map(selector, "matchLabels"), labels)
        and all(_holds(term, labels) for term in dig_list(selector, "matchExpressions"))
    )


def _holds(term: Any, labels: Mapping[str, Any]) -> bool:
    key = dig_text(term, "key")
    values = [dig_text(term, "values", n) for n in range(len(dig_list(term, "values")))]
    present = key in labels
    listed = present and dig_text(labels, key) in values
    answers = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
    return answers.get(dig_text(term, "operator"), False)
