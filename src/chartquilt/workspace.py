"""What a task works on: an application, with the project that adds a target and profiles to it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from chartquilt.application import Application, Provenance
from chartquilt.base import cache, mask, progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.charts.chart import SourcePath
from chartquilt.checks.findings import Report
from chartquilt.checks.installed import installed_rules
from chartquilt.checks.rule import Rule
from chartquilt.checks.run import run_checks
from chartquilt.checks.severity import require_known_rules
from chartquilt.outputs.output import Output, output_type
from chartquilt.pipeline import Pipeline
from chartquilt.project.config import ChecksSettings, TargetSettings
from chartquilt.project.objects import object_files
from chartquilt.project.profiles import profile_files
from chartquilt.project.project import Gap, Project, find_config, load_project
from chartquilt.render.installation import Installation, read_app
from chartquilt.render.profiles import with_profiles
from chartquilt.render.release import Release, credentials_of
from chartquilt.render.target import Target, project_targets
from chartquilt.rules import rules_with
from chartquilt.server.programs import server_note
from chartquilt.starlingx.rules.bundle import bundle, bundle_for
from chartquilt.starlingx.tarball import Tarball, open_tarball
from chartquilt.tools import binaries


class Workspace:
    """The application that `build` makes, or else that of `tarball`, perhaps with a `project`."""

    def __init__(
        self,
        build: Pipeline | None = None,
        *,
        tarball: Tarball | None = None,
        project: Project | None = None,
    ) -> None:
        self.build = build
        self.project = build.project if build else project
        self._tarball = tarball

    @classmethod
    def open(cls, config_file: str | None, tarball: str | None = None) -> Workspace:
        """Open the workspace that a task's ``--config`` and ``--tarball`` name."""
        if tarball is None:
            return cls(Pipeline(load_project(config_file)))
        opened = open_tarball(tarball)
        project = load_project(config_file) if find_config(config_file) else None
        if project and not config_file and not _describes(project, opened.application):
            progress.say(f"{project.file} is for another application, and is not applied")
            project = None
        return cls(tarball=opened, project=project)

    @property
    def application(self) -> Application:
        """The application of the build, or of the tarball."""
        source = self.build or self._tarball
        assert source is not None
        return source.application

    @property
    def output(self) -> type[Output]:
        """A tarball is StarlingX's, whatever a project beside it says."""
        return type(self.build.output) if self.build else output_type("starlingx")

    @lazy
    def targets(self) -> tuple[Target, ...]:
        """One for each version of Kubernetes."""
        return project_targets(self.project, self.application.metadata)

    @property
    def target(self) -> Target:
        """The first, which every task but validation works with alone."""
        return self.targets[0]

    @property
    def profiles(self) -> tuple[str, ...]:
        """The profiles that add to the values which every install gets."""
        config = self.project.config if self.project else None
        return tuple(p for p in config.profiles if p != config.target.profile) if config else ()

    def app(self, profile: str | None = None, target: Target | None = None) -> Installation:
        """Return the releases under `profile`; `render.installation.render_app` renders them."""
        config = self.project.config if self.project else None
        external = config.external if config else ()
        app = read_app(self.application, target or self.target, external=external)
        app = with_profiles(app, self.project, profile, strict=self.build is not None)
        if self.build and self.build.options.ignore:
            ignored = filter(self.build.options.ignores, self.build.charts)
            app = replace(app, ignored=frozenset(chart.name for chart in ignored))
        mask.learn(partial(credentials_of, app.releases))
        return app

    @property
    def gaps(self) -> tuple[Gap, ...]:
        """The files that its git revision names, and that cannot be had."""
        return self.project.gaps if self.project else ()

    def gap_of(self, release: Release) -> str:
        """Return why the release is not known as its git revision has it; empty if it is."""
        if not self.gaps or self.build is None:
            return ""
        member = release.chart.member if release.chart else None
        charts = (one for one in self.build.charts if member == f"charts/{one.file_name}")
        sources = {source for chart in charts for source, _ in chart.origins}
        for gap in self.gaps:
            if not gap.sources or sources.intersection(gap.sources):
                return gap.reason
        return ""

    def installations(
        self, provenance: Provenance | None = None, *, server: bool = False, explore: bool = False
    ) -> list[Installation]:
        """Return, on each target, the plain values and then each profile."""
        provenance = provenance or (self.build.provenance if self.build else None)
        return [
            replace(self.app(name, target), provenance=provenance, server=server, explore=explore)
            for target in self.targets
            for name in (None, *self.profiles)
        ]

    def report(
        self,
        *,
        strict: bool = False,
        server: bool = False,
        explore: bool = False,
        explored_files: frozenset[SourcePath] = frozenset(),
        brief: bool = False,
    ) -> Report:
        """Return every finding, under the plain values and each profile.

        The templates `explored_files` are explored even without `explore`.
        With `brief`, a warning may lack its line. `history.culprits` checks the patches named.
        """
        checks = self.project.config.checks if self.project else ChecksSettings()
        files = None if explore or checks.explore else tuple(sorted(explored_files))
        check = partial(self._check, server or checks.server, files, brief)
        notes = self._server_notes() if server or checks.server else []
        for note in notes:
            progress.say(note)
        # Another package's rule may read anything, so no key can stand for its findings.
        if self.build is None or installed_rules():
            report = check()
        else:
            report = cache.memo(partial(self.key, "report", check.args, notes), Report, check)
        return replace(report, root=str(self.project.root) if self.project else None, strict=strict)

    def provenance(self) -> Provenance | None:
        """Return how the application was built, or None if that is not known.

        For a tarball from elsewhere, that of the project as it stands, if it builds offline.
        """
        if self.build or self.project is None:
            return self.build.provenance if self.build else None
        try:
            with settings.override(offline=True):
                return replace(Pipeline(self.project).provenance, series=None)
        except ChartquiltError as error:
            progress.warn(
                f"findings name no patches, as the project does not build: {error.message}"
            )
            return None

    def _server_notes(self) -> list[str]:
        return [*dict.fromkeys(server_note(one.kubernetes) for one in self.targets)]

    def key(self, *more: object) -> str:
        """Return the digest of `more` and of all that decides what is rendered,
        under any profile.
        """
        project = self.project
        target = project.config.target if project else TargetSettings()
        used = binaries.helm(target.helm), binaries.kustomize(), binaries.flux(target.flux)
        more += ([tool.version for tool in used],)
        if project:
            profiles = [profile_files(project, name) for name in project.config.profiles]
            # Findings point at lines of the configuration, so its layout is an input too.
            more += profiles, object_files(project), project.file.name, project.nodes
            more += project.debian_faults, list(project.origins.items())
        if self.build:
            return self.build.key(*more)
        return cache.key(self.application.digest, project and project.config, more)

    def rules(self) -> list[Rule]:
        """Return every rule, as it applies to this output and project."""
        rules = rules_with(self.output.rules())
        require_known_rules(self.project, rules)
        if self.build:
            rules = [self.build.output.adapt(one) for one in rules]
        if self._tarball:
            rules = [bundle_for(self._tarball) if one is bundle else one for one in rules]
        return rules

    def _check(self, server: bool, files: tuple[SourcePath, ...] | None, brief: bool) -> Report:
        """Run the rules, and explore the templates `files`; None stands for all."""
        with progress.stage("validation"):
            rules = self.rules()
            apps = self.installations(self.provenance(), server=server, explore=files != ())
            apps = [
                replace(app, platform=self.output.platform(app), brief=brief, explored_files=files)
                for app in apps
            ]
            return run_checks(apps, rules, self.project)


def _describes(project: Project, application: Application) -> bool:
    """Return whether `application` has the project's name or, as after ``--app``, just its
    releases.
    """
    if application.metadata.get("app_name") == project.config.app.name:
        return True
    folders = {
        path.split("/")[0] for path in application.manifests if path.endswith("/helmrelease.yaml")
    }
    return bool(folders) and folders == set(project.config.releases)
