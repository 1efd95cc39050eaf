"""The objects that Flux applies for one cluster of a repository.

Flux builds the cluster's folder. Each Flux Kustomization among the result names a further folder,
which is built with that Kustomization's namespace, patches, components and variables, and so on.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from chartquilt.base import cache, parallel
from chartquilt.base.text import decode
from chartquilt.flux.read.artifacts import aliases_used, generated_artifact, manifests_below
from chartquilt.flux.read.files import Files, TreeFiles
from chartquilt.flux.read.flux_settings import unknown_keys, with_flux_settings
from chartquilt.flux.read.kustomization import (
    KUSTOMIZATIONS,
    Failure,
    KustomizeInputs,
    is_remote,
    kustomization_in,
)
from chartquilt.flux.read.repository import FluxRepository
from chartquilt.flux.read.source_files import SourceFiles, ignore_files
from chartquilt.flux.read.variables import PostBuildVariables
from chartquilt.render.kustomize import FluxObject, FluxTree, build_folder, documents_of
from chartquilt.render.stores import (
    ObjectReference,
    Stores,
    entries_of,
    existing_objects,
    find_store,
    reference_to,
    stores_of,
)
from chartquilt.render.target import Target
from chartquilt.render.targeted_patches import TargetedPatches
from chartquilt.tools import binaries
from chartquilt.tools.download import public
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text, merge

BOOTSTRAP = "flux-system"
_GIT_SOURCE = re.compile(rb"(?m)^kind: ['\"]?GitRepository\b")
_RELEASE = re.compile(rb"(?m)^kind: ['\"]?HelmRelease\b")


def build_repository(repository: FluxRepository, target: Target) -> FluxTree:
    """Return all that Flux applies,
    from files that `follow_kustomizations` has shown to be needed.
    """
    given = target.variables, target.objects, target.flux
    key = cache.key("repository", binaries.kustomize().version, repository, given)
    files, cluster, prefix = TreeFiles(repository.files), repository.cluster, repository.prefix
    return cache.memo(key, FluxTree, lambda: follow_kustomizations(files, cluster, prefix, target))


def follow_kustomizations(files: Files, cluster: str, prefix: str, target: Target) -> FluxTree:
    """Build the folder `cluster`, and every folder that its Kustomizations lead to."""
    return _ClusterBuild(files, prefix, target).run(cluster)


class _ClusterBuild:
    """One pass from a cluster's folder through all the Kustomizations that it leads to."""

    def __init__(self, files: Files, prefix: str, target: Target) -> None:
        self.repository, self.prefix, self.target = files, prefix, target
        self.ignored = ignore_files(files)
        self.tree = FluxTree(existing=existing_objects(target))
        self.own: set[ObjectReference] = set()
        """The sources that are known to be this repository."""
        self.folders: dict[str, Files] = {}
        """Each folder that was built, with the files that its source gives."""
        self.patches = TargetedPatches()
        self.used: set[str] = set()
        """The members that went into a build."""

    def run(self, cluster: str) -> FluxTree:
        variables = PostBuildVariables(self.target.variables, is_complete=False, keep_unknown=True)
        files = self._files_of(self._bootstrapped_source(cluster))
        first = self._build(files, cluster, None, variables)
        # After `flux bootstrap`, the folder holds the Kustomization that applies it.
        root = next((k for k in first.kustomizations if self._is_root(k, cluster)), None)
        done = set()
        if root:
            self.own.add(_source_of(root))
            done.add(_key(root))
            stores = stores_of(self.tree.plus(first))
            files = self._files_of(stores.get(_source_of(root)))
            first = self._build(files, cluster, root, self._variables(root, stores))
        self.tree = self.tree.plus(first)
        while todo := {_key(k): k for k in self.tree.kustomizations if _key(k) not in done}:
            stores = stores_of(self.tree)
            # One Kustomization may apply the source or the variables that another needs.
            has_variables = [k for k in todo.values() if _has_variables(k, stores)]
            waits = sorted(todo.values(), key=lambda k: _depends_on_any(k, todo))
            wave = [k for k in has_variables if self._has_source(k)]
            if not wave:  # None is ready, so the likeliest one goes alone.
                wave = [has_variables[0] if has_variables else waits[0]]
            done |= set(map(_key, wave))
            for built in parallel.in_threads(partial(self._follow, stores), wave, "kustomize"):
                self.tree = self.tree.plus(built)
        objects, unapplied = _without_repeats(self.tree.objects), tuple(self._unapplied())
        templated = tuple(
            Failure(f"ResourceSet/{found.name} makes objects from templates", found.member)
            for found in objects
            if found.kind == "ResourceSet" and ".controlplane.io/" in found.api
        )
        skipped = self.tree.skipped + templated
        tree = self.tree.plus(FluxTree(warnings=self.patches.unmatched()))
        return replace(tree, objects=objects, unapplied=unapplied, skipped=skipped, existing=())

    def _files_of(self, source: FluxObject | None) -> Files:
        """Return what Flux gets of the repository through `source`."""
        spec = source.body.get("spec") if source else None
        return SourceFiles(self.repository, self.prefix, self.ignored, spec)

    def _bootstrapped_source(self, cluster: str) -> FluxObject | None:
        """Find the cluster's source first, as a build may fail on a file that it ignores."""
        files = self._files_of(None)
        for path in files.below(cluster):
            if path.endswith((".yaml", ".yml")) and files.holds(path, _GIT_SOURCE):
                for body in documents_of(files.read(path) or b""):
                    found = FluxObject(body, path)
                    if (found.kind, found.name) == ("GitRepository", BOOTSTRAP):
                        return found
        return None

    def _unapplied(self) -> Iterator[FluxObject]:
        """The root is not searched, as it holds the folders of the other clusters too."""
        folders = {folder: files for folder, files in self.folders.items() if folder != "."}
        below = {path for folder, files in folders.items() for path in files.below(folder)}
        for path in sorted(below - self.used):
            if path.endswith((".yaml", ".yml")) and self.repository.holds(path, _RELEASE):
                for body in documents_of(self.repository.read(path) or b""):
                    if body["kind"] == "HelmRelease" and dig(body, "spec", "interval"):
                        yield FluxObject(body, path)

    def _is_root(self, kustomization: FluxObject, cluster: str) -> bool:
        source = _source_of(kustomization)
        is_elsewhere = source[2] != BOOTSTRAP and cluster == "."
        is_artifact = source[0] == "ExternalArtifact"
        return self._folder(kustomization) == cluster and not is_elsewhere and not is_artifact

    def _folder(self, kustomization: FluxObject) -> str:
        return posixpath.relpath(f"/{_path(kustomization)}", f"/{self.prefix}")

    def _has_source(self, kustomization: FluxObject) -> bool:
        source = _source_of(kustomization)
        return bool(source[2] == BOOTSTRAP or self._find(source) or self._artifact(source))

    def _find(self, source: ObjectReference) -> FluxObject | None:
        return next((o for o in self.tree.objects if (o.kind, *_key(o)) == source), None)

    def _artifact(self, source: ObjectReference) -> tuple[FluxObject, Any] | None:
        """Return the ArtifactGenerator that makes the ExternalArtifact `source`, and its entry for
        it.
        """
        if source[0] != "ExternalArtifact":
            return None
        for found in self.tree.objects:
            if found.kind == "ArtifactGenerator" and found.namespace == source[1]:
                for artifact in dig_list(found.body, "spec", "artifacts"):
                    if dig_text(artifact, "name") == source[2]:
                        return found, artifact
        return None

    def _is_own(self, source: ObjectReference) -> bool | None:
        """Return whether `source` is this repository; None where the manifests do not tell."""
        if source in self.own or source[2] == BOOTSTRAP:
            return True
        bootstrapped = ("GitRepository", BOOTSTRAP, BOOTSTRAP)
        ours = {_address(self._find(one)) for one in (*self.own, bootstrapped)} - {""}
        address = _address(self._find(source))
        return address in ours if ours and address and source[0] == "GitRepository" else None

    def _follow(self, stores: Stores, kustomization: FluxObject) -> FluxTree:
        source = _source_of(kustomization)
        files = self._files_of(stores.get(source))
        folder, is_own = self._folder(kustomization), self._is_own(source)
        label, path = f"Kustomization/{kustomization.name}", _path(kustomization)
        if made := self._artifact(source):
            sources = {
                dig_text(one, "alias"): reference_to(one, made[0].namespace)
                for one in dig_list(made[0].body, "spec", "sources")
            }
            used = [sources.get(alias, ("", "", "")) for alias in aliases_used(made[1])]
            is_own = all(self._is_own(one) for one in used)
            files = self._files_of(stores.get(used[0]) if used else None)
            files, folder = generated_artifact(files, made[1], self.prefix), path
        exists = kustomization_in(files, folder) is not None or files.is_folder(folder)
        spec = dig_map(kustomization.body, "spec")
        if spec.get("kubeConfig"):
            message = f"{label} applies {path} to another cluster"
        elif is_own is False or (is_own is None and (not exists or folder == ".")):
            address = public(dig_text(getattr(self._find(source), "body", None), "spec", "url"))
            message = f"{label} takes {path} from {address or f'{source[0]}/{source[2]}'}"
            message += ", which is not this project"
        elif folder.partition("/")[0] == "..":
            message = f"{label} applies {path}, which lies outside the project"
        elif remote := list(filter(is_remote, map(str, dig_list(spec, "components")))):
            message = f"{label} has the component {public(remote[0])}, and Flux takes only a folder"
            return FluxTree(failures=(self._about(kustomization, message),))
        elif exists:
            return self._build(files, folder, kustomization, self._variables(kustomization, stores))
        else:
            why = files.why_absent(folder) or "is no folder of the project"
            message = f"{label} has the path {path}, which {why}"
            return FluxTree(failures=(self._about(kustomization, message),))
        return FluxTree(skipped=(self._about(kustomization, message),))

    def _about(self, kustomization: FluxObject, message: str) -> Failure:
        text = decode(self.repository.read(kustomization.member) or b"", kustomization.member)
        lines = [
            root.line_of("spec", "path")
            for root in yamlnodes.compose(text, kustomization.member)
            if getattr(root.find("metadata", "name"), "text", None) == kustomization.name
            and root.find("spec", "sourceRef")
        ]
        return Failure(message, kustomization.member, lines[0] if lines else None)

    def _variables(self, kustomization: FluxObject, stores: Stores) -> PostBuildVariables | None:
        """None where Flux substitutes nothing, not even defaults."""
        given = dig(kustomization.body, "spec", "postBuild")
        if given is None:
            return None
        values: dict[str, str | None] = {}
        is_complete = True
        for one in dig_list(given, "substituteFrom"):
            kind, name = dig_text(one, "kind"), dig_text(one, "name")
            if store := find_store(stores, kind, kustomization.namespace, name):
                for key, data in entries_of(store).items():
                    values[key] = None if data is None else data.decode(errors="replace")
            else:
                is_complete = False
        values |= {key: dig_text(given, "substitute", key) for key in dig_map(given, "substitute")}
        known = self.target.variables | {k: v for k, v in values.items() if v is not None}
        if (
            not values
            and not known
            and is_complete
            and dig(given, "substituteStrategy") != "Always"
        ):
            return None
        return PostBuildVariables(known, [key for key in values if key not in known], is_complete)

    def _linked_manifests(self, files: Files, folder: str) -> Iterator[Failure]:
        """Yield a warning for each link to a manifest, which its author takes to be applied."""
        if isinstance(files, SourceFiles):
            for path in self.repository.below(folder):
                if path.endswith((".yaml", ".yml")) and self.repository.is_link(path):
                    yield Failure("Flux does not get a symbolic link, and so leaves it out", path)

    def _build(
        self, files: Files, folder: str, by: FluxObject | None, variables: PostBuildVariables | None
    ) -> FluxTree:
        inputs = KustomizeInputs(files, drop_remote=True)
        path = kustomization_in(files, folder)
        spec = dig_map(by.body, "spec") if by else {}
        links: tuple[Failure, ...] = ()
        if path is None:
            path = posixpath.normpath(f"{folder}/{KUSTOMIZATIONS[0]}")
            documents = [{"resources": manifests_below(files, folder)}]
            links = tuple(self._linked_manifests(files, folder))
        else:
            documents = inputs.documents(files.read(path) or b"", path)
        own = dig_map(documents, 0)
        edited = with_flux_settings(own, spec, files, folder, self.target.flux)
        inputs.add_kustomization(path, yamlwrite.dump(edited).encode())
        self.used.update(map(files.member, inputs.files))
        if isinstance(files, SourceFiles) and not inputs.refused:
            self.folders[folder] = files
        flags = "--load-restrictor", "LoadRestrictionsNone"
        built = build_folder(inputs, folder, variables, self.target.flux, *flags)
        if built.objects and not inputs.dropped:
            self.patches.try_on(inputs, folder, flags, (path, by))
        dropped_keys = tuple(
            Failure(f"Flux ignores the key {key}{hint}", files.member(path), inputs.line(path, key))
            for key, hint in unknown_keys(own).items()
        )
        # What fails in the kustomization that Flux writes has no line in a file.
        unwritten = {files.member(folder)} | ({path} if files.read(path) is None else set())
        failures = tuple(
            self._about(by, one.message) if by and one.member in unwritten else one
            for one in built.failures
        )
        # A patch may be for an object of the remote base.
        unsure = failures if inputs.dropped and not inputs.refused and not built.objects else ()
        common = {k: v for k, v in dig_map(spec, "commonMetadata").items() if isinstance(v, dict)}
        objects = tuple(
            replace(o, body=merge(o.body, {"metadata": common}), applied_by=_key(by)) if by else o
            for o in built.objects
        )
        warnings = built.warnings + dropped_keys + links
        return FluxTree(objects, () if unsure else failures, (*inputs.dropped, *unsure), warnings)


