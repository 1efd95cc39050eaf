"""The manifests that `releases` gives: a folder for each, the base, and the root kustomization."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.postrender.patches import post_renderer
from chartquilt.flux.write.jinja import Templates
from chartquilt.flux.write.manifests import NO_VERSION, REPOSITORY
from chartquilt.project.config import ReleaseSettings
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig, dig_list
from chartquilt.yaml.edit import with_value

ROOT = "kustomization.yaml"
ROOT_TEMPLATE = "root-kustomization.yaml.j2"

BASE = {
    "base/kustomization.yaml": "base-kustomization.yaml.j2",
    REPOSITORY: "helmrepository.yaml.j2",
    "base/namespace.yaml": "namespace.yaml.j2",
}

_HELMRELEASE = "helmrelease.yaml.j2"


def release_files(
    templates: Templates,
    variables: Mapping[str, Any],
    name: str,
    release: ReleaseSettings,
    hashes: ConfigHashes,
) -> dict[str, str]:
    """Return the kustomization and the HelmRelease of one release, by their names in its folder."""
    variables = release_variables(variables, name, release)
    return {
        "kustomization.yaml": templates.render("release-kustomization.yaml.j2", variables),
        "helmrelease.yaml": _with_settings(
            templates.render(_HELMRELEASE, variables),
            f"{templates.label(_HELMRELEASE)} (rendered for {name})",
            release,
            hashes if release.config_hash else ConfigHashes(),
        ),
    }


def release_variables(
    variables: Mapping[str, Any], name: str, release: ReleaseSettings
) -> dict[str, Any]:
    """Return what the templates of one release see."""
    chart = release.chart or name
    version = variables["charts"].get(chart, NO_VERSION)
    own = {"name": name, "chart": chart, "version": version, "depends_on": release.depends_on}
    return {**variables, "release": own}


def join_root(text: str, file: str, folders: list[str]) -> str:
    """Return a hand-written root kustomization, with `folders` among its resources."""
    data = _map_in(text, file)
    listed = dig_list(data, "resources")
    known = {str(entry).removeprefix("./").rstrip("/") for entry in listed}
    resources = [*listed, *(folder for folder in folders if folder not in known)]
    return with_value(text, file, ["resources"], resources, scalars.kustomize)


def _with_settings(text: str, file: str, release: ReleaseSettings, hashes: ConfigHashes) -> str:
    """Settings are laid over the template's output, so a user's template gets them for free."""
    ours = post_renderer(release.node_selector, release.pod_labels, hashes)
    if not release.spec and not ours:
        return text
    spec = dict(release.spec)
    data = _map_in(text, file)
    if ours or dig_list(spec, "postRenderers"):
        before = dig_list(data, "spec", "postRenderers") + dig_list(spec, "postRenderers")
        # One that is no list stays, for validation to report.
        if isinstance(spec.get("postRenderers"), list | None):
            spec["postRenderers"] = [*before, ours] if ours else before
    for path, value in _changes(dig(data, "spec"), spec, ("spec",)):
        text = with_value(text, file, path, value, scalars.kustomize)
    return text


def _changes(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Maps merge; lists and scalars replace; null removes."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from _changes(old.get(key), value, (*path, key))
    else:
        yield path, new


def _map_in(text: str, file: str) -> dict[str, Any]:
    data = yamlread.load(text, file, scalars.kustomize)
    if not isinstance(data, dict | None):
        raise ChartquiltError("must be a map of keys to values", file=file)
    return data or {}
