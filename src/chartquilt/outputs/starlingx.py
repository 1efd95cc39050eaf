"""``output: starlingx``: one application tarball."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from chartquilt.application import Application
from chartquilt.base import cache, disk, progress
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.rule import Rule
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.write.inputs import read_inputs
from chartquilt.flux.write.manifests import Manifests
from chartquilt.outputs.chart_versions import write_with_versions
from chartquilt.outputs.output import Options, Output
from chartquilt.project.project import Project
from chartquilt.project.version import build_time
from chartquilt.render.installation import Installation
from chartquilt.render.platform import Platform
from chartquilt.sources.load import Sources
from chartquilt.starlingx import metadata, tarball
from chartquilt.starlingx.images import downloads
from chartquilt.starlingx.manifests import write_manifests
from chartquilt.starlingx.platform import platform_of
from chartquilt.starlingx.plugins import read_plugins, unlisted_plugins
from chartquilt.starlingx.rules import starlingx_rules


class StarlingXOutput(Output):
    """This output writes one StarlingX application tarball."""

    noun = "tarball"

    def __init__(self, project: Project, options: Options, sources: Sources) -> None:
        super().__init__(project, options, sources)
        self.label = tarball.tarball_name(self.name, self.version)
        self.manifest_inputs = read_inputs(project)
        self.own_metadata = metadata.read_metadata(project)
        self.plugins = read_plugins(project, build=options.run_code, app_version=self.version)
        self.time = build_time(project)

    @property
    def inputs(self) -> object:
        plugins = self.plugins, unlisted_plugins(self.project)
        return self.manifest_inputs, self.own_metadata, plugins, self.time

    def manifests(self, charts: Sequence[Chart], hashes: Mapping[str, ConfigHashes]) -> Manifests:
        def write(versions: Mapping[str, str]) -> Manifests:
            return write_manifests(
                self.project,
                self.manifest_inputs,
                app_name=self.name,
                app_version=self.version,
                helm_repo=metadata.helm_repo(self.project, self.own_metadata),
                charts=versions,
                images=self.options.images,
                hashes=hashes,
            )

        return write_with_versions(charts, self.options, write)

    def application(self, charts: Sequence[PackagedChart], manifests: Manifests) -> Application:
        filled = metadata.write_metadata(
            self.project,
            self.own_metadata,
            name=self.name,
            version=self.version,
            patch_dependencies=self.options.patch_dependencies,
            build_time=self.time,
        )
        return tarball.application_of(self.label, charts, manifests.tree, filled, self.plugins)

    def pack(self, application: Application) -> bytes:
        """Return the tarball's bytes."""

        def write() -> bytes:
            return tarball.write_tarball(
                metadata=application.metadata_file or b"",
                charts={c.member.removeprefix("charts/"): c.data for c in application.charts},
                manifests=application.manifests,
                plugins=application.plugins,
                build_time=self.time,
            )

        with progress.stage("tarball"):
            return cache.memo(cache.key("tarball", application.digest, self.time), bytes, write)

    def write(self, application: Application, *, rejected: bool) -> Path:
        folder = ["rejected"] if rejected else []
        path = self.project.output(*folder, self.label)
        disk.write_atomic(path, self.pack(application))
        progress.detail("./checksum.md5")  # The one member that the application lacks.
        if not rejected:
            self.project.output("rejected", self.label).unlink(missing_ok=True)
        return path

    @staticmethod
    def rules() -> list[Rule]:
        return starlingx_rules()

    @staticmethod
    def platform(app: Installation) -> Platform:
        return platform_of(app)

    @staticmethod
    def downloads(app: Installation) -> Callable[[str], bool]:
        return downloads(app)


OUTPUT = StarlingXOutput
