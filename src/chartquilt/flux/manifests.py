"""Write fluxcd-manifests/: the hand-written tree and the generated releases, filled in."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode, encoding_of
from chartquilt.base.tokens import replace_tokens
from chartquilt.base.tree import Tree
from chartquilt.flux import generated, named_tokens
from chartquilt.flux.image_records import ImageRecord, rewrite_images
from chartquilt.flux.inputs import ManifestInputs
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.project.project import Project
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_text

if TYPE_CHECKING:
    from chartquilt.flux.jinja import Templates


_YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class ManifestOrigin:
    """Where a person changes a manifest."""

    file: str
    line: int | None = None
    """None where the lines of the two files correspond."""


@dataclass(frozen=True)
class Manifests:
    tree: Tree
    """Relative to fluxcd-manifests/."""
    origins: Mapping[str, ManifestOrigin]


def write_manifests(
    project: Project,
    inputs: ManifestInputs,
    *,
    app_name: str,
    app_version: str,
    helm_repo: str,
    charts: Mapping[str, str],
    images: ImageRecord,
    hashes: Mapping[str, ConfigHashes] = MappingProxyType({}),
) -> Manifests:
    """The manifests for `charts` (name to version), with tokens and images replaced."""
    variables = {
        "app": {"name": app_name, "version": app_version, "namespace": project.config.namespace},
        "helm_repo": helm_repo,
        "charts": dict(sorted(charts.items())),
        "releases": list(project.config.releases),
    }
    named = {
        named_tokens.APP_NAME: app_name,
        named_tokens.APP_VERSION: app_version,
        named_tokens.HELM_REPO: helm_repo,
    }
    draft = _ManifestSet(project, inputs, variables, named)
    draft.add_handwritten()
    if project.config.releases:
        draft.add_releases(hashes)
    labels = {path: draft.label(path) for path in draft.texts}
    texts = named_tokens.fill_chart_versions(draft.texts, labels, charts)
    files = {
        path: draft.marks[path] + rewrite_images(text, labels[path], images).encode()
        for path, text in texts.items()
    }
    return Manifests(Tree.of(draft.others | files), draft.origins)


class _ManifestSet:
    """The manifests so far, with the tokens replaced that are the same in every file."""

    def __init__(
        self,
        project: Project,
        inputs: ManifestInputs,
        variables: dict[str, Any],
        named: Mapping[str, str],
    ) -> None:
        self.project = project
        self.inputs = inputs
        self.variables = variables
        self.named = named
        self.texts: dict[str, str] = {}
        self.marks: dict[str, bytes] = {}
        self.others: dict[str, bytes] = {}
        self.origins: dict[str, ManifestOrigin] = {}
        self._templates: Templates | None = None

    @property
    def templates(self) -> Templates:
        from chartquilt.flux.jinja import Templates

        if self._templates is None:
            folder = self.in_project(self.project.config.templates or "")
            self._templates = Templates(self.inputs.templates, folder)
        return self._templates

    def in_project(self, *parts: str) -> str:
        return self.project.label(self.project.root.joinpath(*parts))

    def setting(self, *keys: str) -> ManifestOrigin:
        return ManifestOrigin(self.project.file.name, self.project.nodes.line_of(*keys))

    def label(self, path: str) -> str:
        """The name under which a line of the manifest `path` means something."""
        origin = self.origins[path]
        return origin.file if origin.line is None else f"fluxcd-manifests/{path}"

    def add(self, path: str, data: bytes, origin: ManifestOrigin) -> None:
        if path in self.origins:
            raise ChartquiltError(
                f"gives {path}, and so does {self.origins[path].file}",
                file=origin.file,
                line=origin.line,
                next="remove one of the two",
            )
        self.origins[path] = origin
        label, tokens = self.label(path), self.project.config.tokens
        # StarlingX reads manifests as UTF-8.
        if path.endswith(_YAML) and encoding_of(data) != "utf-8":
            data = decode(data, label).encode()
        data = replace_tokens(data, tokens, label)
        if path.endswith(_YAML):
            self.marks[path] = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
            self.texts[path] = named_tokens.fill(decode(data, label), label, self.named)
        else:
            self.others[path] = replace_tokens(data, self.named, label)

    def read(self, path: str, *keys: str) -> str:
        if path not in self.texts:
            return ""
        data = yamlread.load(self.texts[path], self.label(path), scalars.as_typed)
        return dig_text(data, *keys)

    def add_handwritten(self) -> None:
        for path, (data, _) in self.inputs.handwritten.items():
            label = self.in_project(self.project.config.manifests or "", path)
            if not path.endswith(".j2"):
                self.add(path, data, ManifestOrigin(label))
                continue
            output = self.templates.render_file(data, label, self.variables).encode()
            line = None if output.count(b"\n") == data.count(b"\n") else 1
            self.add(path.removesuffix(".j2"), output, ManifestOrigin(label, line))

    def add_releases(self, hashes: Mapping[str, ConfigHashes]) -> None:
        config = self.project.config
        # kustomize puts everything into the root's namespace, whatever the folders say.
        forced = self.read(generated.ROOT, "namespace")
        namespace = self.variables["app"]["namespace"] = forced or config.namespace
        if config.app.namespace not in (None, namespace):
            raise self.project.error(
                ("app", "namespace"),
                f"differs from the namespace {forced!r} of {self.label(generated.ROOT)}",
                next="make the two equal",
            )
        self.add_frame()
        home = self.read("base/kustomization.yaml", "namespace")
        home = forced or home or self.read(generated.REPOSITORY, "metadata", "namespace")
        name = self.read(generated.REPOSITORY, "metadata", "name") or self.variables["helm_repo"]
        self.variables["repository"] = {"name": name, "namespace": home or namespace}
        for name in config.releases:
            self.add_release(name, hashes.get(name, ConfigHashes()))

    def add_frame(self) -> None:
        """The base and the root kustomization, as far as the hand-written tree lacks them."""
        missing = {} if any(path.startswith("base/") for path in self.origins) else generated.BASE
        if generated.ROOT in self.texts:
            self.texts[generated.ROOT] = generated.join_root(
                self.texts[generated.ROOT],
                self.label(generated.ROOT),
                ["base", *self.project.config.releases],
            )
        else:
            folders = [p.partition("/")[0] for p in self.texts if _is_release(p)]
            self.variables["releases"] = [*folders, *self.project.config.releases]
            missing = {**missing, generated.ROOT: "root-kustomization.yaml.j2"}
        for path, template in missing.items():
            origin = self.setting("releases" if path == generated.ROOT else "app")
            self.add(path, self.templates.render(template, self.variables).encode(), origin)

    def add_release(self, name: str, hashes: ConfigHashes) -> None:
        if any(path.partition("/")[0] == name for path in self.origins):
            raise self.project.error(
                ("releases", name),
                "has the name of a folder or file that the manifests already hold",
                next="rename the release, or remove the hand-written one",
            )
        release, origin = self.project.config.releases[name], self.setting("releases", name)
        files = generated.release_files(self.templates, self.variables, name, release, hashes)
        for file, text in files.items():
            self.add(f"{name}/{file}", text.encode(), origin)
        static = f"{name}/{name}-static-overrides.yaml"
        if release.values:
            self.add(
                static,
                self.inputs.values[name].data,
                ManifestOrigin(self.in_project(release.values)),
            )
        else:
            # StarlingX looks keys up in this file, so it must hold a map.
            self.add(static, b"{}\n", origin)
        self.add(f"{name}/{name}-system-overrides.yaml", b"", origin)


def _is_release(path: str) -> bool:
    return path.partition("/")[2] == "helmrelease.yaml"
