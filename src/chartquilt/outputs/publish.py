"""Publish charts and manifests. A version, once published, is never given other content."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chartquilt.application import Application
from chartquilt.base import cache, parallel, progress, semver, settings
from chartquilt.base.errors import ChartquiltError, UsageError, together
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.charts.read import read_chart
from chartquilt.outputs import publish_folder
from chartquilt.outputs.flux import FluxOutput
from chartquilt.outputs.output import Output
from chartquilt.outputs.publish_artifact import FluxArtifact
from chartquilt.outputs.publish_folder import file_name
from chartquilt.project.project import Project
from chartquilt.sources.pulled import Absent, Pulled
from chartquilt.sources.registry import Registry
from chartquilt.tools.download import public


@dataclass(frozen=True)
class Published:
    """A chart, or the manifests, at the destination."""

    address: str
    is_new: bool
    pinned: str = ""
    """In a registry: ``HOST/PATH/NAME@sha256:...``, as cosign takes it."""
    is_chart: bool = True


def default_destination(project: Project | None) -> str | Path:
    """Return the project's `repository`."""
    repository = project.config.repository if project else None
    if project and repository and not repository.startswith("oci://"):
        raise project.error(
            ("repository",),
            "is no oci:// address, so nothing can be pushed to it",
            next="write oci:// before a registry, or give --to the folder that a web server serves",
        )
    return destination(repository)


def has_two_columns(output: Output | None) -> bool:
    """Return whether digests stay off standard output: scripts read StarlingX's as two words a
    line.
    """
    return output is None or output.project.config.output == "starlingx"


def destination(to: str | None) -> str | Path:
    """Return what ``--to`` names: a registry's address, or a folder."""
    usage = "give --to oci://HOST/PATH, or a folder to write a Helm repository in"
    if not to:
        raise UsageError("where to?", next=f"{usage}; or set repository")
    if to.startswith("oci://"):
        if settings.current().offline:
            raise UsageError(f"--offline forbids a push to {public(to)}")
        return to
    if "://" in to and not to.startswith(("file:///", "file://localhost/")):
        raise UsageError(f"charts cannot be published to {public(to)}", next=usage)
    folder = Path(unquote(urlsplit(to).path) if "://" in to else to)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--to names {folder}, which is not a folder")
    return folder


def publish(
    application: Application, to: str | Path, helm: int, output: Output | None = None
) -> Iterator[Published]:
    """Publish the application's own charts, then the manifests that `output` generated.

    Everything is compared with what is there before the first is written.
    """
    flux = output if isinstance(output, FluxOutput) and application.manifests else None
    charts = _charts_of(application)
    if not charts and not (flux and isinstance(to, str)):
        raise ChartquiltError("there are no charts of its own to publish", file=application.name)
    if isinstance(to, str):
        registry = Registry(to, helm)
        artifact = _artifact(registry, flux, application.manifests) if flux else None
        yield from _to_registry(charts, registry, artifact)
        return
    if flux:
        progress.say("a folder takes only the charts; build-helm-charts writes the manifests")
    with publish_folder.opened(to) as folder:
        held = [folder.holding(chart) for chart in charts]
        _refuse_changes(charts, held, str(to))
        archives = {file_name(c): old or c.data for c, old in zip(charts, held, strict=True)}
        folder.add(archives, helm)
    yield from (
        Published(str(to / name), not old) for name, old in zip(archives, held, strict=True)
    )


def _artifact(registry: Registry, output: FluxOutput, manifests: Tree) -> FluxArtifact:
    output.require_settings()
    config = output.project.config
    if (config.repository or "").rstrip("/") != registry.address:
        progress.warn(
            f"the manifests take their charts from {public(config.repository or '')}, "
            f"not from {registry.address}"
        )
    artifact = FluxArtifact(registry, output.name, output.version, manifests, config.target.flux)
    if not artifact.is_in_version_range:
        progress.say(
            f"Flux finds the manifests with --tag={artifact.tag}, and not with --tag-semver='*'; "
            "for that, write an app.version such as 1.0.0"
        )
    return artifact


