"""The settings that an application's package, a plugin's and a chart's each give."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.makefile import read_makefile
from chartquilt.debian.packages import VERSION_FILE, Package, read_text, read_yaml
from chartquilt.debian.recipe import read_recipe
from chartquilt.debian.sources import add_sources
from chartquilt.debian.tokens import APP_NAME, APP_VERSION, CHART_VERSION
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_text

STAND_IN_VERSION = "1.0-0"
"""The application's version, where it starts with a release of StarlingX that is not known."""

_FILLED_BY_THE_BUILD = (APP_NAME, APP_VERSION, CHART_VERSION)
_TOKEN = re.compile(r"@\w+@|\w*REPLACE\w*")


def source_settings(
    draft: ConfigDraft, package: Package, manifests: Path | None = None
) -> dict[str, dict[str, Any]]:
    """Return the package's sources by name, and add its tokens, notes and faults to `draft`.

    A package has several sources if its charts lie in several places or get different versions.
    `manifests` are the application's.
    """
    own = replace(draft, sources={})
    recipe = read_recipe(package.rules, package.helper())
    texts = cache(partial(_manifest_texts, manifests))
    for token, value in recipe.tokens.items():
        if token not in _FILLED_BY_THE_BUILD:
            own.token(token, _token_value(package, texts, token, value))
    add_sources(own, package, recipe, is_main=manifests_of(package) is not None)
    return own.sources


def plugin_settings(draft: ConfigDraft, package: Package) -> dict[str, Any]:
    """Return the entry of `app.plugins` for the Python project that the package builds."""
    if package.root is None:
        return {}
    path, version = draft.label(package.root), package.rules.value("PBR_VERSION")
    if not version and package.platform:
        draft.note(f"app.plugins: no PBR_VERSION for {path} is found; the usual form is taken")
        version = f"{package.platform}.{PLACEHOLDER}"
    if not version:
        draft.note(f"app.plugins: the version of {path} is not known; it follows app.version")
    return {"path": path, **draft.counted(package, version=version)}


def manifests_of(package: Package) -> Path | None:
    """Return the folder of Flux manifests, which only an application's own package has."""
    places = [package.root / name for name in ("fluxcd-manifests", "manifests") if package.root]
    return next((place for place in places if (place / "kustomization.yaml").is_file()), None)


def app_settings(
    draft: ConfigDraft, main: Package, manifests: Path
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the section `app`, and our tokens by the metadata's own for name and version."""
    places = [manifests.parent / "files" / "metadata.yaml", manifests.parent / "metadata.yaml"]
    file = next((place for place in places if place.is_file()), None)
    # No YAML text may start with @, so the tokens are hidden from the parser.
    text = read_text(file).replace("@", "\u24d0") if file else ""
    metadata = yamlread.load(text, os.path.relpath(file or "."), scalars.as_typed)
    given, named = {}, {}
    keys = {"app_name": APP_NAME, "app_version": APP_VERSION}
    for key, ours in keys.items():
        value = dig_text(metadata, key).replace("\u24d0", "@")
        given[key] = "" if _TOKEN.search(value) else value
        if _TOKEN.fullmatch(value) and value != ours:
            named[value] = ours
    name = given["app_name"] or main.rules.value("APP_NAME")
    if not name:
        draft.note("app.name: not found; the package's name stands in")
    app = {
        "name": name or main.folder.name,
        **draft.counted(main, version=_app_version(draft, main, given["app_version"])),
        "namespace": dig_text(read_yaml(manifests / "kustomization.yaml"), "namespace"),
        "metadata": draft.label(file) if file else "",
    }
    return {key: value for key, value in app.items() if value}, named


def _app_version(draft: ConfigDraft, main: Package, in_metadata: str) -> str:
    if known := _released(main.top) or in_metadata or main.rules.value("APP_VERSION"):
        return known
    if main.platform:
        draft.note("app.version: not found in the rules; the platform's usual form is taken")
        return f"{main.platform}-{PLACEHOLDER}"
    draft.note(
        f"app.version: it starts with the platform's release, so {STAND_IN_VERSION} stands in; "
        "set target.platform"
    )
    return STAND_IN_VERSION


def _released(top: Path) -> str | None:
    """The version that StarlingX's build-helm-charts.sh would give."""
    file = top / VERSION_FILE
    variables = read_makefile(read_text(file) if file.is_file() else "")
    version, release = (variables.value(name) or "" for name in ("VERSION", "RELEASE"))
    return re.sub("[\"']", "", f"{version}-{release or 0}") if version else None


def _token_value(
    package: Package, manifests: Callable[[], dict[Path, str]], token: str, value: str | None
) -> str | None:
    """Return a token's value. One that changes with each commit can only be one of the build's."""
    if value is not None and PLACEHOLDER not in value:
        return value
    if value is not None and value == package.rules.value("APP_VERSION"):
        return APP_VERSION
    uses = [
        file.name == "helmrelease.yaml" and line.replace('"', "").split() == ["version:", token]
        for file, text in manifests().items()
        if token in text
        for line in text.splitlines()
        if token in line
    ]
    return CHART_VERSION if uses and all(uses) else None


def _manifest_texts(folder: Path | None) -> dict[Path, str]:
    if folder is None:
        return {}
    return {file: read_text(file) for file in folder.rglob("*.yaml") if file.is_file()}
