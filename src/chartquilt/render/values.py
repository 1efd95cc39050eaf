"""A release's values, merged as Flux merges them: valuesFrom in order, then inline values."""

from __future__ import annotations

import base64
import binascii
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from chartquilt.application import MANIFESTS
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import read_values
from chartquilt.render import setvalues
from chartquilt.render.kustomize import FluxObject, read_kustomization
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text, merge

# YAML forbids these raw, or takes them for line ends; JSON leaves them as they are.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

Stores = Mapping[tuple[str, str, str], FluxObject]
"""Flux objects by kind, namespace and name."""


@dataclass(frozen=True)
class Layer:
    """One set of overrides."""

    kind: Literal["file", "embedded", "inline", "profile"]
    """`text` is the whole of `file`, but for ``embedded``: a key of a hand-written object."""
    file: str
    """A member of the bundle; for a profile, a file of the project."""
    data: dict[str, Any] = field(repr=False)
    text: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Problem:
    message: str
    path: KeyPath
    """Where it stands in the HelmRelease."""
    missing: str | None = None
    """``Kind/name``, when the trouble is that no such object exists."""
    member: str | None = None
    """The file that is at fault in place of the HelmRelease, with `line`."""
    line: int | None = None


@dataclass(frozen=True)
class Values:
    data: dict[str, Any] = field(repr=False)
    layers: tuple[Layer, ...]
    problems: tuple[Problem, ...]
    sets: tuple[str, ...] = ()
    """``--set`` arguments that go with `file`."""

    @property
    def file(self) -> bytes:
        """The merged values, for ``helm --values``."""
        text = msgspec.json.encode(self.data).decode()
        return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def parse_layer(text: bytes, file: str) -> dict[str, Any]:
    try:
        documents = read_values(text)
    except ChartquiltError as error:
        raise ChartquiltError(error.message, file=file, line=error.line, next=error.next) from None
    if documents and not isinstance(documents[0].data, dict):
        raise ChartquiltError("values must be a map", file=file, line=documents[0].line)
    return documents[0].data if documents else {}


def merge_values(
    release: FluxObject, stores: Stores, manifests: Tree, profile: Sequence[Layer]
) -> Values:
    """`profile` stands where deploy-time overrides do: after valuesFrom, before inline values."""
    inline = dig_map(release.body, "spec", "values")
    data: dict[str, Any] = {}
    layers: list[Layer] = []
    problems: list[Problem] = []
    targeted = False
    for index, reference in enumerate(dig_list(release.body, "spec", "valuesFrom")):
        path = ("spec", "valuesFrom", index)
        found = _content(reference, release.namespace, stores, path)
        if isinstance(found, Problem):
            problems += [] if dig(reference, "optional") is True else [found]
            continue
        store, key, text = found
        member = _generated_from(store, key, manifests)
        try:
            if target := dig_text(reference, "targetPath"):
                targeted = True
                literal = dig(reference, "literal") is True
                content = text.decode(errors="replace")
                data = setvalues.assign(merge(data, inline), target, content, literal=literal)
            else:
                file = member or store.member
                layer = Layer("file" if member else "embedded", file, parse_layer(text, file), text)
                layers.append(layer)
                data = merge(data, layer.data)
        except ChartquiltError as error:
            message = f"valuesFrom {store.kind}/{store.name}, key {key}: {error.message}"
            problems.append(
                Problem(message, path, None, member if error.file else None, error.line)
            )
    file_of_release = manifests.get(release.member.removeprefix(f"{MANIFESTS}/"))
    own = file_of_release.data if file_of_release else b""
    for last in (*profile, Layer("inline", release.member, inline, own) if inline else None):
        if last:
            layers.append(last)
            data = merge(data, last.data)
    sets = tuple(setvalues.whole_numbers(data)) if targeted else ()
    if sets:
        data = msgspec.json.decode(msgspec.json.encode(data, enc_hook=int))
    return Values(data, tuple(layers), tuple(problems), sets)


def _content(
    reference: Any, namespace: str, stores: Stores, path: KeyPath
) -> tuple[FluxObject, str, bytes] | Problem:
    kind, name = dig_text(reference, "kind"), dig_text(reference, "name")
    key = dig_text(reference, "valuesKey") or "values.yaml"
    store = stores.get((kind, namespace, name))
    if store is None:
        known = [other for (its_kind, _, other) in stores if its_kind == kind and other != name]
        hashed = any(re.fullmatch(rf"{re.escape(name)}-\w{{10}}", other) for other in known)
        hint = (
            "; set generatorOptions.disableNameSuffixHash" if hashed else did_you_mean(name, known)
        )
        message = f"valuesFrom names {kind}/{name}, which is not in namespace {namespace}{hint}"
        return Problem(message, (*path, "name"), f"{kind}/{name}")
    plain = dig_map(store.body, "stringData" if kind == "Secret" else "data")
    coded = dig_map(store.body, "data") if kind == "Secret" else {}
    if key in plain:
        return store, key, dig_text(plain, key).encode()
    if key not in coded:
        hint = did_you_mean(key, [*plain, *coded])
        return Problem(f"valuesFrom: {kind}/{name} has no key {key}{hint}", (*path, "valuesKey"))
    try:
        return store, key, base64.b64decode(dig_text(coded, key))
    except (binascii.Error, ValueError):
        return Problem(f"valuesFrom: key {key} of {kind}/{name} is not base64", path)


def _generated_from(store: FluxObject, key: str, manifests: Tree) -> str | None:
    """The member that a kustomization's generator put under `key`."""
    folder = posixpath.relpath(posixpath.dirname(store.member), MANIFESTS)
    settings = read_kustomization(manifests, folder)
    generators = dig_list(settings, "secretGenerator") + dig_list(settings, "configMapGenerator")
    for generator in generators:
        for entry in dig_list(generator, "files") if dig(generator, "name") == store.name else ():
            name, _, file = str(entry).rpartition("=")
            if (name or posixpath.basename(file)) == key:
                return posixpath.normpath(f"{MANIFESTS}/{folder}/{file}")
    return None
