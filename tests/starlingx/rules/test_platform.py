import pytest

from support import apps

SCALER = """\
apiVersion: %s
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 2, scaleTargetRef: {kind: Deployment, name: web}}
"""
BY_VERSION = (
    'autoscaling/v2{{ if semverCompare "<1.25" .Capabilities.KubeVersion.Version }}beta2{{ end }}'
)


def test_an_image_must_be_downloaded_and_the_list_of_downloads_is_not_unused(tmp_path):
    images = {
        "local": "registry.local:9001/registry.example/helper:2",
        "missed": "registry.example/missed:1",
    }
    pods = [apps.workload("Pod", name, container={"image": one}) for name, one in images.items()]
    test = {"annotations": {"helm.sh/hook": "test"}, "container": {"image": "never-run:1"}}
    chart = {"templates/pods.yaml": [*pods, apps.workload("Pod", "test", **test)]}
    overrides = "images: {tags: {helper: registry.example/helper:2}}\nspare: 1\n"
    apps.project(tmp_path, {"web": chart}, {"values/web.yaml": overrides})
    assert [(f.rule, f.message.splitlines()[0]) for f in apps.findings(tmp_path)] == [
        ("image-download", "StarlingX does not download registry.example/missed:1"),
        ("unused-value", "the chart web never reads spare"),
    ]


@pytest.mark.parametrize(
    ("supported", "target", "api", "message"),
    [
        ("minimum: 1.24.4", None, "autoscaling/v2beta2", "1.26 removed autoscaling/v2beta2"),
        ("minimum: 1.24.4", None, BY_VERSION, None),
        ("minimum: 1.24.4, maximum: 1.25.9", None, "autoscaling/v2beta2", None),
        ("minimum: 1.24.4", ["1.24", "1.32"], "autoscaling/v2beta2", None),
        ("minimum: 1.30.1, maximum: 1.32.9", "1.34", "autoscaling/v2", "maximum is 1.32.9"),
        ("minimum: 1.34.1", "1.32", "autoscaling/v2", "minimum is 1.34.1"),
    ],
)
def test_the_metadata_is_held_against_kubernetes(tmp_path, supported, target, api, message):
    apps.project(
        tmp_path,
        {"web": {"templates/a.yaml": SCALER % api}},
        {"metadata.yaml": f"supported_k8s_version: {{{supported}}}\n"},
        app={"name": "demo", "version": "1.0-1", "metadata": "metadata.yaml"},
        target={"kubernetes": target},
    )
    found = apps.findings(tmp_path, "kubernetes-version")
    assert [message in one.message for one in found] == [True] * bool(message)
