"""What StarlingX asks of the manifests when an application is uploaded."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from chartquilt.application import MANIFESTS, Application
from chartquilt.base.errors import ChartquiltError
from chartquilt.checks import locator
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.flux.write.manifests import REPOSITORY
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.starlingx.rules.bundle.image_values import image_value_findings
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_text, spell_path

_ROOT = f"{MANIFESTS}/kustomization.yaml"
_REPOSITORY = f"{MANIFESTS}/{REPOSITORY}"
_REQUIRED: tuple[KeyPath, ...] = (
    ("spec", "releaseName"),
    ("spec", "chart", "spec", "chart"),
    ("spec", "chart", "spec", "version"),
    ("spec", "valuesFrom"),
    ("metadata", "namespace"),
)


def manifest_findings(app: Installation) -> Iterator[Finding]:
    application = app.application
    missing = [member for member in (_ROOT, _REPOSITORY) if member not in application.files]
    yield from (
        Finding(f"{member} is missing", locations=(Location(member),)) for member in missing
    )
    if _REPOSITORY not in missing:
        yield from _repository(application)
    if _ROOT not in missing:
        yield from _layout(application)
        yield from _dividers_and_names(app)
        yield from image_value_findings(app)
    for release in app.releases:
        for path, message, severity in _release(app, release):
            finding = about_manifest(app, release, path, message, severity)
            # Upload refuses these whether or not the release is disabled.
            yield replace(finding, release=None) if release.disabled else finding


def _documents(application: Application, member: str) -> list[yamlread.Document]:
    try:
        return yamlread.load_all(application.files[member].data, member, scalars.kustomize)
    except ChartquiltError:
        return []  # The flux rule has kustomize's message for it.


def _repository(application: Application) -> Iterator[Finding]:
    for document in _documents(application, _REPOSITORY)[:1]:
        url = dig_text(document.data, "spec", "url")
        locations = (locator.in_member(application, _REPOSITORY, ("spec", "url")),)
        repository = dig_text(application.metadata, "helm_repo") or "starlingx"
        if not dig_text(document.data, "metadata", "name"):
            yield Finding("the HelmRepository has no metadata.name", locations=locations)
        if not url.endswith(("/starlingx", "/stx-platform")):
            message = "the HelmRepository's URL must end in /starlingx or /stx-platform"
            yield Finding(message, locations=locations)
        elif not url.endswith(f"/{repository}"):
            message = f"charts are uploaded to {repository} (helm_repo), but the URL names another"
            yield Finding(message, locations=locations)


def _layout(application: Application) -> Iterator[Finding]:
    documents = _documents(application, _ROOT)
    for second in documents[1:2]:
        yield Finding(
            "the root kustomization must be one document", locations=(Location(_ROOT, second.line),)
        )
    for index, entry in enumerate(dig_list(documents[0].data, "resources") if documents else ()):
        if entry == "base":
            continue
        folder = posixpath.normpath(f"{MANIFESTS}/{entry}")
        for name in ("kustomization.yaml", "helmrelease.yaml"):
            if f"{folder}/{name}" not in application.files:
                yield Finding(
                    f"{entry} must be a folder with a {name}, as must every resource but base",
                    locations=(locator.in_member(application, _ROOT, ("resources", index)),),
                )
                break
        else:
            member = f"{folder}/helmrelease.yaml"
            for second in _documents(application, member)[1:2]:
                message = "StarlingX keeps only the first document of helmrelease.yaml"
                yield Finding(message, locations=(Location(member, second.line),))


def _dividers_and_names(app: Installation) -> Iterator[Finding]:
    """Yield each value with ``---`` in it, and each name that several HelmReleases have."""
    for found in app.flux.objects:
        if b"---" in msgspec.json.encode(found.body):
            roots = locator.roots_of(app.application.files[found.member].data)
            lines = [node.line for root in roots for _, node in root.walk() if "---" in node.text]
            yield Finding(
                "StarlingX splits kustomize's output at every '---', also within a value\n"
                "move the text into an overrides file, which travels as base64",
                object=f"{found.kind}/{found.name}",
                locations=(Location(found.member, lines[0] if lines else None),),
            )
    for name, times in Counter(release.name for release in app.releases).items():
        if times > 1:
            last = [release for release in app.releases if release.name == name][-1]
            message = f"{times} HelmReleases are called {name}; StarlingX needs unique names"
            yield replace(about_manifest(app, last, ("metadata", "name"), message), release=None)


def _release(app: Installation, release: Release) -> Iterator[tuple[KeyPath, str, Severity]]:
    """Yield the path, message and severity for each thing that upload misses in a HelmRelease."""
    written = [one.data for one in _documents(app.application, release.manifest.member)]
    for path in _REQUIRED:
        if not dig(release.manifest.body, *path):
            yield path, f"StarlingX requires {spell_path(path)}", "error"
        elif path[0] == "spec" and written and not any(dig(one, *path) for one in written):
            message = f"StarlingX reads {spell_path(path)} from helmrelease.yaml, before any patch"
            yield path, message, "error"
    at = "spec", "valuesFrom"
    keys = [dig_text(entry, "valuesKey") for entry in dig_list(release.manifest.body, *at)]
    for index in (index for index, key in enumerate(keys) if not key):
        yield (*at, index), "StarlingX requires a valuesKey in each entry of valuesFrom", "error"
    folder = posixpath.dirname(release.manifest.member)
    static = [key for key in keys if key.endswith("static-overrides.yaml")]
    if keys and not static:
        yield at, "one entry of valuesFrom must name a *-static-overrides.yaml", "error"
    elif static and f"{folder}/{static[0]}" not in app.application.files:
        yield at, f"{static[0]} must lie beside helmrelease.yaml", "error"
    if keys and not any(re.search(r"system-overrides\.yaml$", key) for key in keys):
        yield at, "without a *-system-overrides.yaml, StarlingX drops users' overrides", "warning"
    first = next(other for other in app.releases if other.chart_name == release.chart_name)
    if release.chart_name and first.namespace != release.namespace:
        message = f"StarlingX looks up namespaces by chart, and takes {first.name}'s for this one"
        yield ("metadata", "namespace"), message, "warning"
