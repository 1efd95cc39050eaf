"""A chart, an application or its manifests change under the same version, or the version falls.

**Error.** Against a tarball: a chart or the application has the same version and other content, so
StarlingX refuses the upload or the update. That holds in a disabled release too. A version that is
lower than the shipped one is an error as well.

Against a git revision, which may never have been published, these are warnings. So is `app.version`
under `output: flux`, where `publish` refuses other manifests under the same tag, and so is the
application's version where two tarballs both have the stand-in `1.0-0`, which marks a trial build.

It is always an error where a chart that lies in a Flux repository changes its objects and keeps its
version. Under the default `reconcileStrategy`, `ChartVersion`, Flux does not deploy the change. It
is a warning where its templates or values change, and no object does yet.

```text
chart nova 1.0.0 has other content than before, so StarlingX will refuse the upload
```

Cure: give the chart a new version, or raise `app.version`. For a chart in a Flux repository,
`reconcileStrategy: Revision` will do too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.application import Application
from chartquilt.base import semver
from chartquilt.base.archive import read_archive
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.checks.findings import Finding, Location, Severity, UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.debian.application import STAND_IN_VERSION
from chartquilt.gotemplate.lexer import is_template
from chartquilt.install.upgrade import Upgrade
from chartquilt.render.installation import Rendered
from chartquilt.yaml.data import dig_text


@upgrade_rule("version-reuse", __doc__)
def version_reuse(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    if upgrade.publication is None:
        return
    old, new = upgrade.old.application, upgrade.new.application
    revision = upgrade.publication.revision
    severity: Severity = "error" if revision is None else "warning"
    for chart, message in _chart_faults(old, new, revision):
        yield UpgradeFinding(Finding(message, severity=severity, file=chart.member), chart=chart)
    if fault := _application_fault(old, new, revision):
        versions = {dig_text(one.metadata, "app_version") for one in (old, new)}
        if upgrade.publication.is_between_tarballs and versions == {STAND_IN_VERSION}:
            severity = "warning"
        yield UpgradeFinding(Finding(f"{fault}\nraise app.version", severity=severity), ())
    yield from _undeployed(upgrade)


def _chart_faults(
    old: Application, new: Application, revision: str | None
) -> Iterator[tuple[PackagedChart, str]]:
    effect = "than before, so StarlingX will refuse the upload"
    if revision is not None:
        effect = f"than in {revision}, and cannot be published over it"
    for chart in (one for one in new.charts if not one.error):
        earlier = {one.version: one for one in old.charts if one.name == chart.name}
        twin, label = earlier.get(chart.version), f"chart {chart.name} {chart.version}"
        if twin and not twin.error and _differ(twin, chart):
            yield chart, f"{label} has other content {effect}\ngive the chart a new version"
        # An application may hold several versions of one chart, of which the highest counts.
        versions = [one.version for one in new.charts if one.name == chart.name]
        higher = [was for was in earlier if all(_chart_falls(was, now) for now in versions)]
        if higher and not twin:
            message = f"{label} is lower than {higher[-1]} {_where(revision)}"
            yield chart, f"{message}, so a range of versions still takes that\nraise its version"


def _application_fault(old: Application, new: Application, revision: str | None) -> str:
    """Return what is wrong with the version of a StarlingX application, or of Flux manifests.

    This follows ``update`` in sysinv's api/controllers/v1/kube_app.py, and ``perform_app_update``.
    """
    if old.installer != new.installer:
        return ""
    where = _where(revision)
    if new.installer == "starlingx":
        was, now = (dig_text(one.metadata, "app_version") for one in (old, new))
        if not now or old.metadata.get("app_name") != new.metadata.get("app_name"):
            return ""
        label = f"the application's version {now}"
        if was == now and _has_other_content(old, new):
            return f"{label} has other content {where}, so StarlingX refuses the update"
        if _falls(was, now):
            return f"{label} is lower than {was} {where}, so StarlingX takes it for a downgrade"
        return ""
    was, now = old.manifests_version, new.manifests_version
    if not (was and now) or old.name != new.name:
        return ""
    label = f"the manifests' version {now}"
    if was == now and _data(old.manifests) != _data(new.manifests):
        return f"{label} has other content {where}, and cannot be published over it"
    if _chart_falls(was, now):
        return f"{label} is lower than {was} {where}, so a range of versions still takes that"
    return ""


def _undeployed(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    for one, deployed in zip(upgrade.releases, upgrade.deployed, strict=True):
        repository = upgrade.new.application.repository
        if deployed is one or not (one.after and repository):
            continue
        severity: Severity = "error"
        if deployed.new == one.new:
            severity = "warning"
            if _rendered_files(one.before) == _rendered_files(one.after):
                continue
        release = one.after.release
        assert release.chart is not None
        message = (
            f"chart {release.chart.name} changes and keeps the version {release.chart.version}, "
            "so Flux will not deploy the change\n"
            "give the chart a new version, or set reconcileStrategy: Revision"
        )
        at = Location(release.source.in_project(repository.prefix, "Chart.yaml"), in_project=True)
        finding = Finding(message, severity=severity, release=one.release, locations=(at,))
        yield UpgradeFinding(finding, ())


def _rendered_files(rendered: Rendered | None) -> dict[str, bytes]:
    """Return the templates and values of a release's chart, and not such as its README."""
    chart = rendered.release.chart if rendered else None
    files = _data(all_files(chart.loaded)) if chart else {}
    return {p: data for p, data in files.items() if is_template(p) or p.endswith("values.yaml")}


