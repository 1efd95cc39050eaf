"""The objects that kustomize builds from an application's manifests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.application import MANIFESTS
from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.flux.kustomize import KustomizeError, kustomize_output
from chartquilt.flux.read.files import Files, TreeFiles
from chartquilt.flux.read.kustomization import (
    KUSTOMIZATIONS,
    Failure,
    KustomizeInputs,
    kustomization_in,
)
from chartquilt.flux.read.variables import PostBuildVariables, substitute
from chartquilt.tools import binaries
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_ORIGIN = "config.kubernetes.io/origin"
_HIDDEN_DIVIDER = re.compile(rb"\r---|\n\0-\0-\0-")
_SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute"


@dataclass(frozen=True)
class FluxObject:
    """This is one object that kustomize built, with the files that it comes from."""

    body: dict[str, Any]
    member: str
    """The file that it comes from; for a generated object, the kustomization."""
    applied_by: tuple[str, str] | None = None
    """The namespace and name of the Flux Kustomization that applies it."""
    patches: tuple[str, ...] = ()
    """The files whose patches change it; the one that applies last comes first."""
    unknown: tuple[str, ...] = ()
    """The postBuild variables in it whose values only the cluster has."""
    key_files: tuple[tuple[str, str], ...] = ()
    """For a generated Secret or ConfigMap: each key that a file fills, and that file."""

    @property
    def kind(self) -> str:
        return dig_text(self.body, "kind")

    @property
    def api(self) -> str:
        return dig_text(self.body, "apiVersion")

    @property
    def name(self) -> str:
        return dig_text(self.body, "metadata", "name")

    @property
    def namespace(self) -> str:
        return dig_text(self.body, "metadata", "namespace")

    @property
    def depends_on(self) -> tuple[tuple[str, str], ...]:
        """The namespace and name of each object of its kind that must be ready first."""
        return tuple(
            (dig_text(entry, "namespace") or self.namespace or "default", dig_text(entry, "name"))
            for entry in dig_list(self.body, "spec", "dependsOn")
        )

    @property
    def is_encrypted(self) -> bool:
        """Whether SOPS hides its content, so that no cluster can take it as it stands."""
        return isinstance(self.body.get("sops"), dict)

    def written_in(self, files: Tree, path: KeyPath) -> str:
        """Return the member that sets the field at `path`: a patch, or else its own file."""
        if len(path) < 2:  # Every patch has the top-level keys, whatever it changes.
            return self.member
        for member in self.patches:
            patches = documents_of(files[member].data) if member in files else []
            if any(dig(one, *path) is not None for one in patches if one["kind"] == self.kind):
                return member
        return self.member


@dataclass(frozen=True)
class FluxTree:
    """This is all that building the manifests gave: objects, failures and gaps."""

    objects: tuple[FluxObject, ...] = ()
    failures: tuple[Failure, ...] = ()
    skipped: tuple[Failure, ...] = ()
    """What Flux would apply too, but is not in the project."""
    warnings: tuple[Failure, ...] = ()
    unapplied: tuple[FluxObject, ...] = ()
    """The HelmReleases that lie in a Kustomization's folder, but that nothing includes."""
    existing: tuple[FluxObject, ...] = ()
    """The objects of ``target.objects``."""
    external: frozenset[str] = frozenset()
    """``Kind/name`` of each further object that the cluster has."""

    @property
    def is_partial(self) -> bool:
        """Whether Flux may apply objects that are not among `objects`."""
        return bool(self.failures or self.skipped)

    @property
    def kustomizations(self) -> list[FluxObject]:
        """Flux's Kustomizations, as opposed to kustomize's own files."""
        group = "kustomize.toolkit.fluxcd.io/"
        return [o for o in self.objects if o.kind == "Kustomization" and o.api.startswith(group)]

    def plus(self, other: FluxTree) -> FluxTree:
        """Return the results of both builds together, with no message twice."""
        return FluxTree(
            self.objects + other.objects,
            tuple(dict.fromkeys(self.failures + other.failures)),
            tuple(dict.fromkeys(self.skipped + other.skipped)),
            tuple(dict.fromkeys(self.warnings + other.warnings)),
            self.unapplied + other.unapplied,
            self.existing + other.existing,
            self.external | other.external,
        )


def build_manifests(
    manifests: Tree, variables: PostBuildVariables | None = None, flux: str = binaries.FLUX_VERSION
) -> FluxTree:
    """Return the objects of the root kustomization; where that fails,
    of those entries that build.
    """
    if not any(name in manifests for name in KUSTOMIZATIONS):
        return FluxTree()
    key = cache.key("kustomize", binaries.kustomize().version, manifests, variables, flux)
    return cache.memo(key, FluxTree, lambda: _build_all(manifests, variables, flux))


def read_kustomization(manifests: Tree, folder: str) -> dict[str, Any]:
    """Return the kustomization in `folder`; empty where it is missing or unreadable."""
    files = TreeFiles(manifests)
    path = kustomization_in(files, folder)
    return settings_in(files.read(path) if path else None)


