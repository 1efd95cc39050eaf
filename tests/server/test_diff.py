"""``diff --server``: the old objects are made, and the new ones sent as their updates."""

import pytest

from chartquilt import api
from chartquilt.yaml.data import merge
from support import apps
from support.apps import obj, workload
from support.clusters import crd
from support.objects import service

NUMBER = {"type": "integer"}
FIXED = NUMBER | {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "immutable"}]}


def claim(name, size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return obj("PersistentVolumeClaim", name, spec=spec)


def shelf(name, **spec):
    return obj("Shelf", name, "a.example/v1", spec=spec)


def converted(definition):
    """The CRD with another stored version, and a webhook to convert that no pod answers."""
    (own,) = definition["spec"]["versions"]
    where = {"service": {"name": "nobody", "namespace": "default"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": where}
    versions = [own | {"storage": False}, own | {"name": "v2"}]
    conversion = {"strategy": "Webhook", "webhook": webhook}
    return merge(definition, {"spec": {"versions": versions, "conversion": conversion}})


def changed(body, **spec):
    return body, merge(body, {"spec": spec})


HOOK = {"helm.sh/hook": "pre-upgrade"}
CASES = {
    "headless": (
        *changed(service({"port": 1}, name="headless"), clusterIP="None"),
        "immutable-field",
    ),
    "more-ports": (*changed(service({"port": 1}, name="more-ports"), ports=[{"port": 2}]), None),
    "grows": (claim("grows", "1Gi"), claim("grows", "2Gi"), None),
    "shrinks": (claim("shrinks", "2Gi"), claim("shrinks", "1Gi"), "immutable-field"),
    "job": (
        workload("Job", "job"),
        workload("Job", "job", container={"args": ["a"]}),
        "immutable-field",
    ),
    "hook": (
        workload("Job", "hook", annotations=HOOK),
        workload("Job", "hook", annotations=HOOK, container={"args": ["a"]}),
        None,
    ),
    "was-invalid": (
        *changed(service({"port": 70000}, name="was-invalid"), selector={"a": "b"}),
        None,
    ),
    "now-invalid": (*changed(service({"port": 1}, name="now-invalid"), type="Other"), "server"),
    "new-field": (*changed(shelf("new-field", size=1), width=1), None),
    "fixed-field": (*changed(shelf("fixed-field", size=1), size=2), "immutable-field"),
    "lost-field": (shelf("lost-field", depth=1), shelf("lost-field", depth=1), "server"),
    "recreate": (
        *changed(workload("Deployment", "recreate"), strategy={"type": "Recreate"}),
        "server",
    ),
}
CLIENT_SIDE = {"recreate": None, "lost-field": None}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The same changes in two releases, of which `plain` does without server-side apply."""

    def text(objects):
        return apps.as_text(objects).decode()

    old, new = (text([case[side] for case in CASES.values()]) for side in (0, 1))
    crds = [text(converted(crd({"size": FIXED, other: NUMBER}))) for other in ("depth", "width")]
    charts = {name: {"templates/a.yaml": old} for name in ("applied", "plain")}
    patches = {f"patches/{n}.patch": apps.patch(f"{n}/templates/a.yaml", old, new) for n in charts}
    patches["patches/crd.patch"] = apps.patch("crd/templates/a.yaml", *crds)
    charts["crd"] = {"templates/a.yaml": crds[0]}
    plain = {"targetNamespace": "plain", "install": {"serverSideApply": False}}
    releases = {"applied": {}, "plain": {"spec": plain}, "crd": {}}
    folder = apps.project(tmp_path_factory.mktemp("app"), charts, patches, releases=releases)
    everything = api.diff(folder / "chartquilt.yaml", server=True).findings
    return [one for one in everything if one.rule in ("server", "immutable-field")]


@pytest.mark.parametrize("release", ["applied", "plain"])
@pytest.mark.parametrize("name", CASES)
def test_each_change_gets_the_server_s_verdict(found, release, name):
    rule = (CLIENT_SIDE if release == "plain" else {}).get(name, CASES[name][2])
    own = [f for f in found if f.release == release and f.object.partition("/")[2] == name]
    errors = [one for one in own if one.severity == "error"]
    assert [one.rule for one in errors] == [rule] * bool(rule)
    for one in errors if name != "lost-field" else ():
        assert one.patches == (f"{release}.patch",)
