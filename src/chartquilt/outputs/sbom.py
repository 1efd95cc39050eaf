"""A CycloneDX bill of materials: charts with their upstream and patches, images, wheels.

It holds no time and no path of this machine, so equal input gives equal bytes.
"""

from __future__ import annotations

import json
import posixpath
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from chartquilt import __version__
from chartquilt.application import Application, Provenance
from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import printable_json
from chartquilt.base.tree import Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, package
from chartquilt.charts.read import LoadedChart, is_opened, metadata_of
from chartquilt.kube.images import canonical_image, image_problem
from chartquilt.outputs.image_list import image_uses
from chartquilt.patches.apply import Step
from chartquilt.project.lock import ChartPin
from chartquilt.render.installation import Installation
from chartquilt.sources.load import Sources
from chartquilt.starlingx.plugin_contents import UNBUILT, plugins_in
from chartquilt.tools.download import public

Component = dict[str, Any]


def write_sbom(app: Installation, name: str, version: str, history: ChartHistory | None) -> str:
    """Return the document for a rendered `app`.

    Only the charts that `history` knows get a pedigree.
    """
    application = app.application
    charts = {
        _chart_ref(chart): _packaged(chart, history)
        for chart in application.all_charts
        if not chart.error
    }
    uses: dict[str, set[str]] = {ref: set() for ref in charts}
    for one in application.fetched:
        if one.chart and one.address:
            origin = {"type": "distribution", "url": _url(one.address)}
            charts[_chart_ref(one.chart)]["externalReferences"] = [origin]
    by_release = {one.label: _chart_ref(one.chart) for one in app.releases if one.chart}
    images: dict[str, Component] = {}
    for reference, places in image_uses(app).items():
        image = _image(reference)
        image = images.setdefault(image["bom-ref"], image | {"scope": "optional"})
        if any(place.object for place in places):  # Else only values or annotations name it.
            image["scope"] = "required"
        occurrences = image.setdefault("evidence", {"occurrences": []})["occurrences"]
        for place in places:
            occurrences.append({"location": str(place)})
            user = by_release.get(place.release or "", "application")
            uses.setdefault(user, set()).add(image["bom-ref"])
    wheels = {wheel["bom-ref"]: wheel for wheel in _wheels(application)}
    uses.setdefault("application", set()).update(charts, wheels)
    subject = {"type": "application", "bom-ref": "application", "name": name, "version": version}
    tool = {"type": "application", "name": "chartquilt", "version": __version__}
    document = {
        "metadata": {"tools": {"components": [tool]}, "component": _without_empty(subject)},
        "components": [part[ref] for part in (charts, images, wheels) for ref in sorted(part)],
        "dependencies": [{"ref": ref, "dependsOn": sorted(uses[ref])} for ref in sorted(uses)],
    }
    if any(gaps(app)):
        document["compositions"] = [{"aggregate": "incomplete", "assemblies": ["application"]}]
    serial = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(document)).urn
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial, "version": 1}
    return printable_json(json.dumps(head | document, indent=2)) + "\n"


class ChartHistory:
    """Where the charts of one build came from, and which patches changed them."""

    def __init__(self, provenance: Provenance, sources: Sources) -> None:
        self._provenance = provenance
        self._sources = sources
        self.charts = {package(chart).digest: chart for chart in provenance.charts}
        """By the digest of the archive."""

    def pedigree(self, chart: Chart) -> dict[str, Any]:
        """Return the chart's upstream and patches, in CycloneDX's form.

        It is empty for a downloaded dependency, and for a folder's chart that nothing changes.
        """
        if not chart.paths:
            return {}
        steps = self._patches(chart)
        ancestor = self._upstream(chart)
        is_same = (ancestor["name"], ancestor.get("version")) == (chart.name, chart.version)
        if is_same and not steps and "externalReferences" not in ancestor:
            return {}
        patches = [
            {
                "type": "unofficial",
                "diff": {"url": quote(step.entry.file, errors="surrogateescape")},
            }
            for step in steps
        ]
        notes = [f"{cache.sha256(step.entry.data)}  {step.entry.file}" for step in steps]
        return _without_empty(
            {"ancestors": [ancestor], "patches": patches, "notes": "\n".join(notes)}
        )

    def _patches(self, chart: Chart) -> list[Step]:
        """Return those that change a file of the chart or of a subchart, or delete one of its
        folder.
        """
        arranged, patched = self._provenance.arranged, self._provenance.patched
        paths = {(source, arranged[source].origin(path)) for source, path in chart.origins}
        folder = posixpath.join(posixpath.dirname(self._chart_yaml(chart)), "")

        def changes(source: str, path: str) -> bool:
            is_deleted = source == chart.source and path not in patched[source].tree
            return (source, path) in paths or (is_deleted and path.startswith(folder))

        return [
            step
            for source, one in patched.items()
            for step in one.steps
            if any(changes(source, path) for path in step.touched)
        ]

    def _chart_yaml(self, chart: Chart) -> str:
        """Return its path in the source before `rename` and `copy`."""
        return self._provenance.arranged[chart.source].origin(chart.paths["Chart.yaml"])

    def _upstream(self, chart: Chart) -> Component:
        upstream = self._provenance.patched[chart.source].upstream
        # A chart that a patch adds has the source itself for its ancestor.
        name, version = chart.source, ""
        with suppress(ChartquiltError, KeyError):
            file = upstream[upstream.resolve(self._chart_yaml(chart))]
            about = metadata_of(Tree({"Chart.yaml": file}), "")
            name, version = about.name, about.version
        ancestor: Component = {"type": "application", "name": name, "version": version}
        source = self._provenance.project.config.sources[chart.source]
        if pin := self._download_of(chart, name, version):
            origin = {"type": "distribution", "url": _url(pin.repository)}
            ancestor["externalReferences"] = [origin | {"hashes": _hashes(pin.sha256)}]
        elif address := source.git or source.archive or source.helm:
            identity = self._sources.identity(chart.source)
            url = _url(address)
            place: dict[str, Any] = {"type": "vcs" if source.git else "distribution", "url": url}
            if source.git:
                ancestor["pedigree"] = {"commits": [{"uid": identity}]}
            else:
                place["hashes"] = _hashes(identity)
            ancestor["externalReferences"] = [place]
        return _without_empty(ancestor)

    def _download_of(self, chart: Chart, name: str, version: str) -> ChartPin | None:
        """Return the pin of a subchart that was downloaded for its patches."""
        if is_opened(self._chart_yaml(chart), self._provenance.patched[chart.source].upstream):
            for pin in self._sources.pins.of_dependencies:
                if (pin.chart, pin.version) == (name, version):
                    return pin
        return None


