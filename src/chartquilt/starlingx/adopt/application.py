"""A chartquilt.yaml for an existing StarlingX application, whose files stay where they are."""

from __future__ import annotations

import os
import posixpath
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chartquilt.base.errors import UsageError
from chartquilt.starlingx import named_tokens
from chartquilt.starlingx.adopt.layout import Layout, lay_out
from chartquilt.starlingx.adopt.makefile import RecipeLine, read_makefile
from chartquilt.starlingx.adopt.packages import Package, find_packages, read_text, read_yaml
from chartquilt.starlingx.adopt.recipe import Packaging, Recipe, read_recipe
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig_text

_MAKES_CHARTS = re.compile(r"lib/helm|helm package|applications/helm")
_FILLED_BY_THE_BUILD = (named_tokens.APP_NAME, named_tokens.APP_VERSION, named_tokens.CHART_VERSION)
_VERSION_FILE = "helm-charts-release-info.inc"


@dataclass(frozen=True)
class Adoption:
    text: str
    """The configuration, which starts with the notes as a comment."""
    notes: tuple[str, ...]
    """What could not be inferred, each with what to do about it."""


def adopt(top: Path, home: Path) -> Adoption:
    """The application in the repository `top`, for a chartquilt.yaml in the folder `home`."""
    if not top.is_dir():
        raise UsageError(f"--starlingx names {top}, which is not a folder")
    packages = find_packages(top.resolve())
    applications = [(one, found) for one in packages if (found := _manifests(one))]
    if not applications:
        raise UsageError(
            f"{top} holds no StarlingX application",
            details=["no package (debian/**/meta_data.yaml) has fluxcd-manifests/ or manifests/"],
            next="name the root of the application's repository",
        )
    (main, manifests), *others = applications
    draft = _ConfigDraft(home.resolve())
    for other, _ in others:
        draft.note(f"{draft.label(other.folder)} is a second application, and is left out")
        packages.remove(other)
    app = draft.app(top.resolve(), main, manifests)
    for package in packages:
        if "k8sapp" in package.folder.name and package.root:
            draft.note(
                f"app.plugins: build the wheel of {draft.label(package.root)}, and name it there"
            )
        elif package is main or _MAKES_CHARTS.search(package.rules_text):
            draft.add(package, is_main=package is main)
    return draft.finish(app, manifests)


def _manifests(package: Package) -> Path | None:
    places = [package.root / name for name in ("fluxcd-manifests", "manifests") if package.root]
    return next((place for place in places if (place / "kustomization.yaml").is_file()), None)


