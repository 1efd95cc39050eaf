"""A HelmRelease as Flux understands it: its names, chart, values and what it waits for."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from chartquilt.application import Application
from chartquilt.base import cache
from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.charts.packaged import PackagedChart
from chartquilt.flux.postrender.apply import changes_objects
from chartquilt.masking.known import Credential, credentials_in
from chartquilt.render.chart_source import ChartSource, chart_source
from chartquilt.render.kustomize import FluxObject, FluxTree
from chartquilt.render.stores import secrets_made, stores_of
from chartquilt.render.target import Target
from chartquilt.render.values import Layer, Values, merge_values
from chartquilt.tools import binaries
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

Action = Literal["install", "upgrade"]

_LONGEST_NAME = 53


class ValuesFile(NamedTuple):
    """A file of a Flux repository that gives a chart its defaults."""

    name: str
    """Its path from the chart's folder, such as ``../env/prod.yaml``."""
    member: str
    data: bytes


@dataclass(frozen=True)
class Release:
    """A release is a HelmRelease with its chart and its merged values."""

    manifest: FluxObject
    chart: PackagedChart | None
    """None where the application has no chart of that name and version."""
    values: Values
    disabled: bool
    """Whether it is installed only once a user turns it on."""
    text: bytes = field(default=b"", repr=False)
    """The file that holds `manifest`."""
    resolved: ChartSource | None = field(default=None, repr=False)
    unavailable: str = ""
    """Why a chart that the project does not build is not at hand."""
    is_fetched: bool = False
    """Whether `chart` comes from elsewhere, and is not one that the project builds."""
    is_absent: bool = False
    """Whether the chart's repository is known not to have it."""
    is_offline: bool = False
    """Whether only ``--offline`` keeps its chart away."""
    shares_name: bool = False
    """Whether another HelmRelease has the same name."""
    beside: tuple[ValuesFile, ...] = field(default=(), repr=False)
    """Those of its ``valuesFiles`` that lie in the repository, and not in the packaged chart."""
    is_plain: bool = False
    """Whether Helm alone installs it, so that neither Flux nor kustomize sees its objects."""

    @property
    def source(self) -> ChartSource:
        """The chart that it asks for, and where Flux gets it."""
        return self.resolved or chart_source(self.manifest, {})

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def namespace(self) -> str:
        """The HelmRelease's own; its objects go to `target_namespace`."""
        return self.manifest.namespace or "default"

    @property
    def label(self) -> str:
        """What tells it from the others: its name, or ``namespace/name`` where that is shared."""
        return f"{self.namespace}/{self.name}" if self.shares_name else self.name

    @property
    def names(self) -> frozenset[str]:
        """Each name by which a user can ask for it."""
        return frozenset((self.name, f"{self.namespace}/{self.name}"))

    @property
    def spec(self) -> dict[str, Any]:
        return dig_map(self.manifest.body, "spec")

    @property
    def size(self) -> int:
        """The size of its chart's archive, as a measure of how long Helm will take."""
        return len(self.chart.data) if self.chart else 0

    @property
    def chart_name(self) -> str:
        return self.source.name

    @property
    def chart_version(self) -> str:
        return self.source.version

    @property
    def target_namespace(self) -> str:
        """Where its objects go (``GetReleaseNamespace`` in helm-controller's API)."""
        return dig_text(self.spec, "targetNamespace") or self.namespace

    @property
    def storage_namespace(self) -> str:
        """Where Helm's records go (``GetStorageNamespace`` in helm-controller's API)."""
        return dig_text(self.spec, "storageNamespace") or self.namespace

    @property
    def cluster(self) -> str:
        """The object that holds the kubeconfig of another cluster; empty for Flux's own."""
        names = (
            dig_text(self.spec, "kubeConfig", k, "name") for k in ("secretRef", "configMapRef")
        )
        return next((f"{self.namespace}/{name}" for name in names if name), "")

    @property
    def helm_name(self) -> str:
        """The Helm release's name. Flux cuts a long one to 40 characters and 12 of its hash.

        This follows ``ShortenName`` in helm-controller's internal/release/name.go.
        """
        target = dig_text(self.spec, "targetNamespace")
        name = dig_text(self.spec, "releaseName") or f"{target}-{self.name}".removeprefix("-")
        if len(name) <= _LONGEST_NAME:
            return name
        return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"

    @property
    def depends_on(self) -> tuple[tuple[str, str], ...]:
        """The namespace and name of each HelmRelease that must be ready first."""
        return self.manifest.depends_on

    @property
    def values_from(self) -> set[tuple[str, str, str]]:
        """The kind, namespace and name of each object that holds its values."""
        return {
            (dig_text(entry, "kind"), self.manifest.namespace, dig_text(entry, "name"))
            for entry in dig_list(self.spec, "valuesFrom")
        }

    def crds_policy(self, action: Action = "install") -> str:
        """Return what becomes of ``crds/``: Skip, Create or CreateReplace.

        helm-controller defaults to Create for an upgrade too, though its manual says Skip.
        """
        return dig_text(self.spec, action, "crds") or "Create"

    def wait_strategy(self, target: Target, action: Action = "install") -> str:
        """Return how Helm waits: ``hookOnly``, ``poller`` or ``legacy``.

        ``poller`` waits for every kind's status, ``legacy`` for those that Helm 3 knows.
        """
        if not self.waits(action):
            return "hookOnly"
        if target.helm == 3 or binaries.numbers(target.flux) < (2, 8):
            return "legacy"
        return dig_text(self.spec, "waitStrategy", "name") or "poller"

    def waits(self, action: Action = "install") -> bool:
        """Return whether Helm waits for the release's objects to be ready."""
        return dig(self.spec, action, "disableWait") is not True

    def waits_for_jobs(self, action: Action = "install") -> bool:
        """Return whether Helm also waits for its Jobs to finish."""
        return self.waits(action) and dig(self.spec, action, "disableWaitForJobs") is not True

    def runs_hooks(self, action: Action = "install") -> bool:
        """Return whether Helm runs its hooks."""
        return dig(self.spec, action, "disableHooks") is not True


