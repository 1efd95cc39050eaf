"""Give each release its values from the project's profiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from chartquilt.base import progress
from chartquilt.base.errors import did_you_mean
from chartquilt.project.profiles import profile_files
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release, read_releases
from chartquilt.render.values import Layer, parse_layer


def with_profiles(
    app: Installation, project: Project | None, profile: str | None, *, strict: bool
) -> Installation:
    """Return `app` with the values of ``target.profile``, and over them those of `profile`.

    With `strict`, a profile that names no release of the application is an error.
    """
    always = project.config.target.profile if project else None
    layers: dict[str, list[Layer]] = {}
    for name in dict.fromkeys(one for one in (always, profile) if one is not None):
        for key, (label, data) in profile_files(project, name).items():
            assert project is not None
            is_folder = isinstance(project.config.profiles[name], str)
            layer = Layer("profile", label, parse_layer(data, label), data)
            names = _releases_for(key, app.releases, is_folder=is_folder)
            for release in names:
                layers.setdefault(release, []).append(layer)
            if names or not strict or app.flux.failures:
                continue
            hint = did_you_mean(key, [release.name for release in app.releases])
            if not is_folder:
                raise project.error(("profiles", name, key), f"is not a release{hint}")
            progress.warn(f"{label} is named for no release or chart, and is not used{hint}")
    if not layers:
        return replace(app, profile=profile)
    return replace(app, profile=profile, releases=read_releases(app.application, app.flux, layers))


def _releases_for(key: str, releases: Sequence[Release], *, is_folder: bool) -> list[str]:
    """A controller calls its files ``[<namespace>-]<chart>.yaml``; a release's own name wins."""
    named = [release.label for release in releases if key in release.names]
    if named or not is_folder:
        return named
    return [
        release.label
        for release in releases
        if any(
            key in (name, f"{release.namespace}-{name}", f"{release.target_namespace}-{name}")
            for name in (release.name, release.chart_name)
        )
    ]
