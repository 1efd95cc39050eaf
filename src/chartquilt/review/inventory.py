"""What two sides hold beside their releases' objects: charts, files, images and metadata."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from chartquilt.base.cache import sha256
from chartquilt.base.tree import Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.history.blame import patches_of
from chartquilt.history.causes import Cause
from chartquilt.history.project_state import ProjectState
from chartquilt.install.upgrade import ReleaseUpgrade
from chartquilt.kube import workloads
from chartquilt.kube.images import container_images, split_image
from chartquilt.kube.shape import Key, Objects, as_text, plain, shape_object, shape_values
from chartquilt.masking.masker import Masker
from chartquilt.render.release import Release
from chartquilt.review import lines
from chartquilt.review.changes import change_kind
from chartquilt.review.model import Bump, FileChange, OrderNode

AnyChart = Chart | PackagedChart


@dataclass(frozen=True)
class ChartPair:
    """One chart as each side has it."""

    old: AnyChart | None
    new: AnyChart | None

    @property
    def name(self) -> str:
        chart = self.new or self.old
        return chart.name if chart else ""


def pair_charts(old: ProjectState, new: ProjectState) -> list[ChartPair]:
    """Match the charts of two sides: by their folder, else by name and version, else by name."""
    before, after = _charts(old), _charts(new)
    pairs = []
    for same in (_same_folder, _same_version, _same_name):
        for chart in list(after):
            twin = next((one for one in before if same(one, chart)), None)
            if twin:
                pairs.append(ChartPair(twin, chart))
                before = [one for one in before if one is not twin]
                after = [one for one in after if one is not chart]
    pairs += [ChartPair(chart, None) for chart in before]
    pairs += [ChartPair(None, chart) for chart in after]
    return sorted(pairs, key=lambda pair: pair.name)


def chart_bumps(pairs: Sequence[ChartPair]) -> Iterator[Bump]:
    """Yield the charts that come, go, or change their name or version."""
    for pair in pairs:
        old = pair.old.version if pair.old else None
        new = pair.new.version if pair.new else None
        if pair.old and pair.new and pair.old.name != pair.new.name:
            old, new = f"{pair.old.name} {old}", f"{pair.new.name} {new}"
        if old != new:
            yield Bump(pair.name, old or None, new or None)


def image_bumps(upgrades: Sequence[ReleaseUpgrade]) -> list[Bump]:
    """The images that come, go or change their tag, matched by repository."""
    found: dict[tuple[str, str | None, str | None], list[str]] = {}
    for upgrade in upgrades:
        old, new = _images(upgrade.old), _images(upgrade.new)
        for name in sorted(map(_repository, old ^ new)):
            gone, come = _listed(old - new, name), _listed(new - old, name)
            found.setdefault((name, gone, come), []).append(upgrade.release)
    bumps = (Bump(*key, tuple(dict.fromkeys(releases))) for key, releases in found.items())
    return sorted(bumps, key=lambda bump: bump.name)


def file_changes(
    pairs: Sequence[ChartPair], causes: Sequence[Cause], masker: Masker
) -> Iterator[FileChange]:
    """The charts' files that differ. A library's are shown once, not in each chart."""
    libraries = tuple(f"charts/{pair.name}/" for pair in pairs)
    for pair in pairs:
        old, new = _files(pair.old), _files(pair.new)
        for path in sorted({*old, *new}):
            if old.get(path) == new.get(path) or path.startswith(libraries):
                continue
            before, after = (as_text(t[path].data) if path in t else None for t in (old, new))
            shown = [text and masker.text(text) for text in (before, after)]
            marked = lines.mark_changed(before, after, *shown)
            hunks = lines.hunks(*lines.texts_of(before, after, shown[0], marked))
            patches = patches_of(cause for cause in causes if _touches(cause, pair, path))
            yield FileChange(f"{pair.name}/{path}", change_kind(before, after), patches, hunks)


def _touches(cause: Cause, pair: ChartPair, path: str) -> bool:
    """Return whether `cause` changes the file in a source that a chart has at `path`."""
    for chart in (pair.old, pair.new):
        origin = chart.origin(path) if isinstance(chart, Chart) else None
        if origin and origin[0] == cause.source and origin[1] in (cause.touched or ()):
            return True
    return False


def application_objects(side: ProjectState, profile: str | None, *, plugins: bool) -> Objects:
    """The metadata, and the manifests that are neither a HelmRelease nor one's values."""
    app = side.app(profile)
    values = {one for release in app.releases for one in release.values_from}
    objects: Objects = {
        Key(found.kind, found.namespace or None, found.name): shape_object(found.body)
        for found in app.flux.objects
        if found.kind != "HelmRelease" and (found.kind, found.namespace, found.name) not in values
    }
    metadata = {
        key: value for key, value in app.application.metadata.items() if key != "build_date"
    }
    if app.application.metadata_file is not None:
        objects[Key("Application", None, "metadata.yaml")] = shape_values(metadata)
    if plugins:
        wheels = app.application.files.under("plugins").items()
        digests = {
            posixpath.basename(path).removesuffix(".unbuilt"): sha256(file.data)[:12]
            for path, file in wheels
        }
        objects[Key("Application", None, "plugins")] = digests
    return objects


def install_order(
    old: ProjectState, new: ProjectState, profile: str | None, changed: Collection[str]
) -> list[OrderNode]:
    """Return each release of either side, with what it depends on before and after."""
    before, after = old.releases(profile), new.releases(profile)
    names = {(r.namespace, r.name): name for name, r in (*before.items(), *after.items())}

    def dependencies(release: Release | None) -> tuple[str, ...]:
        if release is None:
            return ()
        return tuple(names[other] for other in release.depends_on if other in names)

    nodes = []
    for name, release in (before | after).items():
        was, now = before.get(name), after.get(name)
        differs = was is None or now is None or name in changed
        kind = change_kind(was, now) if differs else None
        nodes.append(OrderNode(name, dependencies(now), dependencies(was), kind, release.disabled))
    return nodes


def _charts(side: ProjectState) -> list[AnyChart]:
    application = side.workspace.application
    if side.states is None:
        return [chart for chart in application.all_charts if not chart.error]
    own = [chart for chart in side.charts.values() if isinstance(chart, Chart)]
    fetched = {one.chart.digest: one.chart for one in application.fetched if one.chart}
    return [*own, *(chart for chart in fetched.values() if not chart.error)]


def _same_folder(one: AnyChart, other: AnyChart) -> bool:
    if isinstance(one, Chart) and isinstance(other, Chart):
        return (one.source, one.folder) == (other.source, other.folder)
    return False


def _same_version(one: AnyChart, other: AnyChart) -> bool:
    return (one.name, one.version) == (other.name, other.version)


def _same_name(one: AnyChart, other: AnyChart) -> bool:
    return one.name == other.name


def _files(chart: AnyChart | None) -> Tree:
    if isinstance(chart, PackagedChart):
        return all_files(chart.loaded)
    return chart.files if chart else Tree()


def _images(objects: Objects) -> set[str]:
    bodies = (plain(body) for key, body in objects.items() if key.kind in workloads.POD_KINDS)
    return {image for body in bodies for _, image in container_images(body)} - {""}


def _listed(images: set[str], repository: str) -> str | None:
    """Return those of `images` that are from `repository`, as one text; None if there are none."""
    return ", ".join(sorted(image for image in images if _repository(image) == repository)) or None


def _repository(image: str) -> str:
    return split_image(image).repository
