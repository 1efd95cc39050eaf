"""A chart's archive as a server handed it over."""

from __future__ import annotations

from dataclasses import dataclass

from chartquilt.base import cache
from chartquilt.base.archive import read_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_text


class Absent(ChartquiltError):
    """The server answered, and does not have the chart in that version."""


@dataclass(frozen=True)
class Pulled:
    """This is a chart's archive as a server handed it over.

    `listed_sha256` is the digest that the repository's index gives, if any.
    """

    label: str
    version: str
    data: bytes
    listed_sha256: str = ""
    oci_digest: str = ""
    """From a registry: the digest of the chart's OCI manifest."""

    def verify(self) -> None:
        """Refuse what should never be pinned: a damaged download, or a page that is no chart."""
        found = cache.sha256(self.data)
        if self.listed_sha256 not in ("", found):
            raise ChartquiltError(
                f"{self.label} does not have the digest that its repository's index lists",
                details=[f"listed sha256 {self.listed_sha256}", f"served sha256 {found}"],
                next="ask the repository's owner to index it again",
            )
        version_of(self.data, self.label)


def version_of(archive: bytes, label: str) -> str:
    """Return the version that a chart's archive declares."""
    for path, file in read_archive(archive, label).tree.items():
        if path.partition("/")[2] == "Chart.yaml":
            about = yamlread.load(file.data, f"{label}/{path}", scalars.as_typed)
            if version := dig_text(about, "version"):
                return version
    raise ChartquiltError("the archive holds no Chart.yaml with a version", file=label)
