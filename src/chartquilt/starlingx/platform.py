"""How StarlingX varies the common rules."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.render.installation import Installation
from chartquilt.render.platform import Platform
from chartquilt.render.release import Release
from chartquilt.starlingx import images
from chartquilt.starlingx.plugin_contents import plugins_in

_PLACEHOLDERS = (
    "REPLACE_HELM_CHART_VERSION",
    "APP_REPLACE_NAME",
    "APP_REPLACE_VERSION",
    "HELM_REPLACE_REPO",
)


def platform_of(app: Installation) -> Platform:
    """Return what StarlingX's upload and apply do to `app`."""
    plugins = app.application.plugins
    named_by_plugins: set[str] = set()
    for plugin in plugins_in(plugins).values():
        if plugin:
            named_by_plugins.update(plugin.dotted_names)
    return Platform(
        "StarlingX",
        needs_exact_chart_version=True,
        lints_on_upload=True,
        unlinted_subcharts=("charts/helm-toolkit",) if plugins else (),
        applies_with_kubectl=True,
        placeholders=_PLACEHOLDERS,
        refuses_duplicate_values=True,
        rewrites_static_overrides=True,
        values_read={
            release.label: frozenset({*named_by_plugins, *_image_values(app, release)})
            for release in app.releases
        },
    )


def _image_values(app: Installation, release: Release) -> Iterator[str]:
    """Yield the dotted paths of the values from which StarlingX makes its list of downloads."""
    for path, _ in images.images_in(images.searched_values(app, release)):
        steps = ["*" if "." in str(step) else str(step) for step in path]
        yield from (".".join([*steps, part]) for part in images.IMAGE_PARTS)
        if steps[-1].lower() == "image":
            yield from (".".join([*steps[:-1], key]) for key in images.TAG_KEYS)
