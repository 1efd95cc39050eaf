"""An output decides what a build writes, and which rules apply beside the common ones.

Each kind is the class ``OUTPUT`` of the module that ``output`` in chartquilt.yaml names. No other
code asks which is in use.
"""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from chartquilt.flux.image_records import ImageRecord

if TYPE_CHECKING:
    from chartquilt.application import Application
    from chartquilt.charts.chart import Chart
    from chartquilt.charts.packaged import PackagedChart
    from chartquilt.checks.registry import Rule
    from chartquilt.flux.manifests import Manifests
    from chartquilt.flux.postrender.confighash import ConfigHashes
    from chartquilt.project.project import Project
    from chartquilt.sources.load import Sources


@dataclass(frozen=True)
class Options:
    """What the command line adds to the configuration."""

    name: str | None = None
    version: str | None = None
    images: ImageRecord = ImageRecord()  # noqa: RUF009
    patch_dependencies: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    run_code: bool = False
    """Whether the project's own code may run, as building a wheel needs."""

    def ignores(self, chart: Chart) -> bool:
        """Patterns match the archive's name, as in build-helm-charts.sh, or the chart's."""
        return any(fnmatchcase(n, p) for p in self.ignore for n in (chart.file_name, chart.name))


class Output(ABC):
    """The output of one build. Making it reads the project's files that it needs."""

    label: str
    """The application's name in reports."""
    own_metadata: bytes | None = None
    """The project's metadata file, where the output has one."""

    def __init__(self, project: Project, options: Options, sources: Sources) -> None:
        self.project, self.options, self.sources = project, options, sources
        self.name = options.name or project.config.app.name
        self.version = options.version or project.config.app.version

    @property
    @abstractmethod
    def inputs(self) -> object:
        """All that was read from the project, for a cache key."""

    @abstractmethod
    def manifests(self, charts: Sequence[Chart], hashes: Mapping[str, ConfigHashes]) -> Manifests:
        """The Flux manifests that install `charts`."""

    @abstractmethod
    def application(self, charts: Sequence[PackagedChart], manifests: Manifests) -> Application:
        """The application, with whatever the output adds to `charts` and `manifests`."""

    @abstractmethod
    def write(self, application: Application, *, rejected: bool) -> Path | None:
        """Write below ``build/``, and say where. What is `rejected` goes elsewhere, or nowhere."""

    @staticmethod
    def rules() -> list[Rule]:
        """Its own rules. One with the id of a common rule takes that rule's place."""
        return []


def output_type(name: str) -> type[Output]:
    kind: type[Output] = importlib.import_module(f"{__package__}.{name}").OUTPUT
    return kind
