"""Fill in StarlingX's named tokens, and keep the YAML valid."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping

from chartquilt.debian.tokens import CHART_VERSION
from chartquilt.flux.write.manifests import NO_VERSION
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite
from chartquilt.yaml.nodes import Node


def fill(text: str, file: str, values: Mapping[str, str]) -> str:
    """Return the YAML `text` with `values` for its tokens.

    A version such as 1.10 stays a string.
    """
    if not any(token in text for token in values):
        return text

    def filled(part: str) -> str:
        for token, value in values.items():
            part = part.replace(token, value)
        return part

    edits = [
        (node, new)
        for root in yamlnodes.compose(text, file)
        for _, node in root.walk()
        if node.style not in ("|", ">") and (new := filled(node.text)) != node.text
        if node.style or yamlwrite.quote(new) != new
    ]
    return filled(yamlnodes.replace_scalars(text, edits))


def fill_chart_versions(
    texts: Mapping[str, str], labels: Mapping[str, str], charts: Mapping[str, str]
) -> dict[str, str]:
    """Give each HelmRelease its chart's version, and so the files beside an only HelmRelease."""
    result = {
        path: _fill_releases(text, labels[path], charts) if CHART_VERSION in text else text
        for path, text in texts.items()
    }
    for path, text in result.items():
        beside = posixpath.join(posixpath.dirname(path), "helmrelease.yaml")
        if CHART_VERSION in text and beside in texts:
            roots = yamlnodes.compose(texts[beside], labels[beside])
            if len(names := {name for root in roots if (name := _chart(root))}) == 1:
                version = charts.get(names.pop(), NO_VERSION)
                result[path] = fill(text, labels[path], {CHART_VERSION: version})
    return result


def _fill_releases(text: str, file: str, charts: Mapping[str, str]) -> str:
    for root in reversed(yamlnodes.compose(text, file)):
        if name := _chart(root):
            start = root.start - root.column
            version = {CHART_VERSION: charts.get(name, NO_VERSION)}
            text = text[:start] + fill(text[start : root.end], file, version) + text[root.end :]
    return text


def _chart(root: Node) -> str | None:
    kind, chart = root.find("kind"), root.find("spec", "chart", "spec", "chart")
    return chart.text if chart and kind and kind.text == "HelmRelease" else None
