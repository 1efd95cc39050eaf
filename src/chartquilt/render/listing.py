"""A rendered release as a YAML stream."""

from __future__ import annotations

from chartquilt.render.installation import Rendered
from chartquilt.yaml import write as yamlwrite


def as_yaml(rendered: Rendered) -> str:
    """Return a release's objects as YAML, each under comments that say where it is from."""
    release = rendered.release
    return "".join(
        f"---\n# Release: {_one_line(release.label)}\n"
        f"# Source: {_one_line(f'{release.chart_name}/{resource.template}')}\n"
        + yamlwrite.dump(resource.body)
        for resource in rendered.resources
    )


def _one_line(text: str) -> str:
    """A line end in a name must not end the comment."""
    return text if text.isprintable() else repr(text)
