"""Find each source's charts, stamp them, and give each its dependencies without a chart server."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from chartquilt.base import progress, semver
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.base.tokens import replace_tokens
from chartquilt.base.tree import File, Tree, inside
from chartquilt.charts import read
from chartquilt.charts.chart import Chart
from chartquilt.charts.collect import Collected, SourceTree
from chartquilt.charts.dependencies import Download, download_for, is_downloadable, is_local
from chartquilt.charts.metadata import Dependency, Metadata, misread_versions
from chartquilt.project.project import Project
from chartquilt.sources.arrange import Arranged
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_list, dig_text


def assemble(
    project: Project, sources: Mapping[str, Arranged], download: Download, *, as_flux: bool = False
) -> tuple[Chart, ...]:
    """Return the charts of the patched `sources`, in the order of the configuration.

    `as_flux` obeys a chart's lock and keeps a subchart whatever its version, as Flux does when it
    packages a folder (source-controller, ``Build`` in internal/helm/chart/dependency_manager.go).
    """
    assembly = _Assembly(project, sources, download, as_flux)
    return tuple(assembly.shared(draft, ()) for draft in assembly.listed)


def warn_of_unquoted_versions(project: Project, chart: Chart, source: Tree) -> None:
    """Warn of a version in the chart's Chart.yaml that needs quotes, unless a stamp replaces it."""
    settings, path = project.config.sources[chart.source], chart.paths["Chart.yaml"]
    is_stamped = {
        "version": "{version}" not in (settings.version or "{version}"),
        "appVersion": bool(settings.app_version),
    }
    label = _label(chart.source, settings.path) + path
    for key, message in misread_versions(source[path].data, label).items():
        if not is_stamped[key]:
            progress.warn(f"{message}\nnext: put it in quotes")


def chart_folders(project: Project, source: str, tree: Tree) -> tuple[str, ...]:
    """Return the folders of `tree` that are packaged; ``""`` is its root."""
    named = project.config.sources[source].charts
    if named is None:
        if found := charts_in(tree):
            return found
        raise project.error(("sources", source), "holds no chart: there is no Chart.yaml in it")
    folders = []
    for index, name in enumerate(named):
        keys, path = ("sources", source, "charts", index), inside(name)
        if path is None:
            raise project.error(keys, f"names {name}, which lies outside the source")
        folders.append(tree.resolve(path))
        if posixpath.join(folders[-1], "Chart.yaml") not in tree:
            near = _hint_for(path, charts_in(tree))
            raise project.error(keys, f"names {name}, where there is no Chart.yaml{near}")
    return tuple(dict.fromkeys(folders))


def _hint_for(path: str, charts: tuple[str, ...]) -> str:
    # An archive has lost its single top folder, which `path` may still start with.
    below = path.partition("/")[2]
    if below in charts:
        return f"; did you mean {below!r}?" if below else "; the source's root is the chart: put ."
    return did_you_mean(path, charts)


def charts_in(tree: Tree) -> tuple[str, ...]:
    """Return the charts that lie neither within another nor in a hidden folder, such as ``.pc``."""
    if "Chart.yaml" in tree:
        return ("",)
    folders = [path.removesuffix("Chart.yaml") for path in tree if path.endswith("/Chart.yaml")]
    outermost: list[str] = []
    for folder in sorted(folders):
        if "/." not in f"/{folder}" and not (outermost and folder.startswith(outermost[-1])):
            outermost.append(folder)
    return tuple(folder[:-1] for folder in outermost)


@dataclass(frozen=True)
class _Draft:
    """A chart's own files, and the versions that it is to have."""

    collected: Collected
    metadata: Metadata
    version: str
    app_version: str | None = None

    @classmethod
    def of(cls, collected: Collected) -> _Draft:
        metadata = read.metadata_of(collected.files, collected.label)
        return cls(collected, metadata, metadata.version)

    @property
    def place(self) -> str:
        return self.collected.label.rstrip("/:") or "."

    def error(self, problem: str, details: Sequence[str] = (), next: str = "") -> ChartquiltError:
        files = self.collected.files
        name = "requirements.yaml" if "requirements.yaml" in files else "Chart.yaml"
        return ChartquiltError(
            f"{self.metadata.name} {problem}",
            file=self.collected.label + name,
            details=details,
            next=next,
        )


