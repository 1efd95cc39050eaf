import pytest

from chartquilt.flux.postrender.plugin import plugin_manifest
from chartquilt.rules.post_render import post_render
from chartquilt.tools import binaries, process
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


def merging(container):
    target = workload("Deployment", "api")
    target["spec"] = {"template": {"spec": {"containers": [container]}}}
    patches = [{"patch": apps.as_text(target).decode()}]
    return {"spec": {"postRenderers": [{"kustomize": {"patches": patches}}]}}


@pytest.mark.parametrize(
    ("release", "key"),
    [
        ({"podLabels": {"app": "other"}}, "postRenderers:"),
        (merging({"name": "main", "imag": "a"}), "postRenderers:"),
        ({"spec": {"commonMetadata": {"labels": {"team": "a b"}}}}, "team:"),
    ],
)
def test_a_fault_that_a_post_renderer_makes_is_laid_to_it(tmp_path, release, key):
    charts = {"web": {"templates/a.yaml": workload("Deployment", "api")}}
    project = apps.project(tmp_path, charts, releases={"web": release})
    (found,) = apps.findings(project)
    assert (found.object, found.edit.file) == ("Deployment/api", "chartquilt.yaml")
    manifest = apps.workspace(project).application.files[found.file].data.decode()
    assert key in manifest.splitlines()[found.line - 1]


def test_a_fault_beside_a_post_renderers_change_stays_with_its_template(tmp_path):
    charts = {"web": {"templates/a.yaml": workload("Deployment", "api", container={"imag": "a"})}}
    for release in merging({"name": "side", "image": "a"}), merging({"name": "main", "tty": True}):
        apps.project(tmp_path, charts, releases={"web": release})
        (found,) = apps.findings(tmp_path, "schema")
        assert found.edit.file == "charts/web/templates/a.yaml"


ACCOUNT = obj("ServiceAccount", "a")
HOOKED = obj("ServiceAccount", "a", annotations=HOOK)
UNNAMED = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a-"}}
LIST = """
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: &l {a: b}}, data: *l}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: %s}
"""


@pytest.mark.parametrize(
    ("template", "flux", "spec", "refusal"),
    [
        ([ACCOUNT, HOOKED], "2.8.3", {}, "already registered"),
        ([ACCOUNT, HOOKED], "2.8.8", {}, None),
        ([ACCOUNT, HOOKED], "2.9.0", {"postRenderStrategy": "separate"}, None),
        ([HOOKED, HOOKED], "2.9.0", {"postRenderStrategy": "separate"}, "already registered"),
        ([UNNAMED], "2.8.8", {}, "needs a name"),
        (LIST % "*l", "2.8.8", {}, "YAML anchor l"),
        (LIST % "*l", "2.7.5", {}, None),
        (LIST % "{}", "2.8.8", {}, None),
    ],
)
def test_what_fluxs_labelling_refuses_is_an_error(tmp_path, template, flux, spec, refusal):
    charts, releases = {"web": {"templates/a.yaml": template}}, {"web": {"spec": spec}}
    apps.project(tmp_path, charts, releases=releases, target={"flux": flux})
    found = post_render.check(apps.rendered(tmp_path))
    assert [(f.severity, refusal in f.message) for f in found] == [("error", True)] * bool(refusal)


@pytest.mark.parametrize(
    ("template", "refusal"),
    [
        ([ACCOUNT, HOOKED], "already registered"),
        ([UNNAMED], "missing metadata.name"),
        (LIST % "*l", "unknown anchor"),
        (LIST % "{}", None),
    ],
)
def test_real_helm_4_and_kustomize_refuse_the_same(tmp_path, template, refusal):
    script = "#!/bin/sh\ncd $HELM_PLUGIN_DIR; cat > all.yaml; exec %s build . 2>../../log\n"
    files = {
        "plugins/p/plugin.yaml": plugin_manifest("${HELM_PLUGIN_DIR}/run"),
        "plugins/p/run": script % binaries.kustomize().path,
        "plugins/p/kustomization.yaml": "resources: [all.yaml]",
    }
    apps.project(tmp_path, {"web": {"templates/a.yaml": template}}, files)
    (tmp_path / "plugins/p/run").chmod(0o755)
    command = [
        binaries.helm(4).path,
        "template",
        tmp_path / "charts/web",
        "--post-renderer=chartquilt",
    ]
    tmp_path.joinpath("log").touch()
    result = process.run(command, env={"HELM_PLUGINS": str(tmp_path / "plugins")}, check=False)
    said = result.stderr + (tmp_path / "log").read_text()
    assert (result.status, (refusal or "") in said) == (int(bool(refusal)), True), said