def _chart_ref(chart: PackagedChart) -> str:
    return f"chart:{chart.name}@{chart.version}:{chart.digest[:12]}"


def _packaged(chart: PackagedChart, history: ChartHistory | None) -> Component:
    built = history.charts.get(chart.digest) if history else None
    component = _chart(chart.loaded, _chart_ref(chart), built, history)
    return component | {"hashes": _hashes(chart.digest)}


def _chart(
    chart: LoadedChart, ref: str, built: Chart | None, history: ChartHistory | None
) -> Component:
    fields = metadata_of(chart.files, "").fields
    parts = {(s.name, s.version): s for s in built.subcharts.values()} if built else {}
    inner = {(part.name, part.version): part for part in chart.subcharts}
    return _without_empty(
        {
            "type": "library" if fields.get("type") == "library" else "application",
            "bom-ref": ref,
            "name": chart.name,
            "version": chart.version,
            "description": fields.get("description"),
            "pedigree": history.pedigree(built) if history and built else None,
            "components": [
                _chart(inner[key], f"{ref}/{'@'.join(key)}", parts.get(key), history)
                for key in sorted(inner)
            ],
        }
    )


def _image(reference: str) -> Component:
    if image_problem(reference):
        return {"type": "container", "bom-ref": f"image:{reference}", "name": reference}
    image = canonical_image(reference)
    version = image.digest or image.tag or ""
    qualifiers = {"repository_url": image.repository, "tag": image.tag}
    query = "&".join(f"{key}={quote(text, safe='/:')}" for key, text in qualifiers.items() if text)
    # An oci purl has a digest for its version, or none.
    pinned = f"@{quote(image.digest, safe='')}" if image.digest else ""
    is_sha256 = re.fullmatch(r"sha256:[0-9a-f]{64}", version)
    return _without_empty(
        {
            "type": "container",
            "bom-ref": f"image:{image}",
            "name": image.repository,
            "version": image.tag or version,
            "purl": f"pkg:oci/{image.repository.rpartition('/')[2]}{pinned}?{query}",
            "hashes": _hashes(version.removeprefix("sha256:")) if is_sha256 else None,
        }
    )


def _wheels(application: Application) -> Iterator[Component]:
    """A plugin's folder that was not built has only a name."""
    for path, contents in plugins_in(application.plugins).items():
        name, version, *_ = *path.removesuffix(".whl").split("-"), ""
        hashes = _hashes(cache.sha256(application.plugins[path].data))
        if contents and path.endswith(UNBUILT):
            name, version, hashes = contents.name, contents.version, []
        normal = re.sub(r"[-_.]+", "-", name).lower()
        purl = f"pkg:pypi/{quote(normal)}@{quote(version)}".removesuffix("@")
        component = {"type": "library", "bom-ref": f"wheel:{path}", "name": name}
        yield _without_empty(component | {"version": version, "purl": purl, "hashes": hashes})


def gaps(app: Installation) -> Iterator[tuple[str, bool]]:
    """Yield each reason why the document is incomplete, and whether it is a fault of the
    application.
    """
    yield from ((failure.message, True) for failure in app.flux.failures)
    if app.flux.skipped:
        yield "parts of the repository are not read: chartquilt validate lists them", False
    yield from ((f"{c.member} cannot be read", True) for c in app.application.charts if c.error)
    for one in app.renders:
        if one.error:
            is_fault = not (one.release.disabled or one.unchecked)
            yield f"{one.release.label} is not rendered: {one.error}", is_fault
    if any(path.endswith(UNBUILT) for path in app.application.plugins):
        yield "no wheel is built here: for versions and digests, name the built --tarball", False


def _url(address: str) -> str:
    return quote(public(address), safe="/:+,;=~")


def _hashes(sha256: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}]


def _without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
