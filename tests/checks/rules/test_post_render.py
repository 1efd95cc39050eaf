import pytest

from support import apps
from support.apps import obj, workload

USER = {"envFrom": [{"configMapRef": {"name": "conf"}}]}
HOOK = {"helm.sh/hook": "post-install"}
OBJECTS = [
    obj("ConfigMap", "conf", data={"a": "b"}),
    workload("Deployment", "api", container=USER),
    workload("Job", "setup", annotations=HOOK, container=USER),
    workload("Job", "placed", annotations=HOOK, pod={"nodeSelector": {"zone": "a"}}),
    workload("Pod", "probe", annotations={"helm.sh/hook": "test"}),
]
ZONE = {"nodeSelector": {"zone": "a"}}


def patching(kind, op="add"):
    patch = f"- {{op: {op}, path: /spec/template/spec/hostname, value: a}}"
    patches = [{"target": {"kind": kind}, "patch": patch}]
    return {"spec": {"postRenderers": [{"kustomize": {"patches": patches}}]}}


def check(folder, release, flux="2.8.8"):
    charts = {"web": {"templates/a.yaml": OBJECTS}}
    return apps.findings(
        apps.project(folder, charts, releases={"web": release}, target={"flux": flux})
    )


@pytest.mark.parametrize(
    ("release", "missed"), [(ZONE, "Job/setup,"), (patching("Job"), "Job/setup, Job/placed,")]
)
def test_the_hooks_that_would_have_changed_are_named(tmp_path, release, missed):
    (found,) = check(tmp_path, release)
    assert (found.rule, found.severity) == ("post-render", "warning")
    assert found.message.startswith(f"the post-renderers miss {missed} as Flux 2.8.8 keeps")
    assert found.edit.file == "chartquilt.yaml"


@pytest.mark.parametrize(
    ("release", "flux"),
    [
        (ZONE, "2.8.4"),
        (ZONE | {"spec": {"install": {"disableHooks": True}}}, "2.8.8"),
        ({"configHash": True}, "2.8.8"),
        (patching("Deployment"), "2.8.8"),
        (patching("Job", "remove"), "2.8.8"),
    ],
)
def test_a_post_renderer_that_loses_nothing_passes(tmp_path, release, flux):
    assert check(tmp_path, release, flux) == []