def documents_of(data: bytes) -> list[dict[str, Any]]:
    """Return the objects in a YAML file; none where it is malformed."""
    try:
        documents = yamlread.load_all(data, "", scalars.kustomize)
    except ChartquiltError:
        return []
    return [one.data for one in documents if dig_text(one.data, "kind")]


def build_folder(
    inputs: KustomizeInputs,
    folder: str,
    variables: PostBuildVariables | None,
    flux: str,
    *flags: str,
) -> FluxTree:
    """Run kustomize on `folder` of `inputs`, whose kustomization asks for origin annotations."""
    if inputs.refused:
        return FluxTree(failures=tuple(dict.fromkeys(inputs.refused)))
    files = Tree.of(inputs.files)

    def run() -> tuple[str, str]:
        try:
            return kustomize_output(files, folder, *flags), ""
        except KustomizeError as refusal:
            return "", refusal.message or "it gives no reason"

    key = cache.key("kustomize build", binaries.kustomize().version, files, folder, flags)
    output, error = cache.memo(key, tuple[str, str], run)
    if error:
        return FluxTree(failures=(_failure(error, folder, inputs),))
    texts = [text for text in re.split(r"(?m)^---\n", output) if text]
    bodies = [yamlread.load(text, "kustomize", scalars.kustomize) for text in texts]
    objects = [_with_origin(body, folder, inputs.source) for body in bodies]
    if hidden := [found for found in objects if found.kind.startswith("ENC[")]:
        message = "Flux cannot read an object whose kind is encrypted"
        message += "\nencrypt it with sops --encrypted-regex '^(data|stringData)$'"
        return FluxTree(failures=tuple(Failure(message, found.member) for found in hidden))
    objects = _with_patches(objects, inputs)
    built = _substituted(objects, texts, variables, flux) if variables else FluxTree(tuple(objects))
    return replace(built, warnings=(*built.warnings, *_cut_short(inputs)))


def _cut_short(inputs: KustomizeInputs) -> Iterator[Failure]:
    """kustomize divides a file at the bytes of a line feed and ``---``, and reads no further."""
    for path, data in inputs.files.items():
        if path.endswith((".yaml", ".yml")) and _HIDDEN_DIVIDER.search(data):
            message = "kustomize reads only its first document; save it as UTF-8 with LF line ends"
            yield Failure(message, inputs.source.member(path))


def _build_all(manifests: Tree, variables: PostBuildVariables | None, flux: str) -> FluxTree:
    files = TreeFiles(manifests.prefixed(MANIFESTS))

    def build(entry: str, settings: dict[str, Any]) -> FluxTree:
        start = posixpath.normpath(f"{MANIFESTS}/{entry}")
        inputs = KustomizeInputs(files)
        inputs.add_folder(start)
        wrapper = {**settings, "resources": [start], "buildMetadata": ["originAnnotations"]}
        inputs.files[KUSTOMIZATIONS[0]] = yamlwrite.dump(wrapper).encode()
        return build_folder(inputs, ".", variables, flux)

    whole = build(".", {})
    if not whole.failures or whole.objects:
        return whole
    root = read_kustomization(manifests, ".")
    shared = {"namespace": root["namespace"]} if dig_text(root, "namespace") else {}
    parts = FluxTree()
    for entry in dict.fromkeys(map(str, dig_list(root, "resources"))):
        if kustomization_in(files, f"{MANIFESTS}/{entry}"):
            parts = parts.plus(build(entry, shared))
    refused = [one for one in whole.failures if not one.message.startswith("kustomize build")]
    failures = tuple(dict.fromkeys([*refused, *parts.failures])) or whole.failures
    return replace(parts, failures=failures)


def settings_in(data: bytes | None) -> dict[str, Any]:
    """Return the content of a kustomization; empty where it is unreadable."""
    try:
        return dig_map(yamlread.load(data or b"", "", scalars.kustomize))
    except ChartquiltError:
        return {}


def _failure(message: str, start: str, inputs: KustomizeInputs) -> Failure:
    """kustomize repeats the cause at each level that it passed; the last tells most."""
    folders = re.findall(r" path '([^']+)': ", message)
    folder = folders[-1] if folders else start
    cause = re.split(r" path '[^']+': ", message)[-1]
    cause = cause.removeprefix("map[string]interface {}(nil): ")
    if malformed := _malformed(cause, folder, inputs):
        return malformed
    named = re.search(r"from '([^']+)'", cause)
    # Having failed to read a file, kustomize tries it as a folder, and reports that too.
    cause = re.sub(r"'?: must build at directory: .*", "", cause).replace('\\"', '"')
    cause = cause.removeprefix("accumulating resources: accumulation err='")
    candidates = [
        posixpath.normpath(f"{folder}/{named[1]}") if named else None,
        *(kustomization_in(inputs.source, one) for one in (folder, start, MANIFESTS)),
    ]
    path = next((one for one in candidates if one and inputs.source.read(one) is not None), start)
    return Failure(f"kustomize build fails: {cause}", inputs.source.member(path))


