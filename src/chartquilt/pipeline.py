"""The stages of a build, in order. Each runs when it is first asked for.

sources -> patches -> charts --+
                               +-> Application -> output
releases, manifests -> flux ---+
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from chartquilt.application import Application, Provenance
from chartquilt.base import cache, parallel, progress
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.assemble import assemble, warn_of_unquoted_versions
from chartquilt.charts.chart import Chart
from chartquilt.charts.opening import load_upstream
from chartquilt.charts.packaged import PackagedChart, package
from chartquilt.flux.write.manifests import Manifests
from chartquilt.outputs.output import Options, output_type
from chartquilt.patches.apply import Patched, apply_series
from chartquilt.patches.series import Series, read_series
from chartquilt.project.objects import object_files
from chartquilt.project.project import Project
from chartquilt.project.revisions import with_revisions
from chartquilt.render.hashes import config_hashes_of
from chartquilt.sources.arrange import Arranged, arrangement
from chartquilt.sources.load import Sources
from chartquilt.tools import binaries


class Pipeline:
    """One build of a project. `trees` stand in for sources as they are after patching."""

    def __init__(
        self,
        project: Project,
        options: Options | None = None,
        *,
        trees: Mapping[str, Tree] | None = None,
        sources: Sources | None = None,
    ) -> None:
        self.options = options or Options()
        is_own_version = not (self.options.version or self.options.version_file)
        self.project = project = with_revisions(project, app=is_own_version)
        self.trees = trees or {}
        self.sources = sources or Sources(project)
        names = project.config.sources
        with progress.stage("read"):
            self.output = output_type(project.config.output)(project, self.options, self.sources)
            self.series = {
                name: Series(name) if name in self.trees else read_series(project, name)
                for name in names
            }
            self.arrangements = {name: arrangement(project, name) for name in names}

    def key(self, *more: object) -> str:
        """Return the digest of every input.

        It takes in the pins that this build has made so far.
        """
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
            used = binaries.helm(config.target.helm).version, binaries.kustomize().version
            more += used, object_files(self.project)
        files = self.output.inputs, self.output.version, self.sources.digest_of_lock()
        # What these come to is among the output's inputs, so a build and a validation share a key.
        options = replace(self.options, version=None, version_file=None, label=None, run_code=False)
        return cache.key(config, options, sources, files, more)

    @lazy
    def patched(self) -> dict[str, Patched]:
        """Each source with its series applied, by name."""

        def tree(name: str) -> Tree:
            if name in self.trees:
                return self.trees[name]
            return load_upstream(self.sources, self.series[name])

        with progress.stage("sources and patches"):
            trees = parallel.in_threads(tree, self.series, "reading sources")
            done = [
                apply_series(upstream, series, self.project.config.sources[name].fuzz)
                for upstream, (name, series) in zip(trees, self.series.items(), strict=True)
            ]
        return dict(zip(self.series, done, strict=True))

    @lazy
    def arranged(self) -> dict[str, Arranged]:
        """Each source after `copy`, `append`, `rename` and `exclude`, by name."""
        return {name: self.arrangements[name].apply(p.tree) for name, p in self.patched.items()}

    @lazy
    def charts(self) -> tuple[Chart, ...]:
        """Every chart, those that ``--ignore`` keeps out of the application included."""
        arranged = self.arranged
        with progress.stage("charts"):
            charts = assemble(self.project, arranged, self.sources.dependency)
        for chart in charts:
            warn_of_unquoted_versions(self.project, chart, arranged[chart.source].tree)
        return charts

    @lazy
    def packaged(self) -> list[PackagedChart]:
        """The archives of the charts that are not ignored."""
        kept = [chart for chart in self.charts if not self.options.ignores(chart)]
        with progress.stage("charts"):
            done = parallel.in_threads(package, kept, "packaging charts")
        return sorted(done, key=lambda chart: chart.member)

    @lazy
    def manifests(self) -> Manifests:
        """The Flux manifests, with config hashes where a release asks for them."""
        charts, config = self.charts, self.project.config
        with progress.stage("manifests"):
            plain = self.output.manifests(charts, {})
        hashed = [name for name, release in config.releases.items() if release.config_hash]
        if not hashed:
            return plain
        with progress.stage("config hashes"):
            unhashed = self.output.application(self.packaged, plain)
            hashes = config_hashes_of(unhashed, config.target, hashed, project=self.project)
            return self.output.manifests(charts, hashes)

    @lazy
    def application(self) -> Application:
        """The whole application, from the cache if no input has changed."""

        def made() -> Application:
            return self.output.application(self.packaged, self.manifests)

        return cache.memo(lambda: self.key("application"), Application, made)

    @property
    def provenance(self) -> Provenance:
        """The result of each stage, by which a finding is traced to its patch."""
        stages = self.patched, self.arranged, self.charts, self.manifests
        return Provenance(self.project, *stages, self.output.own_metadata, self.series)
