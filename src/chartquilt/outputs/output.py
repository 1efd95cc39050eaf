"""An output decides what a build writes, and which rules apply beside the common ones.

Each kind is the class ``OUTPUT`` of the module that ``output`` in chartquilt.yaml names. No other
code asks which is in use.
"""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

from chartquilt.application import Application
from chartquilt.base.disk import read_file
from chartquilt.base.errors import UsageError
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.rule import Rule
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.write.image_records import ImageRecord, parse_records
from chartquilt.flux.write.manifests import Manifests
from chartquilt.project.project import Project
from chartquilt.project.version import app_version
from chartquilt.render.installation import Installation
from chartquilt.render.platform import Platform
from chartquilt.sources.load import Sources
from chartquilt.tools.download import download, public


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
    version_file: str | None = None
    label: str | None = None
    """Text to append to the version."""

    def ignores(self, chart: Chart) -> bool:
        """Return whether ``--ignore`` leaves `chart` out.

        Patterns match the archive's name, as in build-helm-charts.sh, or the chart's.
        """
        return any(fnmatchcase(n, p) for p in self.ignore for n in (chart.file_name, chart.name))


class Output(ABC):
    """The output of one build. Making it reads the project's files that it needs."""

    label: str
    """The application's name in reports."""
    noun = "build"
    """What a message calls the thing that is written."""
    writes_manifests: ClassVar[bool] = True
    """False where the HelmReleases exist only so that the charts can be checked."""
    own_metadata: bytes | None = None
    """The project's metadata file, where the output has one."""

    def __init__(self, project: Project, options: Options, sources: Sources) -> None:
        self.project, self.options, self.sources = project, options, sources
        self.name = options.name or project.config.app.name
        self.version = app_version(
            project, version=options.version, version_file=options.version_file, label=options.label
        )

    @property
    @abstractmethod
    def inputs(self) -> object:
        """All that was read from the project, for a cache key."""

    @abstractmethod
    def manifests(self, charts: Sequence[Chart], hashes: Mapping[str, ConfigHashes]) -> Manifests:
        """Return the Flux manifests that install `charts`."""

    @abstractmethod
    def application(self, charts: Sequence[PackagedChart], manifests: Manifests) -> Application:
        """Return the application, with whatever the output adds to `charts` and `manifests`."""

    @abstractmethod
    def write(self, application: Application, *, rejected: bool) -> Path:
        """Write below ``build/``, and say where. What is `rejected` goes below ``rejected/``."""

    @property
    def files_read(self) -> Collection[str]:
        """The project's files that the manifests lead to, and the configuration need not name."""
        return ()

    @staticmethod
    def rules() -> list[Rule]:
        """Return the rules that only this output has."""
        return []

    @staticmethod
    def platform(app: Installation) -> Platform:
        """Return how the platform that installs `app` varies the common rules."""
        return Platform()

    @staticmethod
    def downloads(app: Installation) -> Callable[[str], bool] | None:
        """Return whether the platform downloads an image before the install; None where nothing
        does.
        """
        return None

    @classmethod
    def fetch(cls, project: Project, sources: Sources, charts: Sequence[Chart]) -> list[str]:
        """Fetch and pin the charts that releases take from elsewhere; say why any is not had."""
        return []

    def require_settings(self) -> None:  # noqa: B027
        """Refuse to go on without a setting that only writing needs."""

    def adapt(self, rule: Rule) -> Rule:
        """Return `rule` as it applies to this project."""
        return rule


def read_image_records(names: Iterable[str]) -> ImageRecord:
    """Return the records that ``--image-record`` names: files or URLs."""

    def read(name: str) -> tuple[str, bytes]:
        if name.startswith(("http://", "https://")):
            name, data = public(name), download(name)
        elif Path(name).is_file():
            data = read_file(Path(name))
        else:
            raise UsageError(f"--image-record names {name}, which is no file or URL")
        if not data.strip():
            raise UsageError("the image record is empty", file=name)
        return name, data

    return parse_records(map(read, names))


def output_type(name: str) -> type[Output]:
    """Return the class for the ``output`` setting `name`."""
    kind: type[Output] = importlib.import_module(f"{__package__}.{name}").OUTPUT
    return kind