_Chain = tuple[_Draft, ...]
"""The charts that a subchart is being assembled for, outermost first."""


class _Assembly:
    def __init__(
        self, project: Project, arranged: Mapping[str, Arranged], download: Download, as_flux: bool
    ) -> None:
        self.as_flux = as_flux
        self.project = project
        self.download = download
        self.arranged = arranged
        self.sources = {
            name: SourceTree(name, arranged[name].tree, _label(name, source.path))
            for name, source in project.config.sources.items()
            if name in arranged
        }
        self.drafts = {
            (name, folder): self.stamped(_Draft.of(source.collect(folder)))
            for name, source in self.sources.items()
            for folder in chart_folders(project, name, source.tree)
        }
        self.listed = tuple(self.drafts.values())
        self.done: dict[tuple[str, ...], Chart] = {}
        self.unpacking = read.Allowance()
        self.refuse_unknown_names()
        _refuse_twins(self.listed)

    def refuse_unknown_names(self) -> None:
        for source in self.sources:
            own = (draft.collected for draft in self.listed if draft.collected.source == source)
            names = [_Draft.of(collected).metadata.name for collected in own]
            for old in self.project.config.sources[source].chart_names:
                if old not in names:
                    raise self.project.error(
                        ("sources", source, "chartNames", old),
                        f"is the name of no chart of this source{did_you_mean(old, names)}",
                    )

    def stamped(self, draft: _Draft) -> _Draft:
        source = draft.collected.source
        settings = self.project.config.sources[source]
        version = (settings.version or "{version}").replace("{version}", draft.version)
        if semver.Version.parse(version) is None:
            raise self.project.error(
                ("sources", source, "version"),
                f"gives {draft.metadata.name} {version!r}, which is not a semantic version",
            )
        metadata = draft.metadata
        if name := settings.chart_names.get(metadata.name):
            if not re.fullmatch(r"\w[\w.+-]*", name):
                raise self.project.error(
                    ("sources", source, "chartNames", metadata.name),
                    f"is {name!r}, but a chart's name has letters, digits and . _ + -",
                )
            metadata = replace(metadata, name=name, fields=metadata.fields | {"name": name})
        return _Draft(draft.collected, metadata, version, settings.app_version)

    def shared(self, draft: _Draft, chain: _Chain) -> Chart:
        """Return one of the project's charts, assembled once however many depend on it."""
        key = draft.collected.source, draft.collected.folder, draft.metadata.name, draft.version
        for index, outer in enumerate(chain):
            if outer.collected is draft.collected:
                names = " -> ".join(link.metadata.name for link in (*chain[index:], draft))
                raise chain[-1].error(f"closes a cycle of dependencies: {names}")
        if key not in self.done:
            self.done[key] = self.chart(draft, chain)
        return self.done[key]

    def chart(self, draft: _Draft, outer: _Chain) -> Chart:
        if len(outer) > read.NESTING:
            raise read.too_deep(outer[0].place)
        own = draft.collected
        files = _own_files(draft, self.project.config.tokens)
        if not outer:
            self.unpacking = read.Allowance()
        if own.packaged:
            self.unpacking.spend(files.values(), outer[0].place)
        entries = {path: _Draft.of(own.entry(path)) for path in read.subchart_entries(own.files)}
        _refuse_stale(draft, list(entries.values()))
        subcharts = _by_folder(self.subcharts(list(entries.values()), (*outer, draft)))
        kept = {(subchart.name, subchart.version) for subchart in subcharts.values()}
        replaced = tuple(p for p, e in entries.items() if (e.metadata.name, e.version) not in kept)
        for folder, subchart in subcharts.items():
            files |= {f"charts/{folder}/{path}": file for path, file in subchart.files.items()}
        read.Allowance().spend(files.values(), own.label)
        for dependency in draft.metadata.dependencies:
            if dependency.alias and (used := _pick(dependency, list(subcharts.values()))):
                subcharts.setdefault(dependency.alias, used)
        name, tree = draft.metadata.name, Tree(files)
        paths = {path: real for path, real in own.paths.items() if not read.in_subchart(path)}
        place = own.source, own.folder
        return Chart(name, draft.version, *place, tree, paths, own.links, subcharts, replaced)

    def subcharts(self, entries: Sequence[_Draft], chain: _Chain) -> list[Chart]:
        """Return the `entries` under charts/ that still serve, and the dependencies they leave."""
        parent = chain[-1]
        entries = [one for one in entries if not self.is_unwanted(one.metadata.name, parent)]
        held = [self.chart(entry, chain) for entry in entries]
        if parent.collected.packaged:
            return held
        dependencies = _locked(parent) if self.as_flux else parent.metadata.dependencies
        supplied: list[Chart] = []
        for dependency in dependencies:
            namesakes = [chart for chart in held if chart.name == dependency.name]
            if namesakes and (self.as_flux or not dependency.constraint):
                continue
            if _pick(dependency, [*held, *supplied]) or self.is_unwanted(dependency.name, parent):
                continue
            try:
                if chart := self.resolve(dependency, chain):
                    supplied.append(chart)
            except ChartquiltError as error:
                unfit = (f"charts/ holds {one.name} {one.version}" for one in namesakes)
                error.details = (*error.details, *unfit)
                raise
        kept = []
        for entry, chart in zip(entries, held, strict=True):
            new = [one.version for one in supplied if one.name == chart.name]
            if new and not any(_pick(dependency, [chart]) for dependency in dependencies):
                progress.warn(
                    f"{entry.place} has version {chart.version}, which {parent.metadata.name} "
                    f"does not accept, so {chart.name} {new[0]} takes its place\n"
                    "next: leave it out with its source's exclude, or change the constraint"
                )
            else:
                kept.append(chart)
        return [*kept, *supplied]

    def is_unwanted(self, name: str, parent: _Draft) -> bool:
        """Return whether ``exclude`` names a dependency that is packed, or not there at all."""
        own = parent.collected
        path = posixpath.join(own.folder, "charts", name)
        return bool(own.paths) and path in self.arranged[own.source].unwanted

    def lost_copy(self, dependency: Dependency, parent: Collected) -> bool:
        """Return whether ``exclude`` took out a subchart that met `dependency`."""
        files = self.arranged[parent.source].excluded.under(parent.folder)
        gone = Collected(parent.source, parent.folder, parent.label, files, {})
        for path in read.subchart_entries(files):
            with suppress(ChartquiltError):  # It is only a part of a subchart.
                copy = _Draft.of(gone.entry(path))
                fits = not dependency.constraint or semver.best(
                    [copy.version], dependency.constraint
                )
                if copy.metadata.name == dependency.name and fits:
                    return True
        return False

    def resolve(self, dependency: Dependency, chain: _Chain) -> Chart | None:
        """Return the chart that meets `dependency`; None if ``exclude`` keeps it out.

        Excluding a copy of one of the project's own charts is the way to get that chart instead.
        """
        parent, name, constraint = chain[-1], dependency.name, dependency.constraint
        if not semver.is_constraint(constraint):
            raise parent.error(f"depends on {name} {constraint!r}, which is no version constraint")
        is_excluded = self.lost_copy(dependency, parent.collected)
        if not is_local(dependency.repository):
            return None if is_excluded else self.downloaded(dependency, chain)
        seen: dict[str, str] = {}
        for drafts in self.candidates(dependency, parent.collected):
            # Where only the stamp or a new name is in the way, the subchart stays as it was:
            # Helm would silently drop the dependency's alias and condition.
            for group in (drafts, [_Draft.of(draft.collected) for draft in drafts]):
                versions = {one.version: one for one in group if one.metadata.name == name}
                seen = {one.place: one.version for one in versions.values()} | seen
                if version := semver.best(versions, constraint):
                    return self.shared(versions[version], chain)
        if is_excluded:
            return None
        if not seen and is_downloadable(dependency.repository):
            try:
                return self.downloaded(dependency, chain)
            except ChartquiltError as error:
                error.next = error.next or f"serve it there, or add a source that holds {name}"
                raise
        near = "" if seen else did_you_mean(name, [d.metadata.name for d in self.listed])
        raise parent.error(
            f"depends on {name} {constraint or '*'}, which no source supplies{near}",
            [f"{place} has version {version}" for place, version in seen.items()],
            "change the constraint or the version" if seen else f"add a source that holds {name}",
        )

    def downloaded(self, dependency: Dependency, chain: _Chain) -> Chart:
        label = f"{dependency.name} from its repository"
        data = download_for(chain[-1].metadata.name, dependency, self.download)
        source, files = chain[-1].collected.source, read.unpack(data, label)
        fetched = Collected(source, "", f"{label}:", files, {}, packaged=True)
        return self.chart(_Draft.of(fetched), chain)

    def candidates(self, dependency: Dependency, parent: Collected) -> Iterator[Sequence[_Draft]]:
        """Yield where a local dependency may be, the likeliest place first."""
        if dependency.repository.startswith("file://"):
            yield self.beside(parent, dependency.repository.removeprefix("file://"))
        yield [draft for draft in self.listed if draft.collected.source == parent.source]
        yield self.listed
        yield self.beside(parent, f"../{dependency.name}")

    def beside(self, parent: Collected, path: str) -> list[_Draft]:
        source = self.sources[parent.source]
        folder = None if path.startswith("/") else source.chart_at(f"{parent.folder}/{path}")
        if folder is None:
            return []
        if (source.name, folder) not in self.drafts:
            self.drafts[source.name, folder] = _Draft.of(source.collect(folder))
        return [self.drafts[source.name, folder]]


