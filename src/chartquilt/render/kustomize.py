"""Run real kustomize on a bundle's manifests, without letting it connect anywhere."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.application import MANIFESTS
from chartquilt.base import cache, tools
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, Tree
from chartquilt.flux.kustomize import KustomizeError, kustomize
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_ORIGIN = "config.kubernetes.io/origin"
_INCLUDES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_FILE_LISTS = ("crds", "configurations", "patchesStrategicMerge")


@dataclass(frozen=True)
class FluxObject:
    body: dict[str, Any]
    member: str
    """The file that it comes from; for a generated object, the kustomization."""

    @property
    def kind(self) -> str:
        return dig_text(self.body, "kind")

    @property
    def name(self) -> str:
        return dig_text(self.body, "metadata", "name")

    @property
    def namespace(self) -> str:
        return dig_text(self.body, "metadata", "namespace")


@dataclass(frozen=True)
class Failure:
    message: str
    member: str


@dataclass(frozen=True)
class FluxTree:
    objects: tuple[FluxObject, ...] = ()
    failures: tuple[Failure, ...] = ()


def build_manifests(manifests: Tree) -> FluxTree:
    """The objects of the root kustomization; where that fails, of those entries that build."""
    if not any(name in manifests for name in KUSTOMIZATIONS):
        return FluxTree()
    key = cache.key("kustomize", tools.kustomize().version, manifests)
    return cache.memo(key, FluxTree, lambda: _build_all(manifests))


def read_kustomization(manifests: Tree, folder: str) -> dict[str, Any]:
    """The kustomization in `folder`; empty where it is missing or unreadable."""
    for name in KUSTOMIZATIONS:
        if file := manifests.get(posixpath.normpath(posixpath.join(folder, name))):
            try:
                return dig_map(yamlread.load(file.data, name, scalars.kustomize))
            except ChartquiltError:
                break
    return {}


def _build_all(manifests: Tree) -> FluxTree:
    whole = _build(manifests, ".", {})
    if not whole.failures:
        return whole
    root = read_kustomization(manifests, ".")
    shared = {"namespace": root["namespace"]} if dig_text(root, "namespace") else {}
    entries = [entry for entry in dig_list(root, "resources") if isinstance(entry, str)]
    parts = [
        _build(manifests, entry, shared)
        for entry in dict.fromkeys(entries)
        if _is_local(entry, ".", manifests) and manifests.under(posixpath.normpath(entry))
    ]
    failures = tuple(failure for part in parts for failure in part.failures)
    failures = tuple(dict.fromkeys([*_foreign(manifests, ".", set()), *failures])) or whole.failures
    return FluxTree(tuple(found for part in parts for found in part.objects), failures)


def _build(manifests: Tree, folder: str, settings: dict[str, Any]) -> FluxTree:
    if failures := tuple(_foreign(manifests, posixpath.normpath(folder), set())):
        return FluxTree(failures=failures)
    start = posixpath.normpath(f"{MANIFESTS}/{folder}")
    wrapper = {**settings, "resources": [start], "buildMetadata": ["originAnnotations"]}
    files = Tree({path: file for path, file in manifests.items() if file.mode != LINK})
    links = {path: _linked(manifests, path) for path in manifests if path not in files}
    files = files.changed({path: files[to] for path, to in links.items() if to in files})
    try:
        objects = kustomize(
            files.prefixed(MANIFESTS).changed(Tree.of({KUSTOMIZATIONS[0]: yamlwrite.dump(wrapper)}))
        )
    except KustomizeError as refusal:
        return FluxTree(failures=(_failure(refusal.message, start, manifests),))
    return FluxTree(tuple(_with_origin(body, start) for body in objects))


def _linked(manifests: Tree, path: str) -> str:
    try:
        return manifests.resolve(path)
    except ChartquiltError:
        return ""


def _failure(message: str, start: str, manifests: Tree) -> Failure:
    """kustomize repeats the cause at each level that it passed; the last tells most."""
    folders = re.findall(r" path '([^']+)': ", message)
    folder = folders[-1] if folders else start
    cause = re.split(r" path '[^']+': ", message)[-1]
    cause = cause.removeprefix("map[string]interface {}(nil): ")
    named = re.search(r"from '([^']+)'", cause)
    member = posixpath.normpath(f"{folder}/{named[1] if named else KUSTOMIZATIONS[0]}")
    if member.removeprefix(f"{MANIFESTS}/") not in manifests:
        member = f"{folder}/{KUSTOMIZATIONS[0]}"
    return Failure(f"kustomize build fails: {cause}", member)


def _with_origin(body: dict[str, Any], start: str) -> FluxObject:
    annotations = dig_map(body, "metadata", "annotations")
    origin = yamlread.load(annotations.pop(_ORIGIN, ""), _ORIGIN, scalars.as_typed)
    if not annotations:
        dig_map(body, "metadata").pop("annotations", None)
    member = dig_text(origin, "path") or dig_text(origin, "configuredIn")
    return FluxObject(body, member or f"{start}/{KUSTOMIZATIONS[0]}")


def _foreign(manifests: Tree, folder: str, seen: set[str]) -> Iterator[Failure]:
    """Each entry for which kustomize would reach beyond the bundle, or run a plugin."""
    if folder in seen:
        return
    seen.add(folder)
    # kustomize reads its keys in any case.
    settings = {key.lower(): value for key, value in read_kustomization(manifests, folder).items()}
    member = posixpath.normpath(f"{MANIFESTS}/{folder}/{KUSTOMIZATIONS[0]}")
    for key, entry in _named_paths(settings):
        inline = key in _PLUGINS and "\n" in entry
        target = posixpath.normpath(posixpath.join(folder, entry))
        text = entry.encode() if inline else manifests[target].data if target in manifests else b""
        if key in _PLUGINS and re.search(rb"(?i)\b(path|files|envs|paths)\b[^#]*://", text):
            yield Failure(f"{key} names an address; only the bundle's files can be checked", member)
        elif "\n" in entry and (inline or key == "patchesStrategicMerge"):
            continue
        elif not _is_local(entry, folder, manifests):
            yield Failure(f"{key} names {entry!r}, which is not among the manifests", member)
        elif key in _INCLUDES + _PLUGINS and target not in manifests:
            yield from _foreign(manifests, target, seen)


def _named_paths(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key in (*_INCLUDES, *_PLUGINS, *_FILE_LISTS):
        yield from ((key, e) for e in dig_list(settings, key.lower()) if isinstance(e, str))
    for key in ("patches", "patchesJson6902", "replacements", "openapi"):
        for item in dig_list(settings, key.lower()) or [dig(settings, key.lower())]:
            yield from (
                (key, str(v)) for k, v in dig_map(item).items() if k.lower() == "path" and v
            )
    for key in ("secretGenerator", "configMapGenerator"):
        for generator in dig_list(settings, key.lower()):
            for name, value in dig_map(generator).items():
                if name.lower() in ("files", "envs", "env"):
                    entries = value if isinstance(value, list) else [value]
                    yield from ((key, str(entry).split("=", 1)[-1]) for entry in entries if entry)


def _is_local(entry: str, folder: str, manifests: Tree) -> bool:
    # kustomize takes what looks like an address for one even where such a folder exists.
    if re.match(r"(?i)/|git::|github\.com|[^/]*[:@]", entry):
        return False
    target = posixpath.normpath(posixpath.join(folder, entry))
    return (
        target == "." or target in manifests or any(p.startswith(f"{target}/") for p in manifests)
    )