@dataclass
class _ConfigDraft:
    home: Path
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    tokens: dict[str, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def label(self, path: Path) -> str:
        return os.path.relpath(path, self.home)

    def note(self, text: str) -> None:
        # YAML allows only printable characters, in a comment too.
        text = "".join(sign if sign.isprintable() else "?" for sign in " ".join(text.split()))
        if text not in self.notes:
            self.notes.append(text)

    def app(self, top: Path, main: Package, manifests: Path) -> dict[str, str]:
        places = [manifests.parent / "files" / "metadata.yaml", manifests.parent / "metadata.yaml"]
        file = next((place for place in places if place.is_file()), None)
        metadata = file and read_yaml(file)
        name, version = (
            "" if "REPLACE" in value else value
            for value in (dig_text(metadata, key) for key in ("app_name", "app_version"))
        )
        name = name or main.rules.value("APP_NAME") or ""
        if not name:
            self.note("app.name: not found; the package's name stands in")
        version = _released(top) or version or main.rules.value("APP_VERSION") or ""
        if not version:
            self.note("app.version: the platform's build decides it; 1.0-0 stands in")
        app = {
            "name": name or main.folder.name,
            "version": version or "1.0-0",
            "namespace": dig_text(read_yaml(manifests / "kustomization.yaml"), "namespace"),
            "metadata": self.label(file) if file else "",
        }
        return {key: value for key, value in app.items() if value}

    def add(self, package: Package, *, is_main: bool) -> None:
        recipe = read_recipe(package.rules, package.helper())
        for token, value in recipe.tokens.items():
            if token not in _FILLED_BY_THE_BUILD:
                self.token(token, value)
        for chart in recipe.charts:
            self.chart(package, recipe, chart)
        if not recipe.charts and not is_main and (origin := self.origin(package)):
            name = self.source(package.folder.name, origin)
            self.note(f"sources.{name}.charts: not found in the rules; every chart is taken")
        self.steps(package, recipe.unknown)

    def token(self, token: str, value: str | None) -> None:
        if self.tokens.setdefault(token, value) != value:
            self.tokens[token] = None  # The packages disagree, and a token has one value.

    def steps(self, package: Package, steps: list[RecipeLine]) -> None:
        for step in steps:
            place = f"{self.label(package.rules_file)}:{step.line}"
            self.note(f"{place}: a shell step that is not carried over: {step.text}")

    def origin(self, package: Package) -> dict[str, str]:
        """The settings that fetch and patch the package's build folder."""
        url, digest = (dig_text(package.meta, "dl_path", key) for key in ("url", "sha256sum"))
        if url and re.fullmatch(r"[0-9a-fA-F]{64}", digest):
            origin = {"archive": url, "sha256": digest}
        elif package.root:
            origin = {"path": self.label(package.root)}
        else:
            lacks = "sha256sum for its dl_path" if url else "dl_path, nor a src_path that is here"
            file = self.label(package.debian / "meta_data.yaml")
            self.note(f"sources: add one for {package.folder.name}; {file} has no {lacks}")
            return {}
        return origin | self.series(package)

    def series(self, package: Package) -> dict[str, str]:
        places = [
            package.debian / folder / "series" for folder in ("deb_folder/patches", "patches")
        ]
        found = [self.label(place) for place in places if place.is_file()]
        for second in found[1:]:
            self.note(f"{second}: a second series, which is not carried over")
        return {"patches": found[0]} if found else {}

    def chart(self, package: Package, recipe: Recipe, chart: Packaging) -> None:
        def supplied(path: str) -> str | None:
            found = package.supplied(path)
            return self.label(found) if found else None

        layout = lay_out(chart, recipe.moves, supplied)
        self.steps(package, layout.unknown)
        if not self.lies_apart(package, layout):
            name, origin = package.folder.name, self.origin(package)
        elif place := package.supplied(layout.folder):
            root = place.parents[layout.folder.count("/")]
            name, origin = place.name, {"path": self.label(root), **self.series(package)}
        else:
            self.elsewhere(package, layout.folder, chart)
            return
        if not origin:
            return
        name = self.source(name, origin | self.stamps(package, chart))
        self.arrange(self.sources[name], package, layout)
        if chart.version and "dpkg-parsechangelog" in package.rules_text:
            self.note(f"sources.{name}.version: the old build adds a count of commits; check it")

    def lies_apart(self, package: Package, layout: Layout) -> bool:
        """Whether src_files, rather than the package's own folder or archive, bring the chart."""
        file = posixpath.normpath(f"{layout.folder}/Chart.yaml")
        if file in layout.copy or (package.root and (package.root / file).is_file()):
            return False
        return any(supply.name == layout.folder.split("/")[0] for supply in package.supplies)

    def elsewhere(self, package: Package, folder: str, chart: Packaging) -> None:
        first = folder.partition("/")[0]
        given = [one.given for one in package.supplies if one.name == first][-1]
        settings = {
            "path": posixpath.dirname(given.rstrip("/")),
            **self.series(package),
            "charts": f"[{folder}]",
            **self.stamps(package, chart),
        }
        self.note(
            f"sources: add one for {posixpath.basename(folder)}, which lies in another repository: "
            + ", ".join(f"{key}: {value}" for key, value in settings.items())
        )

    def stamps(self, package: Package, chart: Packaging) -> dict[str, str]:
        # A cut that is written for a version of two numbers gets "stx" from one of three.
        version = re.sub(r"\.stx$", lambda _: f".{package.revision}", chart.version or "")
        stamps = {"version": version, "appVersion": chart.app_version}
        return {key: value for key, value in stamps.items() if value}

    def source(self, wanted: str, settings: dict[str, str]) -> str:
        """The name of the source with `settings`, which is added if need be."""
        for name, source in self.sources.items():
            if settings == {key: one for key, one in source.items() if isinstance(one, str)}:
                return name
        stem = re.sub(r"[^\w.+-]|^\W", "_", wanted)
        names = [stem, *(f"{stem}-{number + 2}" for number in range(len(self.sources)))]
        name = next(name for name in names if name not in self.sources)
        self.sources[name] = dict(settings)
        return name

    def arrange(self, source: dict[str, Any], package: Package, layout: Layout) -> None:
        copies = {
            target: given
            for target, given in layout.copy.items()
            if not (package.root and given == self.label(package.root / target))
        }
        for key, entries in (("copy", copies), ("rename", layout.rename)):
            if entries:
                source.setdefault(key, {}).update(entries)
        for key, items in (("exclude", layout.exclude), ("charts", [layout.folder])):
            if items:
                source[key] = list(dict.fromkeys([*source.get(key, ()), *items]))

    def finish(self, app: dict[str, str], manifests: Path) -> Adoption:
        if missing := [token for token, value in self.tokens.items() if value is None]:
            self.note(f"tokens: give values for {', '.join(missing)}")
        if not self.sources:
            self.note("sources: none was found; add at least one")
        known = {token: value for token, value in self.tokens.items() if value is not None}
        sections = [
            {"format": 1, "app": app},
            *([{"tokens": known}] if known else []),
            {"sources": self.sources},
            {"manifests": self.label(manifests)},
        ]
        text = "\n".join(filter(None, [self.comment(), *map(yamlwrite.dump, sections)]))
        return Adoption(text, tuple(self.notes))

    def comment(self) -> str:
        wrapper = textwrap.TextWrapper(
            100, "# - ", "#   ", break_long_words=False, break_on_hyphens=False
        )
        lines = [wrapper.fill(note) + "\n" for note in self.notes]
        return "".join(["# Left to do by hand:\n", *lines]) if lines else ""


def _released(top: Path) -> str | None:
    """The version that StarlingX's build-helm-charts.sh would give."""
    file = top / _VERSION_FILE
    variables = read_makefile(read_text(file) if file.is_file() else "")
    version, release = (variables.value(name) or "" for name in ("VERSION", "RELEASE"))
    return re.sub("[\"']", "", f"{version}-{release or 0}") if version else None
