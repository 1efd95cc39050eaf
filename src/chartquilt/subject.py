"""What a task works on: a tarball, and the project that adds waivers, profiles and patch names."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chartquilt.base import cache, parallel, progress, settings, tools
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.once import lazy
from chartquilt.checks.finding import Report
from chartquilt.pipeline import Build
from chartquilt.project import config
from chartquilt.project.project import Project, find_config, load_project

if TYPE_CHECKING:
    from chartquilt.bundle.read import Bundle
    from chartquilt.checks.provenance import Provenance
    from chartquilt.render.app import App, Profile
    from chartquilt.render.target import Target


class Subject:
    """The tarball of `build`, or else `bundle` with `project` beside it, if there is one."""

    def __init__(
        self,
        build: Build | None = None,
        *,
        bundle: Bundle | None = None,
        project: Project | None = None,
    ) -> None:
        self.build = build
        self.project = build.project if build else project
        self._given = bundle

    @classmethod
    def open(cls, config_file: str | None, tarball: str | None = None) -> Subject:
        """From a task's ``--config`` and ``--tarball``."""
        if tarball is None:
            return cls(Build(load_project(config_file)))
        from chartquilt.bundle.read import open_bundle

        bundle = open_bundle(tarball)
        project = load_project(config_file) if find_config(config_file) else None
        if project and not config_file and not _describes(project, bundle):
            progress.say(f"{project.file} is for another application, and is not applied")
            project = None
        return cls(bundle=bundle, project=project)

    @lazy
    def bundle(self) -> Bundle:
        from chartquilt.bundle.read import read_bundle

        if self._given:
            return self._given
        assert self.build is not None
        return read_bundle(self.build.tarball, self.build.file_name)

    @lazy
    def target(self) -> Target:
        from chartquilt.render.target import resolve_target

        given = self.project.config.target if self.project else config.Target()
        return resolve_target(given, self.bundle.metadata)

    @property
    def profiles(self) -> tuple[str, ...]:
        return tuple(self.project.config.profiles) if self.project else ()

    def app(self, profile: str | None = None) -> App:
        """The releases under `profile`; `render.app.render_app` renders them."""
        from chartquilt.render.app import read_app

        external = self.project.config.external if self.project else ()
        app = read_app(self.bundle, self.target, self._profile(profile), external)
        names = [release.name for release in app.releases]
        if self.build and profile and not app.flux.failures:
            for name in self.build.project.config.profiles[profile]:
                if name not in names:
                    problem = f"is not a release{did_you_mean(name, names)}"
                    raise self.build.project.error(("profiles", profile, name), problem)
        if self.build and self.build.options.ignore:
            ignored = filter(self.build.options.ignores, self.build.charts)
            app = replace(app, ignored=frozenset(chart.name for chart in ignored))
        return app

    def report(self, *, strict: bool = False) -> Report:
        """Every finding, under the plain values and each profile."""
        if self.build is None:
            report = self._check()
        else:
            target = self.build.project.config.target
            used = tools.helm(target.helm), tools.kustomize(), tools.flux(target.flux)
            profiles = [self._profile_files(name) for name in self.profiles]
            # Findings point at lines of the configuration, so its layout is an input too.
            layout = self.build.project.file.name, self.build.project.nodes
            more = "report", [tool.version for tool in used], profiles, layout
            known = cache.recall(self.build.key(*more), Report)
            report = known or self._check()
            if known is None:
                cache.remember(self.build.key(*more), report)
        return replace(report, root=str(self.project.root) if self.project else None, strict=strict)

    def provenance(self) -> Provenance | None:
        """For a tarball from elsewhere, that of the project as it stands, if it builds offline."""
        from chartquilt.checks.provenance import Provenance

        def of(build: Build) -> Provenance:
            stages = build.patched, build.arranged, build.charts, build.manifests
            return Provenance(build.project, *stages, build.own_metadata)

        if self.build or self.project is None:
            return of(self.build) if self.build else None
        try:
            with settings.override(offline=True):
                return of(Build(self.project))
        except ChartquiltError as error:
            progress.warn(
                f"findings name no patches, as the project does not build: {error.message}"
            )
            return None

    def _check(self) -> Report:
        from chartquilt.checks.linting import complaints

        # Linting is Helm's longest job, so it begins while the rest is still being read.
        lint = partial(complaints, self.bundle, self.target.helm)
        with progress.stage("validation"):
            return parallel.beside(partial(self._judge, self.provenance()), lint, "validating")

    def _judge(self, provenance: Provenance | None) -> Report:
        from chartquilt.checks.run import check
        from chartquilt.checks.series import series_findings

        notes = (
            series_findings(provenance, self.build.series) if self.build and provenance else None
        )
        apps = [self.app(name) for name in (None, *self.profiles)]
        return check(apps, self.project, provenance, notes)

    def _profile_files(self, name: str) -> dict[str, tuple[str, bytes]]:
        """Each release's file in the profile: its label, and its content with tokens replaced."""
        from chartquilt.base.tokens import replace_tokens

        if self.project is None or name not in self.profiles:
            raise UsageError(f"there is no profile {name!r}{did_you_mean(name, self.profiles)}")
        files = {}
        for release, file in self.project.config.profiles[name].items():
            label = self.project.label(self.project.root / file)
            data = self.project.read(file, ("profiles", name, release))
            files[release] = label, replace_tokens(data, self.project.config.tokens, label)
        return files

    def _profile(self, name: str | None) -> Profile:
        from chartquilt.render.app import Profile
        from chartquilt.render.values import Layer, parse_layer

        files = self._profile_files(name) if name is not None else {}
        return Profile(
            name,
            {
                release: Layer("profile", label, parse_layer(data, label), data)
                for release, (label, data) in files.items()
            },
        )


def _describes(project: Project, bundle: Bundle) -> bool:
    """Whether `bundle` has the project's name or, as after ``--app``, just its releases."""
    if bundle.metadata.get("app_name") == project.config.app.name:
        return True
    folders = {
        path.split("/")[0] for path in bundle.manifests if path.endswith("/helmrelease.yaml")
    }
    return bool(folders) and folders == set(project.config.releases)
