"""Values on which StarlingX's search for images fails, or which it mistakes for images."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from chartquilt.application import MANIFESTS
from chartquilt.checks import locator
from chartquilt.checks.about import about_release
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.kube.images import image_problem, split_image
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.starlingx import images
from chartquilt.yaml.data import KeyPath, merge, spell_path

_ValueProblems = Iterator[tuple[KeyPath, str, Severity]]


def image_value_findings(app: Installation) -> Iterator[Finding]:
    for release in app.releases:
        chart, static = images.searched_chart(app, release), images.static_overrides(release)
        defaults = images.default_image_keys(chart) if chart else {}
        overrides = static.data if static else {}
        picked = images.image_keys(static.data) if static else {}
        problems = list(_conflicts(defaults, overrides, picked, ()))
        for path, problem, severity in problems or _shapes(merge(defaults, picked), ()):
            location = locator.in_values(release, path) or Location(release.manifest.member)
            yield about_release(release, location, f"{spell_path(path)} {problem}", severity)
    if not app.flux.failures:
        yield from _no_image(app)


def _conflicts(
    defaults: dict[str, Any], overrides: dict[str, Any], picked: dict[str, Any], path: KeyPath
) -> _ValueProblems:
    """Yield each key at which StarlingX fails to merge the overrides into the chart's values.

    `defaults` and `picked` are the image keys of the chart's values and of `overrides`.
    """
    for key in (key for key in defaults if key in overrides):
        default, given, here = defaults[key], overrides[key], (*path, key)
        if isinstance(default, dict) and isinstance(given, dict):
            below = picked.get(key)
            yield from _conflicts(default, given, below if isinstance(below, dict) else {}, here)
        elif isinstance(default, dict) and default and key not in picked:
            problem = "is no map, but the chart's default holds an image or tag"
            yield here, f"{problem}\nStarlingX fails to merge them; leave the key out", "error"
        elif isinstance(given, dict) and picked.get(key):
            problem = "is a map, but the chart's default is not"
            cure = "StarlingX fails to merge them; patch the default to {}"
            yield here, f"{problem}\n{cure}", "error"


def _shapes(values: dict[str, Any], path: KeyPath) -> _ValueProblems:
    """Yield each image value whose form StarlingX fails on or misreads."""
    for key, value in values.items():
        if isinstance(value, dict):
            here = (*path, key)
            if key.lower() == "images":
                yield from _images_map(value, here)
            if "registry" not in value or "repository" not in value:
                yield from _shapes(value, here)
            elif not isinstance(value["repository"], str):
                problem = "must be text beside registry, or StarlingX fails to add its own"
                yield (*here, "repository"), problem, "error"


def _images_map(value: dict[str, Any], path: KeyPath) -> _ValueProblems:
    has_tags = "tags" in value
    if has_tags and not isinstance(value["tags"], dict):
        yield (*path, "tags"), "must be a map, or StarlingX fails to list the images", "error"
        return
    at, entries = ((*path, "tags"), value["tags"]) if has_tags else (path, value)
    cure = "" if has_tags else f"\nit takes every value for an image unless {path[-1]} has tags"
    for key, entry in entries.items():
        if isinstance(entry, dict) and not has_tags:
            changed = list(_rewritten(entry, (*at, key)))
            for first, text in changed[:1]:
                more = f" (and {len(changed) - 1} more beside it)" if changed[1:] else ""
                new = f"{images.LOCAL_REGISTRY}/docker.io/{text}"
                yield first, f"is {text}, which StarlingX changes to {new}{more}{cure}", "warning"
        elif entry and not isinstance(entry, str):
            yield (*at, key), f"must be text, or StarlingX fails to list the images{cure}", "error"
        elif entry and not has_tags and "/" not in entry and split_image(entry).tag is None:
            severity: Severity = "error" if image_problem(entry) else "warning"
            yield (*at, key), f"is {entry}, which StarlingX tries to download{cure}", severity


def _rewritten(values: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """The texts that are no image, and before which StarlingX puts its registry all the same."""
    if "registry" in values and "repository" in values:
        return
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _rewritten(value, (*path, key))
        elif key not in ("image", "name", "repository", *images.TAG_KEYS) and (
            value and isinstance(value, str) and "/" not in value
        ):
            yield (*path, key), value


def _no_image(app: Installation) -> Iterator[Finding]:
    unread = (
        r.values.problems or not r.chart or r.chart.readable_defaults is None for r in app.releases
    )
    # What cannot be read is reported, and may hold the images.
    if images.has_downloads(app) or any(unread):
        return
    cause = "name one in values.yaml or the static overrides; it needs a tag, as in image: name:1.0"
    for release in filter(_has_default_image, app.releases):
        if release.chart and not images.searched_chart(app, release):
            cause = (
                f"it does not read {release.chart.name}'s values.yaml, as the release has another "
                f"name and the version {release.chart.version} is no plain X.Y.Z; "
                "name an image in the static overrides"
            )
    yield Finding(
        "StarlingX finds no image in any release's values, and refuses such an application\n"
        + (cause if app.releases else "the root kustomization lists no release under resources"),
        # A plugin's overrides, which are made at upload, may still name one.
        severity="warning" if app.application.plugins else "error",
        locations=(Location(f"{MANIFESTS}/kustomization.yaml"),),
    )


def _has_default_image(release: Release) -> bool:
    defaults = release.chart.defaults if release.chart else {}
    return any(images.images_in(merge(defaults, release.values.data)))
