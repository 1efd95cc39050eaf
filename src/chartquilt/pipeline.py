"""The stages of a build, in order. Each runs when it is first asked for.

sources -> patches -> charts --+
                               +-> tarball
releases, manifests -> flux ---+
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from chartquilt.base import cache, parallel, progress, tools
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.bundle import metadata, version, write
from chartquilt.flux.images import ImageRecord
from chartquilt.flux.manifests import Manifests, read_inputs, write_manifests
from chartquilt.patches.series import Series, read_series
from chartquilt.project.project import Project
from chartquilt.sources.arrange import Arranged, arrangement
from chartquilt.sources.load import Sources

if TYPE_CHECKING:
    from chartquilt.charts.chart import Chart
    from chartquilt.flux.confighash import ConfigHashes
    from chartquilt.patches.apply import Patched


@dataclass(frozen=True)
class Options:
    """What the command line adds to the configuration."""

    name: str | None = None
    version: str | None = None
    images: ImageRecord = ImageRecord()  # noqa: RUF009
    patch_dependencies: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def ignores(self, chart: Chart) -> bool:
        """Patterns match the archive's name, as in build-helm-charts.sh, or the chart's."""
        return any(fnmatchcase(n, p) for p in self.ignore for n in (chart.file_name, chart.name))


class Build:
    """One build of a project. `trees` stand in for sources as they are after patching."""

    def __init__(
        self,
        project: Project,
        options: Options | None = None,
        *,
        trees: Mapping[str, Tree] | None = None,
        sources: Sources | None = None,
    ) -> None:
        self.project = project
        self.options = options or Options()
        self.trees = trees or {}
        self.sources = sources or Sources(project)
        self.name = self.options.name or project.config.app.name
        self.version = self.options.version or project.config.app.version
        self.file_name = write.tarball_name(self.name, self.version)
        names = project.config.sources
        with progress.stage("read"):
            self.series = {
                name: Series(name) if name in self.trees else read_series(project, name)
                for name in names
            }
            self.arrangements = {name: arrangement(project, name) for name in names}
            self.manifest_inputs = read_inputs(project)
            self.own_metadata = metadata.read_metadata(project)
            self.plugins = write.read_plugins(project)
            self.time = version.build_time(project)

    def key(self, *more: object) -> str:
        """The digest of every input. It takes in the pins that this build has made so far."""
        config = self.project.config
        sources = [
            (
                self.trees[name] if name in self.trees else self.sources.identity(name),
                (series.digest, series.file, series.unlisted, [e.file for e in series.entries]),
                self.arrangements[name].digest,
            )
            for name, series in self.series.items()
        ]
        if any(release.config_hash for release in config.releases.values()):
            more += tools.helm(config.target.helm).version, tools.kustomize().version
        files = self.manifest_inputs, self.own_metadata, self.plugins, self.sources.digest_of_lock()
        return cache.key(config, self.options, sources, files, self.time, more)

    @lazy
    def patched(self) -> dict[str, Patched]:
        from chartquilt.patches.apply import apply_series

        def patch(name: str) -> Patched:
            tree = self.trees[name] if name in self.trees else self.sources.tree(name)
            return apply_series(tree, self.series[name], self.project.config.sources[name].fuzz)

        with progress.stage("sources and patches"):
            done = parallel.each(patch, self.series, "patching sources")
        return dict(zip(self.series, done, strict=True))

    @lazy
    def arranged(self) -> dict[str, Arranged]:
        return {name: self.arrangements[name].apply(p.tree) for name, p in self.patched.items()}

    @lazy
    def charts(self) -> tuple[Chart, ...]:
        """Every chart, those that ``--ignore`` keeps out of the tarball included."""
        from chartquilt.charts.assemble import assemble

        trees = {name: arranged.tree for name, arranged in self.arranged.items()}
        with progress.stage("charts"):
            return assemble(self.project, trees, self.sources.dependency)

    @lazy
    def archives(self) -> dict[str, bytes]:
        from chartquilt.charts.chart import archive

        kept = [chart for chart in self.charts if not self.options.ignores(chart)]
        with progress.stage("charts"):
            packed = parallel.each(archive, kept, "packaging charts")
        return {chart.file_name: data for chart, data in zip(kept, packed, strict=True)}

    @lazy
    def manifests(self) -> Manifests:
        plain = self._manifests({})
        hashed = [
            key for key, release in self.project.config.releases.items() if release.config_hash
        ]
        if not hashed:
            return plain
        from chartquilt.render.hashes import hashes_of

        with progress.stage("config hashes"):
            hashes = hashes_of(self._pack(plain), self.project.config.target, hashed)
        return self._manifests(hashes)

    @lazy
    def tarball(self) -> bytes:
        data = cache.get(self.key("tarball"))
        if data is None:
            data = self._pack(self.manifests)
            cache.put(self.key("tarball"), data)
        return data

    def _manifests(self, hashes: Mapping[str, ConfigHashes]) -> Manifests:
        versions = {chart.name: chart.version for chart in self.charts}
        with progress.stage("manifests"):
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

    def _pack(self, manifests: Manifests) -> bytes:
        charts = self.archives
        with progress.stage("tarball"):
            filled = metadata.write_metadata(
                self.project,
                self.own_metadata,
                name=self.name,
                version=self.version,
                patch_dependencies=self.options.patch_dependencies,
                build_time=self.time,
            )
            return write.write_bundle(
                metadata=filled,
                charts=charts,
                manifests=manifests.tree,
                plugins=self.plugins,
                build_time=self.time,
            )