def _label(name: str, path: str | None) -> str:
    """Return how errors name a source's root."""
    return f"{name}:" if path is None else f"{posixpath.normpath(path)}/".removeprefix("./")


def _own_files(draft: _Draft, tokens: Mapping[str, str]) -> dict[str, File]:
    own, metadata = draft.collected, draft.metadata
    files = {path: file for path, file in own.files.items() if not read.in_subchart(path)}
    files["Chart.yaml"] = File(metadata.chart_yaml(draft.version, draft.app_version))
    if values := files.get("values.yaml"):
        files["values.yaml"] = File(replace_tokens(values.data, tokens, f"{own.label}values.yaml"))
    if metadata.is_v1:
        files.pop("Chart.lock", None)
    else:
        files.pop("requirements.yaml", None)
        if lock := files.pop("requirements.lock", None):
            files["Chart.lock"] = lock
    return files


def _locked(draft: _Draft) -> tuple[Dependency, ...]:
    """Return the dependencies in a chart's lock, which Flux takes in place of the chart's own."""
    name = "requirements.lock" if draft.metadata.is_v1 else "Chart.lock"
    lock = draft.collected.files.get(name)
    if lock is None:
        return draft.metadata.dependencies
    data = yamlread.load(lock.data, draft.collected.label + name, scalars.as_typed)
    return tuple(
        Dependency(*(dig_text(one, key) for key in ("name", "version", "repository", "alias")))
        for one in dig_list(data, "dependencies")
    )