def _malformed(cause: str, folder: str, inputs: KustomizeInputs) -> Failure | None:
    """Where kustomize cannot parse a file, return that file with our own reader's cause."""
    if "yaml: " not in cause and "MalformedYAML" not in cause:
        return None
    named = re.search(r" in File: ([^\s']+)", cause)
    # For a patch, it names no file.
    paths = [posixpath.normpath(f"{folder}/{named[1]}")] if named else inputs.patches
    for path in paths:
        try:
            yamlread.load_all(inputs.files.get(path, b""), path, scalars.kustomize)
        except ChartquiltError as error:
            message = f"kustomize build fails: {error.message}"
            return Failure(message, inputs.source.member(path), error.line)
    return None


def _with_origin(body: dict[str, Any], folder: str, files: Files) -> FluxObject:
    origin = yamlread.load(_take_origin(body), _ORIGIN, scalars.as_typed)
    written = dig_text(origin, "path") or dig_text(origin, "configuredIn") or KUSTOMIZATIONS[0]
    path = posixpath.normpath(posixpath.join(folder, written))
    found = FluxObject(body, files.member(path))
    if not dig_text(origin, "configuredIn"):
        return found
    # kustomize may have put a prefix, a suffix and a hash around the generator's name.
    key = "secretGenerator" if found.kind == "Secret" else "configMapGenerator"
    generators = dig_list(settings_in(files.read(path)), key)
    named = [one for one in generators if dig_text(one, "name") in found.name]
    key_files = []
    for entry in dig_list(max(named, key=lambda g: len(dig_text(g, "name")), default={}), "files"):
        name, _, file = str(entry).rpartition("=")
        member = files.member(posixpath.normpath(posixpath.join(posixpath.dirname(path), file)))
        key_files.append((name or posixpath.basename(file), member))
    return replace(found, key_files=tuple(key_files))


def _take_origin(body: Any) -> str:
    annotations = dig_map(body, "metadata", "annotations")
    origin = str(annotations.pop(_ORIGIN, ""))
    if not annotations:
        dig_map(body, "metadata").pop("annotations", None)
    return origin


def _with_patches(objects: list[FluxObject], inputs: KustomizeInputs) -> list[FluxObject]:
    """A patch that names no object of its kind has a target, and may be for any of them."""
    built = {(found.kind, found.name) for found in objects}
    patches = [
        (one["kind"], dig_text(one, "metadata", "name"), inputs.source.member(path))
        for path in dict.fromkeys(inputs.patches)
        for one in documents_of(inputs.files[path])
    ]

    def of(found: FluxObject) -> tuple[str, ...]:
        return tuple(
            member
            for kind, name, member in patches
            if kind == found.kind and (name == found.name or (kind, name) not in built)
        )

    return [replace(found, patches=of(found)) for found in objects] if patches else objects


def _substituted(
    objects: list[FluxObject], texts: list[str], variables: PostBuildVariables, flux: str
) -> FluxTree:
    def is_exempt(found: FluxObject) -> bool:
        marks = (dig(found.body, "metadata", key, _SUBSTITUTE) for key in ("labels", "annotations"))
        # Its patches may hold variables that are meant for the objects which it applies.
        passes_on = variables.keep_unknown and not variables.known and found.kind == "Kustomization"
        return "disabled" in marks or passes_on

    texts = ["" if is_exempt(found) else text for found, text in zip(objects, texts, strict=True)]
    done, failures, warnings = [], [], []
    for found, text, result in zip(objects, texts, substitute(texts, variables, flux), strict=True):
        label, body = f"{found.kind}/{found.name}", found.body
        try:
            if result.text != text:
                body = dig_map(yamlread.load(result.text, label))
                _take_origin(body)
        except ChartquiltError as error:
            result.error = result.error or f"with its variables it is {error.message}"
        if result.error and result.unset:
            names = ", ".join(f"${{{name}}}" for name in dict.fromkeys(result.unset))
            message = f"{label}: nothing sets {names}, and {result.error}\nset it under postBuild"
            failures.append(Failure(message, found.member))
        elif result.error:
            cure = (
                f"write $${{...}} for text that is no variable, or annotate {_SUBSTITUTE}: disabled"
            )
            failures.append(Failure(f"{label}: {result.error}\n{cure}", found.member))
        elif result.unset:
            names = ", ".join(f"${{{name}}}" for name in dict.fromkeys(result.unset))
            cure = "set it under postBuild, or write $${...} for text that is no variable"
            # The feature gate StrictPostBuildSubstitutions is on from 2.9.
            if binaries.numbers(flux) >= (2, 9):
                message = f"{label}: nothing sets {names}, so Flux {flux} applies nothing"
                failures.append(Failure(f"{message}\n{cure}", found.member))
            else:
                message = f"{label}: Flux puts nothing in the place of {names}, which nothing sets"
                warnings.append(Failure(f"{message}\n{cure}", found.member))
        done.append(replace(found, body=body, unknown=tuple(dict.fromkeys(result.unknown))))
    return FluxTree(tuple(done), tuple(failures), warnings=tuple(warnings))
