"""What version 0.1.0 did with a `Bundle`, which is now a `Tarball` and its `Application`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from chartquilt.application import Application, Provenance
from chartquilt.base import cache, parallel
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.registry import Rule, rules_with
from chartquilt.checks.run import run_checks
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.outputs.starlingx import StarlingXOutput
from chartquilt.patches.series import files_used_by, locate
from chartquilt.pipeline import Pipeline
from chartquilt.project.config import TargetSettings
from chartquilt.project.project import Project
from chartquilt.render import installation
from chartquilt.render.hashes import config_hashes_of
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject, FluxTree
from chartquilt.render.release import Release, read_releases
from chartquilt.render.target import Target
from chartquilt.render.values import Layer, Stores, Values, merge_values
from chartquilt.starlingx.rules.archive import archive_rule
from chartquilt.starlingx.tarball import Tarball, open_tarball, read_tarball
from chartquilt.workspace import Workspace


@dataclass(frozen=True)
class Bundle:
    """Serves wherever a `Tarball` or an `Application` is wanted."""

    name: str
    digest: str
    files: Tree = field(repr=False)
    members: tuple[str, ...] = field(repr=False)

    @lazy
    def application(self) -> Application:
        return Tarball(self.name, self.files, self.members).application

    @property
    def metadata(self) -> dict[str, Any]:
        return self.application.metadata

    @property
    def manifests(self) -> Tree:
        return self.application.manifests

    @property
    def charts(self) -> Any:
        return self.application.charts

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.application, name)


def read_bundle(data: bytes, name: str) -> Bundle:
    tarball = read_tarball(data, name)
    return Bundle(name, cache.sha256(data), tarball.files, tarball.members)


def open_bundle(path: str | Path) -> Bundle:
    tarball = open_tarball(path)
    return Bundle(
        tarball.name, cache.sha256(Path(path).read_bytes()), tarball.files, tarball.members
    )


@dataclass(frozen=True)
class Profile:
    name: str | None = None
    layers: Mapping[str, Layer] = field(default_factory=dict)


PLAIN = Profile()


def read_app(
    bundle: Bundle, target: Target, profile: Profile = PLAIN, external: Collection[str] = ()
) -> Installation:
    app = installation.read_app(cast(Application, bundle), target, external=external)
    return replace(
        app, profile=profile.name, releases=find_releases(bundle, app.flux, profile.layers)
    )


def find_releases(
    bundle: Bundle, flux: FluxTree, profile: Mapping[str, Layer]
) -> tuple[Release, ...]:
    layers = {name: [layer] for name, layer in profile.items()}
    return read_releases(cast(Application, bundle), flux, layers)


def gather_values(
    release: FluxObject, stores: Stores, manifests: Tree, profile: Layer | None
) -> Values:
    return merge_values(release, stores, manifests, [profile] if profile else [])


def hashes_of(
    tarball: bytes, target: TargetSettings, names: Collection[str]
) -> dict[str, ConfigHashes]:
    return config_hashes_of(read_tarball(tarball, "application.tgz").application, target, names)


def all_rules() -> list[Rule]:
    return rules_with(StarlingXOutput.rules())


def check(
    apps: Sequence[Installation],
    project: Project | None = None,
    provenance: Provenance | None = None,
    notes: Iterable[Finding] | None = None,
) -> Report:
    given = apps[0].application
    own = [archive_rule(cast(Tarball, given))] if hasattr(given, "members") else []
    known = [replace(app, provenance=provenance) for app in apps]
    return run_checks(known, [*all_rules(), *own], project, notes)


def restore_members() -> None:
    """`Build` made a tarball, and `Subject` held one."""

    def tarball(build: Pipeline) -> bytes:
        return cast(StarlingXOutput, build.output).pack(build.application)

    def archives(build: Pipeline) -> dict[str, bytes]:
        return {chart.member.removeprefix("charts/"): chart.data for chart in build.packaged}

    def bundle(workspace: Workspace) -> Any:
        if build := workspace.build:
            return read_bundle(tarball(build), build.output.label)
        given = cast(Tarball, workspace._tarball)
        if isinstance(given, Bundle):
            return given
        return Bundle(given.name, given.files.digest, given.files, given.members)

    members: dict[tuple[type, str], Any] = {
        (Pipeline, "tarball"): lazy(tarball),
        (Pipeline, "archives"): lazy(archives),
        (Pipeline, "file_name"): property(lambda build: build.output.label),
        (Workspace, "bundle"): lazy(bundle),
    }
    for name in ("name", "version", "manifest_inputs", "own_metadata", "plugins", "time"):
        members[Pipeline, name] = property(attrgetter(f"output.{name}"))
    for (kind, name), member in members.items():
        setattr(kind, name, member)


def beside(work: Callable[[], Any], other: Callable[[], object], label: str) -> Any:
    return parallel.each(lambda job: job(), [work, other], label, extra=1)[0]


def used_by_others(project: Project, own: Path) -> set[Path]:
    others = (source for source in project.config.sources if locate(project, source) != own)
    return {path for other in others for path in files_used_by(project, other)}