def _pick(dependency: Dependency, charts: Sequence[Chart]) -> Chart | None:
    versions = {chart.version: chart for chart in charts if chart.name == dependency.name}
    return versions.get(semver.best(versions, dependency.constraint) or "")


def _by_folder(charts: Sequence[Chart]) -> dict[str, Chart]:
    names = [chart.name for chart in charts]
    return {read.subchart_folder(chart.name, chart.version, names): chart for chart in charts}


def _refuse_twins(drafts: Sequence[_Draft]) -> None:
    seen: dict[tuple[str, str], _Draft] = {}
    for draft in drafts:
        first = seen.setdefault((draft.metadata.name, draft.version), draft)
        if first is not draft:
            raise ChartquiltError(
                f"two charts are both {draft.metadata.name} {draft.version}",
                details=[first.place, draft.place],
                next="leave one out with its source's charts, or stamp another version on it",
            )


def _refuse_stale(parent: _Draft, entries: Sequence[_Draft]) -> None:
    """Helm would mix the files of two subcharts of one name, differently on each run."""
    for name in sorted({entry.metadata.name for entry in entries}):
        twins = [entry for entry in entries if entry.metadata.name == name]
        versions = [twin.version for twin in twins]
        asked = (one.constraint for one in parent.metadata.dependencies if one.name == name)
        used = {semver.best(versions, constraint) for constraint in asked} - {None}
        if len(twins) > max(len(used), 1):
            raise ChartquiltError(
                f"{parent.metadata.name} holds the subchart {name} more than once",
                details=[f"{twin.place} has version {twin.version}" for twin in twins],
                next="remove the stale one, or list it in the chart's .helmignore",
            )