def _to_registry(
    charts: Sequence[PackagedChart], registry: Registry, artifact: FluxArtifact | None
) -> Iterator[Published]:
    def holding(chart: PackagedChart) -> Pulled | None:
        try:
            pulled = registry.pull(chart.name, chart.version)
        except Absent:
            return None
        return pulled if pulled.version == chart.version else None

    def pinned(name: str, digest: str) -> str:
        return digest and f"{registry.address.removeprefix('oci://')}/{name}@{digest}"

    held = parallel.in_threads(holding, charts, "comparing charts", extra=2)
    _refuse_changes(charts, [old.data if old else None for old in held], registry.address)
    known = _known_digest(artifact) if artifact else None
    for chart, old in zip(charts, held, strict=True):
        digest = old.oci_digest if old else registry.push(file_name(chart), chart.data)
        address = f"{registry.address}/{chart.name}:{chart.version}"
        yield Published(address, old is None, pinned(chart.name, digest))
    # The manifests come last, so that Flux never reads them before their charts are there.
    if artifact:
        digest = known or artifact.push()
        yield Published(artifact.address, not known, pinned(artifact.name, digest), is_chart=False)


def _known_digest(artifact: FluxArtifact) -> str | None:
    """Return the digest of the artifact where the registry has it.

    Other files there are an error.
    """
    if (published := artifact.published()) is None:
        return None
    theirs, digest = published
    if paths := _differing(artifact.files, theirs):
        raise ChartquiltError(
            f"{artifact.address} is already published with other manifests",
            details=[f"published {digest}", _listed(paths)],
            next="raise app.version, or put {revision} in it; nothing was published",
        )
    return digest


def _charts_of(application: Application) -> list[PackagedChart]:
    charts: dict[str, PackagedChart] = {}
    for chart in application.charts:
        where = f"{application.name}:{chart.member}"
        if chart.error:
            raise ChartquiltError(chart.error, file=where)
        if not re.fullmatch(r"\w[\w.-]*", chart.name) or not semver.Version.parse(chart.version):
            raise ChartquiltError(
                f"no chart can be published as {chart.name!r} {chart.version!r}", file=where
            )
        first = charts.setdefault(file_name(chart), chart)
        if _differences(chart, first.data):
            raise ChartquiltError(f"{first.member} is {file_name(chart)} too", file=where)
    return list(charts.values())


def _refuse_changes(charts: Sequence[PackagedChart], held: Sequence[bytes | None], to: str) -> None:
    errors = [
        ChartquiltError(
            f"{to} already has {chart.name} {chart.version} with other content",
            details=[
                f"published sha256 {cache.sha256(old)}",
                f"ours      sha256 {chart.digest}",
                _listed(paths),
            ],
            next="stamp a new version with the source's `version`; nothing was published",
        )
        for chart, old in zip(charts, held, strict=True)
        if old is not None and (paths := _differences(chart, old))
    ]
    if errors:
        raise together(errors)


def _differences(chart: PackagedChart, archive: bytes) -> list[str]:
    """Return the files that differ. Another packer or zlib gives other bytes for the same chart."""
    if archive == chart.data:
        return []
    try:
        theirs = all_files(read_chart(archive, file_name(chart)))
    except ChartquiltError:
        return ["the whole archive"]
    return _differing(all_files(chart.loaded), theirs)


def _differing(ours: Tree, theirs: Tree) -> list[str]:
    one, other = ({path: file.data for path, file in tree.items()} for tree in (ours, theirs))
    return sorted(path for path in {*one, *other} if one.get(path) != other.get(path))


def _listed(paths: Sequence[str]) -> str:
    return f"they differ in {', '.join(paths[:5])}{', ...' if paths[5:] else ''}"
