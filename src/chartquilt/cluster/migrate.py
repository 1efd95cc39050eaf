"""Move a running release to other nodes, and change nothing else."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.text import count
from chartquilt.base.tree import File, Tree
from chartquilt.charts.read import pack
from chartquilt.cluster import nodes, records
from chartquilt.cluster.helm import helm_for
from chartquilt.cluster.records import HelmRecord
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.postrender.filter import Additions, post_render
from chartquilt.flux.postrender.patches import post_renderer
from chartquilt.flux.postrender.program import PostRenderJob
from chartquilt.kube.apis import Object
from chartquilt.kube.resource import read_resources
from chartquilt.kube.workloads import pod_spec
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.render.values import Values
from chartquilt.server import client
from chartquilt.tools import binaries
from chartquilt.yaml import read as yamlread, write as yamlwrite
from chartquilt.yaml.data import dig_list, dig_map, dig_text

# Once they exist, the server refuses any change to their pods.
_FIXED_KINDS = ("Job", "Pod")


@dataclass(frozen=True)
class Migration:
    """A migration says which release is to move, and to which nodes."""

    release: str
    namespace: str | None
    selector: Mapping[str, str]
    seconds: float

    @property
    def labels(self) -> str:
        """The selector as ``KEY=VALUE`` pairs with commas."""
        return ",".join(f"{key}={value}" for key, value in self.selector.items())


def migrate(
    cluster: client.Cluster, move: Migration, app: Installation | None, helm_major: int
) -> str:
    """Carry out `move`, and say what was done. `app` has the chart of a plain Helm release."""
    machines = cluster.find(client.NODE)
    if not any(nodes.has_labels(node, move.selector) for node in machines):
        raise ChartquiltError(
            f"no node has {move.labels}, so nothing was changed",
            next=f"kubectl label node NODE {move.labels.replace(',', ' ')}",
        )
    found = _find(cluster, move, app)
    if isinstance(found, Release):
        stored = records.latest_records(cluster, found.storage_namespace, found.helm_name)
        for record in stored:
            _refuse_stranding(_objects(record), move, machines)
        return _through_flux(cluster, found, move)
    _refuse_stranding(_objects(found), move, machines)
    return _through_helm(cluster, found, move, app, helm_major)


def _find(
    cluster: client.Cluster, move: Migration, app: Installation | None
) -> Release | HelmRecord:
    """Return the HelmRelease that manages the release, else Helm's record of it."""
    name, namespace = move.release, move.namespace
    if app and (own := next((r for r in app.releases if r.name == name), None)):
        name, namespace = own.helm_name, namespace or own.target_namespace
    managed = records.flux_releases(cluster)
    matches: list[Release | HelmRecord] = [
        one
        for one in managed
        if (move.release == one.name or name == one.helm_name)
        and namespace in (None, one.namespace, one.target_namespace)
    ]
    flux_own = {(one.storage_namespace, one.helm_name) for one in managed}
    plain = records.latest_records(cluster, namespace)
    matches += [r for r in plain if r.name == name and (r.namespace, name) not in flux_own]
    if len(matches) > 1:
        where = " | ".join(sorted(one.namespace for one in matches))
        raise UsageError(f"there are several releases {name!r}", next=f"add --namespace {where}")
    if not matches:
        known = [*(one.name for one in managed), *(one.name for one in plain)]
        hint = did_you_mean(move.release, set(known) - {move.release})
        where = f"namespace {namespace}" if namespace else "the cluster"
        raise ChartquiltError(f"there is no release {move.release!r} in {where}{hint}")
    return matches[0]


def _objects(record: HelmRecord) -> list[Object]:
    manifest = dig_text(record.body, "manifest")
    return [r.body for r in read_resources(manifest, record.namespace, hooks_post_rendered=False)]


def _moved(obj: Object, move: Migration) -> Object:
    if not pod_spec(obj) or obj["kind"] in _FIXED_KINDS:
        return obj
    text = post_render(yamlwrite.dump(obj), Additions(node_selector=move.selector))
    return dig_map(yamlread.load(text, client.label_of(obj)))


