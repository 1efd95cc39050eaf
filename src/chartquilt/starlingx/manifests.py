"""Write fluxcd-manifests/ as StarlingX needs it: the hand-written tree and generated releases."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from chartquilt.base.tokens import replace_tokens
from chartquilt.debian.tokens import APP_NAME, APP_VERSION, HELM_REPO
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.write import generated
from chartquilt.flux.write.image_records import ImageRecord
from chartquilt.flux.write.inputs import ManifestInputs
from chartquilt.flux.write.manifest_set import ManifestSet
from chartquilt.flux.write.manifests import REPOSITORY, ManifestOrigin, Manifests
from chartquilt.project.project import Project
from chartquilt.starlingx import named_tokens
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_text

_TEMPLATES = Path(__file__).with_name("templates")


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
    """Return the manifests for `charts` (name to version), with tokens and images replaced."""
    draft = _TarballManifests(
        project, inputs, _TEMPLATES, app_name=app_name, app_version=app_version, charts=charts
    )
    draft.variables["helm_repo"] = helm_repo
    draft.add_handwritten()
    if project.config.releases:
        draft.add_releases(hashes)
    labels = {path: draft.label(path) for path in draft.texts}
    draft.texts = named_tokens.fill_chart_versions(draft.texts, labels, charts)
    return draft.finish(images)


class _TarballManifests(ManifestSet):
    """Adds StarlingX's named tokens, its two overrides files, and the hand-written tree."""

    def add(self, path: str, data: bytes, origin: ManifestOrigin) -> None:
        super().add(path, data, origin)
        named = {
            APP_NAME: self.variables["app"]["name"],
            APP_VERSION: self.variables["app"]["version"],
            HELM_REPO: self.variables["helm_repo"],
        }
        if path in self.texts:
            self.texts[path] = named_tokens.fill(self.texts[path], self.label(path), named)
        else:
            self.others[path] = replace_tokens(self.others[path], named, self.label(path))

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
        self.add_base_and_root()
        home = self.read("base/kustomization.yaml", "namespace")
        home = forced or home or self.read(REPOSITORY, "metadata", "namespace")
        name = self.read(REPOSITORY, "metadata", "name") or self.variables["helm_repo"]
        self.variables["repository"] = {"name": name, "namespace": home or namespace}
        for name in config.releases:
            overrides = f"{name}-static-overrides.yaml"
            self.add_release(name, hashes.get(name, ConfigHashes()), overrides)
            self.add(f"{name}/{name}-system-overrides.yaml", b"", self.setting("releases", name))

    def add_base_and_root(self) -> None:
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
            self.add_template(path, template, origin)


def _is_release(path: str) -> bool:
    return path.partition("/")[2] == "helmrelease.yaml"