def _where(revision: str | None) -> str:
    return "in the old tarball" if revision is None else f"in {revision}"


def _chart_falls(was: str, now: str) -> bool:
    """Return whether a semantic version falls. Build metadata counts if only its numbers move."""
    old, new = semver.Version.parse(was), semver.Version.parse(now)
    if old is None or new is None:
        return False
    if old != new:
        return new < old
    words = [re.sub(r"\b\d+\b", "0", one.build) for one in (old, new)]
    return words[0] == words[1] and _falls(old.build, new.build)


def _falls(was: str, now: str) -> bool:
    """Return whether a version falls, by its numbers. Where a word differs first, it does not."""
    old, new = (re.findall(r"[0-9]{1,40}|[A-Za-z]+", text) for text in (was, now))
    for before, after in zip(old, new, strict=False):
        if before.isdigit() and after.isdigit():
            if int(before) != int(after):
                return int(after) < int(before)
        elif before != after:
            return False
    return len(new) < len(old) and old[len(new)].isdigit()


def _has_other_content(old: Application, new: Application) -> bool:
    """Return whether two StarlingX applications differ in more than their date."""
    before, after = ({chart.member: chart for chart in one.charts} for one in (old, new))
    if before.keys() != after.keys() or any(_differ(before[m], after[m]) for m in after):
        return True
    if old.metadata | {"build_date": None} != new.metadata | {"build_date": None}:
        return True
    # A wheel that was not built cannot be held against one that was.
    unbuilt = [any(path.endswith(".unbuilt") for path in one.plugins) for one in (old, new)]
    if unbuilt[0] == unbuilt[1] and _data(old.plugins) != _data(new.plugins):
        return True
    return _data(old.manifests) != _data(new.manifests)


def _data(tree: Tree) -> dict[str, bytes]:
    return {path: file.data for path, file in tree.items()}


def _differ(one: PackagedChart, other: PackagedChart) -> bool:
    if one.digest == other.digest:
        return False
    return bool(one.error or other.error) or _content(one) != _content(other)


def _content(chart: PackagedChart) -> bytes:
    """Return what StarlingX compares of a chart: its files' contents, in the archive's order."""
    archive = read_archive(chart.data, chart.member)
    return b"".join(archive.tree[name].data for name in archive.members if name in archive.tree)
