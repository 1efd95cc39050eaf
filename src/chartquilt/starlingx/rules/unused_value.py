"""The common rule ``unused-value``, less the values that StarlingX and plugins read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.rules import unused_value as common
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.starlingx import images
from chartquilt.starlingx.plugin_contents import plugins_in


@rule("unused-value")
def unused_value(app: Installation) -> Iterator[Finding]:
    """An override sets a key that the chart never reads."""
    plugins = plugins_in(app.application.plugins).values()
    named = {name for plugin in plugins if plugin for name in plugin.dotted_names}
    for rendered in app.renders:
        read = {*named, *_downloaded(app, rendered.release)}
        yield from common.unused_values(replace(app, renders=(rendered,)), read)


def _downloaded(app: Installation, release: Release) -> Iterator[str]:
    """The dotted paths of the values from which StarlingX makes its list of downloads."""
    for path, _ in images.images_in(images.searched_values(app, release)):
        steps = ["*" if "." in str(step) else str(step) for step in path]
        yield from (".".join([*steps, part]) for part in images.IMAGE_PARTS)
        if steps[-1].lower() == "image":
            yield from (".".join([*steps[:-1], key]) for key in images.TAG_KEYS)
