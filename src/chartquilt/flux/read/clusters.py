"""Find the folders at which Flux starts in a repository, for ``init``."""

from __future__ import annotations

import os
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.flux.read.files import TreeFiles
from chartquilt.flux.read.kustomization import KUSTOMIZATIONS, KustomizeInputs
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig_text


def configs_for(config: Path) -> Tree:
    """Return a configuration for each cluster in the folder of `config`, by its file's name.

    The first gets the name of `config`. The result is empty where there is no Flux repository.
    """
    clusters = find_clusters(_yaml_files(config.parent))
    files: dict[str, str] = {}
    for folder in clusters:
        name = f"{config.stem}.{posixpath.basename(folder)}{config.suffix}"
        if name in files:
            name = f"{config.stem}.{folder.replace('/', '-')}{config.suffix}"
        files[name if files else config.name] = (
            f"format: 1\noutput: flux\nmanifests: {yamlwrite.quote(folder)}\n"
            '# Name the cluster\'s versions, as in: target: {kubernetes: "1.34", flux: "2.8.8"}\n'
        )
    return Tree.of(files)


def find_clusters(files: Tree) -> list[str]:
    """Return the folders that hold Flux's Kustomizations, and that no other one leads to.

    Without any Kustomization, it is the folder that holds the HelmReleases.
    """
    objects = [(path, body) for path, file in files.items() for body in _flux_objects(file.data)]
    applied = [
        (path, posixpath.normpath(dig_text(body, "spec", "path").lstrip("/")))
        for path, body in objects
        if body["kind"] == "Kustomization"
    ]
    if not applied:
        releases = [_folder(path) for path, body in objects if body["kind"] == "HelmRelease"]
        return [posixpath.commonpath(releases) or "."] if releases else []
    # After `flux bootstrap`, a cluster's folder holds the Kustomization that applies it.
    bootstrapped = {folder for path, folder in applied if _lies_in(path, folder) and folder != "."}
    targets = {folder for _, folder in applied} - {"."}
    reached = KustomizeInputs(TreeFiles(files))
    for path in files:
        is_applied = any(_lies_in(path, folder) for folder in targets)
        if is_applied and posixpath.basename(path) in KUSTOMIZATIONS:
            reached.add_folder(_folder(path))
    found = bootstrapped | {
        _folder(path)
        for path, _ in applied
        if path not in reached.files and not any(_lies_in(path, folder) for folder in targets)
    }
    return sorted(one for one in found if not any(_lies_in(one, top) for top in found - {one}))


def _lies_in(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")


def _folder(path: str) -> str:
    return posixpath.dirname(path) or "."


def _flux_objects(data: bytes) -> list[dict[str, Any]]:
    if b".toolkit.fluxcd.io/" in data:
        with suppress(ChartquiltError):
            bodies = [one.data for one in yamlread.load_all(data, "", scalars.kustomize)]
            kinds = (one for one in bodies if dig_text(one, "kind"))
            return [one for one in kinds if ".toolkit.fluxcd.io/" in dig_text(one, "apiVersion")]
    return []


def _yaml_files(root: Path) -> Tree:
    files = {}
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name != "build"]
        for path in (Path(parent, name) for name in names):
            if path.name.endswith((".yaml", ".yml", "Kustomization")) and path.is_file():
                with suppress(ChartquiltError):
                    files[path.relative_to(root).as_posix()] = disk.read_file(path)
    return Tree.of(files)