def _has_variables(kustomization: FluxObject, stores: Stores) -> bool:
    return all(
        find_store(stores, dig_text(one, "kind"), kustomization.namespace, dig_text(one, "name"))
        for one in dig_list(kustomization.body, "spec", "postBuild", "substituteFrom")
    )


def _depends_on_any(kustomization: FluxObject, others: Iterable[tuple[str, str]]) -> bool:
    return not set(kustomization.depends_on).isdisjoint(others)


def _key(found: FluxObject) -> tuple[str, str]:
    return found.namespace, found.name


def _path(kustomization: FluxObject) -> str:
    """Flux reads a path from the root of its source, and lets none lead above that."""
    written = dig_text(kustomization.body, "spec", "path").lstrip("/")
    return posixpath.normpath(f"/{written}").lstrip("/") or "."


def _source_of(kustomization: FluxObject) -> ObjectReference:
    return reference_to(dig(kustomization.body, "spec", "sourceRef"), kustomization.namespace)


def _address(source: FluxObject | None) -> str:
    """Return a git URL without what differs between its https and ssh forms."""
    url = dig_text(source.body, "spec", "url") if source else ""
    return url.rpartition("://")[2].rpartition("@")[2].rstrip("/").removesuffix(".git").lower()


def _without_repeats(objects: Iterable[FluxObject]) -> tuple[FluxObject, ...]:
    """Two Kustomizations may apply the very same object."""
    kept: dict[ObjectReference, list[FluxObject]] = {}
    for found in objects:
        same_name = kept.setdefault((found.kind, *_key(found)), [])
        if all(other.body != found.body for other in same_name):
            same_name.append(found)
    return tuple(found for same_name in kept.values() for found in same_name)