def _refuse_stranding(objects: list[Object], move: Migration, machines: list[Object]) -> None:
    """A DaemonSet that fits no node loses all its pods, and Helm takes that for success."""

    def fits_a_node(obj: Object) -> bool:
        return any(nodes.fits(pod_spec(obj), node) for node in machines)

    stranded = [obj for obj in objects if fits_a_node(obj) and not fits_a_node(_moved(obj, move))]
    if stranded:
        raise ChartquiltError(
            f"no node with {move.labels} has what these also ask for, so nothing was changed",
            details=[
                f"{client.label_of(obj)}: "
                + json.dumps(pod_spec(obj).get("nodeSelector", "affinity"))
                for obj in stranded
            ],
            next="give the new nodes those labels too",
        )


def _through_flux(cluster: client.Cluster, release: Release, move: Migration) -> str:
    body = release.manifest.body
    patches = []
    for patch in dig_list(post_renderer(move.selector, {}, ConfigHashes()), "kustomize", "patches"):
        if kinds := [k for k in patch["target"]["kind"].split("|") if k not in _FIXED_KINDS]:
            patches.append({**patch, "target": {**patch["target"], "kind": "|".join(kinds)}})
    entry, present = {"kustomize": {"patches": patches}}, dig_list(release.spec, "postRenderers")
    if present[-1:] == [entry]:
        return f"{move.release}: already on {move.labels}"
    change = {"spec": {"postRenderers": [*(one for one in present if one != entry), entry]}}
    cluster.merge(replace(client.HELM_RELEASE, api_version=body["apiVersion"]), body, change)
    if owner := dig_text(body, "metadata", "labels", "kustomize.toolkit.fluxcd.io/name"):
        progress.warn(f"Kustomization/{owner} will undo this unless its source changes too")
    if release.spec.get("suspend"):
        progress.warn(f"{client.label_of(body)} is suspended, so nothing moves until it is resumed")
    return f"{move.release}: {client.label_of(body)} now selects {move.labels}; Flux moves the pods"


def _through_helm(
    cluster: client.Cluster,
    record: HelmRecord,
    move: Migration,
    app: Installation | None,
    major: int,
) -> str:
    if record.status != "deployed":
        raise ChartquiltError(
            f"release {record.name} is {record.status}, not deployed",
            next=f"see: helm history --namespace {record.namespace} {record.name}",
        )
    before = _objects(record)
    after = [_moved(obj, move) for obj in before]
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    if not changed:
        return f"{move.release}: already on {move.labels}"
    chart = _chart(record, app)
    values = Values(dig_map(record.body, "config"), (), ()).file
    with helm_for(cluster.access, major) as helm:
        flags = ["--no-hooks", f"--timeout={move.seconds:g}s"]
        if binaries.numbers(helm.tool.version) >= (3, 16):
            flags.append("--skip-schema-validation")
        flags += ["--atomic" if helm.major == 3 else "--rollback-on-failure"]
        flags += [f"--description=Moved to {move.labels}", *helm.conflict_flags(record)]
        # A new render would draw new random passwords, and lack the earlier post-renderers. So
        # the objects that are installed take the place of those that Helm renders.
        with progress.bar(f"moving {move.release}"):
            helm.upgrade(
                record.name, flags, chart, values, PostRenderJob(record.namespace, objects=after)
            )
    return f"{move.release}: moved {count(changed, 'workload')} to {move.labels}"


def _chart(record: HelmRecord, app: Installation | None) -> bytes:
    """Return the installed chart. Helm's record has all of it but its subcharts."""
    stored = dig_map(record.body, "chart")
    metadata = dig_map(stored, "metadata")
    name, version = dig_text(metadata, "name"), dig_text(metadata, "version")
    templates = _files(stored, "templates")
    at_hand = app.application.charts if app else ()
    for chart in at_hand:
        if (chart.name, chart.version) == (name, version):
            own = {p: f.data for p, f in chart.files.items() if p.startswith("templates/")}
            if own == {path: file.data for path, file in templates.items()}:
                return chart.data
    if metadata.get("dependencies"):
        raise ChartquiltError(
            f"the chart of release {record.name}, {name} {version}, is not at hand as installed",
            next="name the tarball that it was installed from with --tarball",
        )
    written = {"Chart.yaml": metadata, "values.yaml": dig_map(stored, "values")}
    files = {path: File(yamlwrite.dump(data).encode()) for path, data in written.items()}
    if schema := dig_text(stored, "schema"):
        files["values.schema.json"] = File(base64.b64decode(schema))
    return pack(name, Tree(files | _files(stored, "files") | templates))


def _files(stored: Object, key: str) -> dict[str, File]:
    return {f["name"]: File(base64.b64decode(dig_text(f, "data"))) for f in dig_list(stored, key)}
