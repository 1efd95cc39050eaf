"""A chartquilt.yaml for an existing StarlingX application, whose files stay where they are."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chartquilt.base.errors import UsageError
from chartquilt.debian.application import (
    app_settings,
    manifests_of,
    plugin_settings,
    source_settings,
)
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.packages import FOR_EVERY_FLAVOUR, Package, find_packages
from chartquilt.debian.syntax import require_well_formed
from chartquilt.project.inherit import free_name
from chartquilt.project.platforms import PLATFORMS, unknown_platform
from chartquilt.starlingx.plugins import is_python_project
from chartquilt.yaml import write as yamlwrite

_MAKES_CHARTS = re.compile(r"lib/helm|helm package|applications/helm")
_FLAVOURS = ("bullseye", "trixie")
_CODENAME = "@OS_CODENAME@"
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


def adopt(
    top: Path, home: Path, platform: str | None = None, flavour: str | None = None
) -> Adoption:
    """The application in the repository `top`, for a chartquilt.yaml in the folder `home`.

    `platform` is the release of StarlingX, such as 26.03, and `flavour` that of Debian.
    """
    if not top.is_dir():
        raise UsageError(f"--starlingx names {top}, which is not a folder")
    if platform not in (None, *PLATFORMS):
        raise UsageError(f"--platform {unknown_platform(str(platform))}")
    packages = find_packages(top.resolve(), platform, flavour)
    flavours = sorted({*_FLAVOURS, *(one.debian.name for one in packages)} - {*FOR_EVERY_FLAVOUR})
    if flavour is not None and flavour not in flavours:
        raise UsageError(f"--flavour takes {', '.join(flavours)}; not {flavour!r}")
    applications = [(one, found) for one in packages if (found := manifests_of(one))]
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
    settings, named = app_settings(draft, main, manifests)
    plugins = []
    sources: dict[str, dict[str, str]] = {}
    for package in packages:
        if flavour and package.debian.name not in (flavour, *FOR_EVERY_FLAVOUR):
            draft.note(f"{draft.label(package.folder)} has no flavour {flavour}")
        entry = {"debian": draft.label(package.debian)}
        if "k8sapp" in package.folder.name:
            require_well_formed(package, draft.home)
            if _is_plugin(draft, package):
                plugins.append(entry)
        elif package is main or _MAKES_CHARTS.search(package.rules_text):
            require_well_formed(package, draft.home)
            for name in source_settings(draft, package, manifests):
                sources[free_name(name, sources)] = entry
    tokens = {}
    if flavour and draft.tokens.get(_CODENAME, flavour) != flavour:
        tokens[_CODENAME] = flavour  # A package for every flavour does not tell it.
    draft.tokens |= named | tokens
    if missing := [token for token, value in draft.tokens.items() if value is None]:
        draft.note(f"tokens: give values for {', '.join(missing)}")
    if not sources:
        draft.note("sources: none was found; add at least one")
    app: dict[str, Any] = {"debian": draft.label(main.debian)}
    if plugins:
        app["plugins"] = plugins
    sections: list[dict[str, Any]] = [{"format": 1, "app": app}]
    if platform:
        sections.append({"target": {"platform": platform}})
    if tokens:
        sections.append({"tokens": tokens})
    sections.append({"sources": sources})
    parts = [draft.comment(), *map(yamlwrite.dump, sections), _external(settings["name"])]
    return Adoption("\n".join(filter(None, parts)), tuple(draft.notes))


def _is_plugin(draft: ConfigDraft, package: Package) -> bool:
    """Return whether a wheel can be built of the package, and note what is not known of it."""
    if package.root and is_python_project(package.root):
        return bool(plugin_settings(draft, package))
    place = draft.label(package.root or package.folder)
    draft.note(f"app.plugins: {place} has no setup.py or pyproject.toml; name its wheel there")
    return False


def _external(name: str) -> str:
    """Return the section `external` of the application `name`."""
    supplied = [*_FROM_THE_PLATFORM, *(() if name == "cert-manager" else _FROM_CERT_MANAGER)]
    return "# What the platform supplies.\n" + yamlwrite.dump({"external": supplied})
