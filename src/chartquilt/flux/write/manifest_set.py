"""A set of manifests while an output writes it: files from templates and from the project."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.text import decode, is_utf8
from chartquilt.base.tokens import replace_tokens
from chartquilt.base.tree import Tree
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.write import generated
from chartquilt.flux.write.image_records import ImageRecord, rewrite_images
from chartquilt.flux.write.inputs import ManifestInputs
from chartquilt.flux.write.jinja import Templates
from chartquilt.flux.write.manifests import ManifestOrigin, Manifests
from chartquilt.project.project import Project

YAML = (".yaml", ".yml")


class ManifestSet:
    """The manifests so far, with the project's tokens replaced.

    `built_in` is the folder of the output's templates.
    """

    def __init__(
        self,
        project: Project,
        inputs: ManifestInputs,
        built_in: Path,
        *,
        app_name: str,
        app_version: str,
        charts: Mapping[str, str],
    ) -> None:
        self.project = project
        self.inputs = inputs
        self.variables: dict[str, Any] = {
            "app": {
                "name": app_name,
                "version": app_version,
                "namespace": project.config.namespace,
            },
            "charts": dict(sorted(charts.items())),
            "releases": list(project.config.releases),
        }
        """What the templates see."""
        self.texts: dict[str, str] = {}
        """The YAML files."""
        self.others: dict[str, bytes] = {}
        self.origins: dict[str, ManifestOrigin] = {}
        self._byte_order_marks: dict[str, bytes] = {}
        self._built_in = built_in

    @lazy
    def templates(self) -> Templates:
        """The built-in templates, with the project's over them."""
        folder = self.in_project(self.project.config.templates or "")
        return Templates(self.inputs.templates, folder, self._built_in)

    def in_project(self, *parts: str) -> str:
        """Return a path within the project as messages show it."""
        return self.project.label(self.project.root.joinpath(*parts))

    def setting(self, *keys: str) -> ManifestOrigin:
        """Return the origin of a manifest that the setting `keys` gives."""
        return ManifestOrigin(self.project.file.name, self.project.nodes.line_of(*keys))

    def label(self, path: str) -> str:
        """Return the file that an error at a line of the manifest `path` should name."""
        origin = self.origins[path]
        return origin.file if origin.line is None else f"fluxcd-manifests/{path}"

    def add(self, path: str, data: bytes, origin: ManifestOrigin) -> None:
        """Add a file with its tokens replaced. Raise an error if `path` is taken."""
        if path in self.origins:
            raise ChartquiltError(
                f"gives {path}, and so does {self.origins[path].file}",
                file=origin.file,
                line=origin.line,
                next="remove one of the two",
            )
        self.origins[path] = origin
        label = self.label(path)
        if path.endswith(YAML) and not is_utf8(data):
            data = decode(data, label).encode()
        data = replace_tokens(data, self.project.config.tokens, label)
        if path.endswith(YAML):
            marked = data.startswith(codecs.BOM_UTF8)
            self._byte_order_marks[path] = codecs.BOM_UTF8 if marked else b""
            self.texts[path] = decode(data, label)
        else:
            self.others[path] = data

    def add_template(self, path: str, template: str, origin: ManifestOrigin) -> None:
        """Add the output of `template` as the file `path`."""
        self.add(path, self.templates.render(template, self.variables).encode(), origin)

    def add_release(self, name: str, hashes: ConfigHashes, values_file: str) -> None:
        """Add a release's folder: its kustomization, its HelmRelease and its values."""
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
        values = self.inputs.values[name].data if release.values else b"{}\n"
        own = ManifestOrigin(self.in_project(release.values)) if release.values else origin
        self.add(f"{name}/{values_file}", values, own)

    def finish(self, images: ImageRecord) -> Manifests:
        """Return the manifests, with the recorded `images` in place."""
        files = {
            path: self._byte_order_marks[path]
            + rewrite_images(text, self.label(path), images).encode()
            for path, text in self.texts.items()
        }
        return Manifests(Tree.of(self.others | files), self.origins)
