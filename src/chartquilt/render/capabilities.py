"""What ``.Capabilities.APIVersions`` holds for a CRD of which only the name is known."""

from __future__ import annotations

import re
from collections.abc import Collection

from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.charts.read import LoadedChart

_CRD = "CustomResourceDefinition/"
_API = re.compile(
    rb"(?<![\w.-])([a-z0-9-]+(?:\.[a-z0-9-]+)+/v\d+(?:(?:alpha|beta)\d+)?)\b(/[A-Z]\w*)?"
)
_KIND = re.compile(rb"""(?:kind: *["']?|/|")([A-Z][a-z]\w*|[A-Z]{2,}[a-z]\w*)""")


def apis_of_external(chart: PackagedChart, external: Collection[str]) -> set[str]:
    """Return the APIs that the CRDs listed under ``external`` are taken to serve.

    A CRD's name gives its group and plural. Its versions and kind are those the chart names.
    """
    crds = [name.removeprefix(_CRD).partition(".") for name in external if name.startswith(_CRD)]
    if not crds:
        return set()
    apis, kinds = chart.cached(_named, tuple[list[str], list[str]])
    served = set()
    for plural, _, group in crds:
        versions = {"/".join(api.split("/")[:2]) for api in apis if api.startswith(f"{group}/")}
        for version in versions or {f"{group}/v1"}:
            served |= {version, *(f"{version}/{k}" for k in kinds if plural in _plurals(k))}
    return {name for name in served if re.fullmatch(r"[\w./-]+", name)}


def apis_named(chart: PackagedChart) -> set[str]:
    """Return each API that the chart names and that a CRD could serve."""
    apis, _ = chart.cached(_named, tuple[list[str], list[str]])
    custom = [api for api in apis if not re.match(r"(?!gateway\.|snapshot\.)[^/]*\.k8s\.io/", api)]
    return {*custom, *("/".join(api.split("/")[:2]) for api in custom)}


def _named(chart: LoadedChart) -> tuple[list[str], list[str]]:
    texts = [
        file.data
        for path, file in all_files(chart).items()
        if "templates/" in path or path.endswith("values.yaml")
    ]
    apis = {(version + kind).decode() for text in texts for version, kind in _API.findall(text)}
    return sorted(apis), sorted({kind.decode() for text in texts for kind in _KIND.findall(text)})


def _plurals(kind: str) -> tuple[str, ...]:
    word = kind.lower()
    return word, f"{word}s", f"{word}es", f"{word.removesuffix('y')}ies"
