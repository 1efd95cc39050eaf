"""Where a chart's dependency comes from, by its ``repository``."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import urlsplit

from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.metadata import Dependency
from chartquilt.tools.download import is_loopback

Download = Callable[[str, str, str], bytes]
"""A dependency's name, constraint and repository to its archive."""

_BUILD_SERVER_PORT = 8879
"""StarlingX's build, like ``helm serve``, offers the project's own charts there while it runs."""


def is_local(repository: str) -> bool:
    """Return whether the project's own charts are the first to supply such a dependency."""
    if not repository or repository.startswith("file://"):
        return True
    try:
        return is_loopback(urlsplit(repository).hostname or "")
    except ValueError:
        return False


def is_downloadable(repository: str) -> bool:
    """Return whether `repository` is a server that can be asked for a chart."""
    if not is_local(repository):
        return True
    server = urlsplit(repository)
    is_build_server = server.netloc.endswith(f":{_BUILD_SERVER_PORT}")
    return server.scheme in ("oci", "http", "https") and not is_build_server


def download_for(parent: str, dependency: Dependency, download: Download) -> bytes:
    """Return the archive of a dependency of the chart `parent`. An error names both."""
    try:
        return download(dependency.name, dependency.constraint, dependency.repository)
    except ChartquiltError as error:
        wanted = f"{dependency.name} {dependency.constraint or '*'}"
        error.message = f"{parent} depends on {wanted}: {error.message}"
        raise
