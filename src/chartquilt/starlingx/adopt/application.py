"""A chartquilt.yaml for an existing StarlingX application, whose files stay where they are."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chartquilt.base.errors import UsageError
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.makefile import read_makefile
from chartquilt.debian.packages import Package, find_packages, read_text, read_yaml
from chartquilt.debian.recipe import read_recipe
from chartquilt.debian.sources import add_sources
from chartquilt.starlingx import named_tokens
from chartquilt.starlingx.metadata import STAND_IN_VERSION
from chartquilt.starlingx.plugins import is_python_project
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig_text

_MAKES_CHARTS = re.compile(r"lib/helm|helm package|applications/helm")
_FILLED_BY_THE_BUILD = (named_tokens.APP_NAME, named_tokens.APP_VERSION, named_tokens.CHART_VERSION)
_VERSION_FILE = "helm-charts-release-info.inc"
_TOKEN = re.compile(r"@\w+@|\w*REPLACE\w*")
_FROM_CERT_MANAGER = (
    "CustomResourceDefinition/certificates.cert-manager.io",
    "CustomResourceDefinition/issuers.cert-manager.io",
    "CustomResourceDefinition/clusterissuers.cert-manager.io",
    "ClusterIssuer/system-local-ca",
)
_FROM_THE_PLATFORM = ("Secret/default-registry-key",)


@dataclass(frozen=True)
class Adoption:
    text: str
    """The configuration, which starts with the notes as a comment."""
    notes: tuple[str, ...]
    """What could not be inferred, each with what to do about it."""


def adopt(top: Path, home: Path, platform: str | None = None) -> Adoption:
    """The application in the repository `top`, for a chartquilt.yaml in the folder `home`.

    `platform` is the release of StarlingX, such as 26.03.
    """
    if not top.is_dir():
        raise UsageError(f"--starlingx names {top}, which is not a folder")
    if platform is not None and not re.fullmatch(r"[0-9]+\.[0-9]+", platform):
        raise UsageError(
            f"--platform must be a release of StarlingX such as 26.03, not {platform!r}"
        )
    packages = find_packages(top.resolve(), platform)
    applications = [(one, found) for one in packages if (found := _manifests(one))]
    if not applications:
        raise UsageError(
            f"{top} holds no StarlingX application",
            details=["no package (debian/**/meta_data.yaml) has fluxcd-manifests/ or manifests/"],
            next="name the root of the application's repository",
        )
    (main, manifests), *others = applications
    draft = ConfigDraft(home.resolve())
    for other, _ in others:
        draft.note(f"{draft.label(other.folder)} is a second application, and is left out")
        packages.remove(other)
    app, named = _app(draft, main, manifests)
    for package in packages:
        if "k8sapp" in package.folder.name:
            app.setdefault("plugins", []).extend(_plugin(draft, package))
        elif package is main or _MAKES_CHARTS.search(package.rules_text):
            recipe = read_recipe(package.rules, package.helper())
            for token, value in recipe.tokens.items():
                if token not in (*_FILLED_BY_THE_BUILD, *named):
                    draft.token(token, _token_value(package, manifests, token, value))
            add_sources(draft, package, recipe, is_main=package is main)
    draft.tokens |= named
    return _finish(draft, {key: value for key, value in app.items() if value}, manifests)


def _manifests(package: Package) -> Path | None:
    places = [package.root / name for name in ("fluxcd-manifests", "manifests") if package.root]
    return next((place for place in places if (place / "kustomization.yaml").is_file()), None)


def _app(
    draft: ConfigDraft, main: Package, manifests: Path
) -> tuple[dict[str, Any], dict[str, str]]:
    """The section `app`, and the metadata's own tokens for the name and version, with ours."""
    places = [manifests.parent / "files" / "metadata.yaml", manifests.parent / "metadata.yaml"]
    file = next((place for place in places if place.is_file()), None)
    # No YAML text may start with @, so the tokens are hidden from the parser.
    text = read_text(file).replace("@", "\u24d0") if file else ""
    metadata = yamlread.load(text, os.path.relpath(file or "."), scalars.as_typed)
    given, named = {}, {}
    keys = {"app_name": named_tokens.APP_NAME, "app_version": named_tokens.APP_VERSION}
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
    return app, named


def _app_version(draft: ConfigDraft, main: Package, in_metadata: str) -> str:
    if known := _released(main.top) or in_metadata or main.rules.value("APP_VERSION"):
        return known
    if main.platform:
        draft.note("app.version: not found in the rules; the platform's usual form is taken")
        return f"{main.platform}-{PLACEHOLDER}"
    draft.note(
        f"app.version: it starts with the platform's release, so {STAND_IN_VERSION} stands in; "
        "run init again with --platform"
    )
    return STAND_IN_VERSION


def _released(top: Path) -> str | None:
    """The version that StarlingX's build-helm-charts.sh would give."""
    file = top / _VERSION_FILE
    variables = read_makefile(read_text(file) if file.is_file() else "")
    version, release = (variables.value(name) or "" for name in ("VERSION", "RELEASE"))
    return re.sub("[\"']", "", f"{version}-{release or 0}") if version else None


def _plugin(draft: ConfigDraft, package: Package) -> list[str | dict[str, Any]]:
    if package.root is None or not is_python_project(package.root):
        place = draft.label(package.root or package.folder)
        draft.note(f"app.plugins: {place} has no setup.py or pyproject.toml; name its wheel there")
        return []
    path, version = draft.label(package.root), package.rules.value("PBR_VERSION")
    if not version and package.platform:
        draft.note(f"app.plugins: no PBR_VERSION for {path} is found; the usual form is taken")
        version = f"{package.platform}.{PLACEHOLDER}"
    if not version:
        draft.note(f"app.plugins: the version of {path} is not known; it follows app.version")
        return [path]
    return [{"path": path, **draft.counted(package, version=version)}]


def _token_value(package: Package, manifests: Path, token: str, value: str | None) -> str | None:
    """A token's value. One that changes with each commit can only be a token of the build's own."""
    if value is not None and PLACEHOLDER not in value:
        return value
    if value is not None and value == package.rules.value("APP_VERSION"):
        return named_tokens.APP_VERSION
    uses = [
        file.name == "helmrelease.yaml" and line.replace('"', "").split() == ["version:", token]
        for file in sorted(manifests.rglob("*.yaml"))
        for line in (read_text(file).splitlines() if file.is_file() else ())
        if token in line
    ]
    return named_tokens.CHART_VERSION if uses and all(uses) else None


def _finish(draft: ConfigDraft, app: dict[str, Any], manifests: Path) -> Adoption:
    if missing := [token for token, value in draft.tokens.items() if value is None]:
        draft.note(f"tokens: give values for {', '.join(missing)}")
    if not draft.sources:
        draft.note("sources: none was found; add at least one")
    known = {token: value for token, value in draft.tokens.items() if value is not None}
    sections = [
        {"format": 1, "app": app},
        *([{"tokens": known}] if known else []),
        {"sources": draft.sources},
        {"manifests": draft.label(manifests)},
    ]
    supplied = [*_FROM_THE_PLATFORM, *(() if app["name"] == "cert-manager" else _FROM_CERT_MANAGER)]
    external = "# What the platform supplies.\n" + yamlwrite.dump({"external": supplied})
    text = "\n".join(filter(None, [draft.comment(), *map(yamlwrite.dump, sections), external]))
    return Adoption(text, tuple(draft.notes))
