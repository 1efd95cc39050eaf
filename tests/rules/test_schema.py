import pytest

from support import apps

SPEC = {
    "type": "object",
    "required": ["size", "colour"],
    "properties": {
        "size": {"x-kubernetes-int-or-string": True},
        "colour": {"type": "string", "default": "red", "enum": ["red", "="]},
        "slots": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["owner"],
                "properties": {"owner": {"type": "string", "nullable": True}},
            },
        },
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}
CRD = apps.obj(
    "CustomResourceDefinition",
    "widgets.demo.example",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "demo.example",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": SPEC}}},
            }
        ],
    },
)


def widget(name, **spec):
    return apps.obj("Widget", name, "demo.example/v1", spec=spec)


CASES = [
    (apps.workload("Deployment", "sound"), None),
    (apps.workload("StatefulSet", "no-service"), None),
    (
        apps.workload("Deployment", "a", replica=2),
        "spec.replica is an unknown field; did you mean 'replicas'?",
    ),
    (apps.workload("Deployment", "b", replicas="2"), 'spec.replicas must be an integer, not "2"'),
    (
        apps.workload("Job", "c", pod={"containers": None}),
        "containers is empty, but must be a list",
    ),
    (apps.workload("Pod", "d", container={"ports": [{}]}), "ports[0].containerPort is required"),
    (apps.obj("ConfigMap", "e", data={"80": 1}), 'data["80"] must be a string, not 1; quote it'),
    (
        apps.obj("Service", "f", spec={"ports": [{"port": 1, "targetPort": True}]}),
        "an integer or a string",
    ),
    (apps.obj("Deploymnet", "g", "apps/v1"), "did you mean 'Deployment'?"),
    (apps.obj("Job", "h", "apps/v1"), "use batch/v1"),
    (widget("fine", size=1, colour=None, free={"any": "thing"}), None),
    (widget("equals", size="1", colour="="), None),
    (widget("i", size=1, color="red"), "spec.color is an unknown field; did you mean 'colour'?"),
    (widget("nullable", size=1, slots=[{"owner": None}]), None),
    (widget("absent", size=1, slots=[{}]), "spec.slots[0].owner is required"),
    (widget("null", size=None), "spec.size is required"),
    (widget("j"), "spec.size is required"),
    (widget("k", size=1, colour="blue"), "spec.colour: "),
    (apps.obj("Issuer", "l", "other.example/v1"), "has no CRD for Issuer"),
    (apps.obj("Gadget", "supplied", "outside.example/v1"), None),
]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    charts = {
        "operator": {"crds/crd.yaml": CRD},
        "web": {"templates/all.yaml": [c[0] for c in CASES]},
    }
    external = ["CustomResourceDefinition/gadgets.outside.example"]
    folder = apps.project(tmp_path_factory.mktemp("app"), charts, external=external)
    return apps.findings(folder, "schema")


@pytest.mark.parametrize(("body", "message"), CASES, ids=[c[0]["metadata"]["name"] for c in CASES])
def test_each_object_gets_its_one_finding_or_none(found, body, message):
    own = [f for f in found if f.object == f"{body['kind']}/{body['metadata']['name']}"]
    assert len(own) == (message is not None)
    for finding in own:
        assert message in finding.message
        assert (finding.severity == "warning") == (body["kind"] == "Issuer")


@pytest.mark.parametrize(("kubernetes", "errors"), [("1.27", 1), ("1.32", 0)])
def test_the_targets_version_decides(tmp_path, kubernetes, errors):
    sidecar = {"initContainers": [{"name": "side", "image": "x", "restartPolicy": "Always"}]}
    charts = {"web": {"templates/a.yaml": apps.workload("Pod", "a", pod=sidecar)}}
    apps.project(tmp_path, charts, target={"kubernetes": kubernetes})
    assert len(apps.findings(tmp_path, "schema")) == errors
