"""A release's values, merged as Flux merges them: valuesFrom in order, then inline values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from chartquilt.application import MANIFESTS
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import read_values
from chartquilt.flux.read.variables import stand_in
from chartquilt.render import setvalues
from chartquilt.render.kustomize import FluxObject, documents_of
from chartquilt.render.stores import Stores, entries_of, find_store, is_encrypted
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text, merge

# YAML forbids these raw, or takes them for line ends; JSON leaves them as they are.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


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
    """A problem is an entry of ``valuesFrom`` that Flux cannot use."""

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
    """These are a release's merged values, with the layers that they come from."""

    data: dict[str, Any] = field(repr=False)
    layers: tuple[Layer, ...]
    problems: tuple[Problem, ...]
    sets: tuple[str, ...] = ()
    """``--set`` arguments that go with `file`."""
    hidden: tuple[str, ...] = ()
    """``Kind/name`` of each object in ``valuesFrom`` whose content only the cluster has."""
    unknown: tuple[str, ...] = ()
    """The postBuild variables in them whose values only the cluster has."""

    @lazy
    def file(self) -> bytes:
        """The merged values, for ``helm --values``."""
        text = msgspec.json.encode(self.data).decode()
        return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def parse_layer(text: bytes, file: str) -> dict[str, Any]:
    """Return the first document: Flux reads no other, whichever Helm it holds."""
    try:
        documents = read_values(text)
    except ChartquiltError as error:
        raise ChartquiltError(error.message, file=file, line=error.line, next=error.next) from None
    if documents and not isinstance(documents[0].data, dict):
        raise ChartquiltError("values must be a map", file=file, line=documents[0].line)
    return documents[0].data if documents else {}


def merge_values(
    release: FluxObject,
    stores: Stores,
    manifests: Tree,
    profile: Sequence[Layer],
    is_supplied: Callable[[str, str], bool] = lambda kind, name: False,
) -> Values:
    """Return a release's values, merged as Flux merges them.

    `profile` stands where deploy-time overrides do: after valuesFrom, before inline values.

    `is_supplied` says whether the cluster has an object that is not among `stores`.
    """
    inline = dig_map(release.body, "spec", "values")
    data: dict[str, Any] = {}
    layers: list[Layer] = []
    problems: list[Problem] = []
    hidden = [f"{release.kind}/{release.name}"] if release.is_encrypted else []
    unknown = list(release.unknown)
    targeted = False
    for index, reference in enumerate(dig_list(release.body, "spec", "valuesFrom")):
        path = ("spec", "valuesFrom", index)
        kind, name = dig_text(reference, "kind"), dig_text(reference, "name")
        key = dig_text(reference, "valuesKey") or "values.yaml"
        target = dig_text(reference, "targetPath")
        store = find_store(stores, kind, release.namespace, name)
        is_optional = dig(reference, "optional") is True
        if store:
            text = _content(store, key, path)
        elif is_optional or not is_supplied(kind, name):
            text = _missing(kind, release.namespace, name, stores, path)
        else:
            text = None
        if isinstance(text, Problem):
            if not is_optional:
                problems.append(text)
            continue
        if text is None:
            hidden.append(f"{kind}/{name}")
        member = None
        if store:
            unknown += store.unknown
            member = dict(store.key_files).get(key)
        try:
            if target:
                targeted = True
                literal = dig(reference, "literal") is True
                content = stand_in("value") if text is None else text.decode(errors="replace")
                data = setvalues.assign(merge(data, inline), target, content, literal=literal)
            elif store and text is not None:
                file = member or store.member or release.member
                layer = Layer("file" if member else "embedded", file, parse_layer(text, file), text)
                layers.append(layer)
                data = merge(data, layer.data)
        except ChartquiltError as error:
            message = f"valuesFrom {kind}/{name}, key {key}: {error.message}"
            problems.append(
                Problem(message, path, None, member if error.file else None, error.line)
            )
    for values in (*(layer.data for layer in profile), inline):
        data = merge(data, values)
    layers += [*profile, *reversed(list(_inline_layers(release, inline, manifests)))]
    sets = tuple(setvalues.whole_numbers(data)) if targeted else ()
    if sets:
        data = msgspec.json.decode(msgspec.json.encode(data, enc_hook=int))
    gaps = tuple(dict.fromkeys(hidden)), tuple(dict.fromkeys(unknown))
    return Values(data, tuple(layers), tuple(problems), sets, *gaps)


def _missing(kind: str, namespace: str, name: str, stores: Stores, path: KeyPath) -> Problem:
    known = [other for (its_kind, _, other) in stores if its_kind == kind and other != name]
    hashed = any(re.fullmatch(rf"{re.escape(name)}-\w{{10}}", other) for other in known)
    hint = "; set generatorOptions.disableNameSuffixHash" if hashed else did_you_mean(name, known)
    message = f"valuesFrom names {kind}/{name}, which is not in namespace {namespace}{hint}"
    return Problem(message, (*path, "name"), f"{kind}/{name}")


def _content(store: FluxObject, key: str, path: KeyPath) -> bytes | Problem | None:
    """None where it is encrypted."""
    entries, label = entries_of(store), f"{store.kind}/{store.name}"
    if key not in entries:
        hint = did_you_mean(key, entries)
        if key in dig_map(store.body, "binaryData"):
            hint = " but under binaryData, which Flux does not read; save the file as UTF-8"
        return Problem(f"valuesFrom: {label} has no key {key}{hint}", (*path, "valuesKey"))
    if entries[key] is None and not is_encrypted(store, key):
        return Problem(f"valuesFrom: key {key} of {label} is not base64", path)
    return entries[key]


def _inline_layers(release: FluxObject, values: dict[str, Any], files: Tree) -> Iterator[Layer]:
    """Yield the inline values,
    divided among the patches that set them and the HelmRelease's file.
    """
    for member in (*release.patches, release.member):
        file = files.get(member) or files.get(member.removeprefix(f"{MANIFESTS}/"))
        text = _only_document(file.data, release) if file else b""
        own = values
        if member != release.member:
            own, values = _divided(values, dig_map(documents_of(text), 0, "spec", "values"))
        if own:
            yield Layer("inline", member, own, text)


def _only_document(text: bytes, found: FluxObject) -> bytes:
    """Return `text` with blank lines in place of the documents that are not about `found`."""
    parts = re.split(rb"(?m)^(?=---\s)", text)
    if len(parts) == 1:
        return text
    heads = [next(iter(documents_of(part)), {}) for part in parts]
    alike = [i for i, head in enumerate(heads) if head.get("kind") == found.kind]
    named = [i for i in alike if dig_text(heads[i], "metadata", "name") == found.name]
    if not alike:
        return text
    index = (named or alike)[0]
    lines_before = b"".join(parts[:index]).count(b"\n")
    return b"\n" * lines_before + parts[index]


def _divided(
    values: dict[str, Any], patch: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the part of `values` whose keys `patch` has, and the rest."""
    within: dict[str, Any] = {}
    rest: dict[str, Any] = {}
    for key, value in values.items():
        if key in patch and value and isinstance(value, dict) and isinstance(patch[key], dict):
            inner, others = _divided(value, patch[key])
            if inner:
                within[key] = inner
            if others:
                rest[key] = others
        elif key in patch:
            within[key] = value
        else:
            rest[key] = value
    return within, rest