def read_releases(
    application: Application, flux: FluxTree, profile: Mapping[str, Sequence[Layer]]
) -> tuple[Release, ...]:
    """Return a release for each HelmRelease in `flux`.

    `profile` has the layers of each release under its `Release.label`.
    """
    manifests = [found for found in flux.objects if found.kind == "HelmRelease"]
    uses = Counter(found.name for found in manifests)
    stores, made = stores_of(flux), secrets_made(flux)
    fetched = {(one.namespace, one.release): one for one in application.fetched}

    def read(found: FluxObject) -> Release:
        def is_supplied(kind: str, name: str) -> bool:
            if kind == "Secret" and (found.namespace, name) in made:
                return True
            is_listed = f"{kind}/{name}" in flux.external
            return application.repository is not None and (is_listed or flux.is_partial)

        shares_name = uses[found.name] > 1
        label = f"{found.namespace or 'default'}/{found.name}" if shares_name else found.name
        layers = profile.get(label, ())
        values = merge_values(found, stores, application.files, layers, is_supplied)
        source, other = chart_source(found, stores), fetched.get((found.namespace, found.name))
        file = application.files.get(found.member)
        chart = other.chart if other else source.pick(application.charts)
        return Release(
            found,
            chart,
            values,
            disabled=not application.disabled.isdisjoint((source.name, found.name)),
            text=file.data if file else b"",
            resolved=source,
            unavailable=other.reason if other else "",
            is_fetched=other is not None,
            is_absent=other is not None and other.is_absent,
            is_offline=other is not None and other.is_offline,
            shares_name=shares_name,
            beside=tuple(_values_beside(application, source, chart)),
            is_plain=application.installer == "user"
            and not changes_objects(dig_map(found.body, "spec")),
        )

    return tuple(map(read, manifests))


def _values_beside(
    application: Application, source: ChartSource, chart: PackagedChart | None
) -> Iterator[ValuesFile]:
    """This follows ``mergeFileValues`` in source-controller, which reads the whole repository."""
    repository = application.repository
    if not (repository and source.folder and chart) or chart.error:
        return
    for name in source.values_files:
        member = source.in_project(repository.prefix, name)
        if name not in chart.files and member in repository.files:
            yield ValuesFile(name, member, repository.files[member].data)


def require_releases(names: Iterable[str], known: Collection[str]) -> None:
    """Raise a UsageError for the first of `names` that is not `known`."""
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f"; there are {', '.join(sorted(known)) or 'none'}"
            raise UsageError(f"there is no release {name!r}{hint}")


def credentials_of(releases: Iterable[Release]) -> list[Credential]:
    """Return the credentials in the values of `releases`, and in their charts' defaults."""

    def search(release: Release) -> list[Credential]:
        defaults = release.chart.defaults if release.chart else {}
        return [*credentials_in([release.values.data, defaults])]

    found = []
    for release in releases:
        key = cache.key("credentials", release.values.file, release.chart and release.chart.digest)
        found += cache.memo(key, list[Credential], partial(search, release))
    return found
