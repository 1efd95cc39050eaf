import os
import subprocess

import pytest

from chartquilt.flux.postrender.confighash import ANNOTATION, config_hashes
from chartquilt.flux.postrender.filter import Additions, post_render
from chartquilt.flux.postrender.plugin import plugin_folder
from chartquilt.tools import binaries
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig
from chartquilt.yaml.read import load, load_all
from support.cli import CHARTQUILT, chartquilt, write

ALL = Additions({"gpu": "true"}, {"tier": "2"}, config_hash=True)
ETC = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: etc}\ndata: {a: '1'}\n"
CRD = """\
# Source: demo/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
    name: 'things.example.com'   # odd layout
spec:
    enum: [=, 0640, on]
    description: |
      --- not a document, and {{ no template }}
"""
DEPLOYMENT = """\
# Source: demo/templates/api.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  template:
    metadata:
      labels:
        app: api  # stays
      annotations:
    spec:
      volumes:
        - configMap: {name: etc, defaultMode: 0555}
"""


def objects(text):
    return [document.data for document in load_all(text, "output")]


def test_every_kind_of_pod_gets_the_additions_and_the_hash_of_a_build(workloads):
    before = [obj for obj, _ in workloads.values()]
    digest = config_hashes([*before, load(ETC, "etc")], [], "home").workloads[0].digest
    after = objects(post_render("---\n".join([*map(yamlwrite.dump, before), ETC]), ALL))
    for (name, (_, path)), obj in zip(workloads.items(), after[:-1], strict=True):
        pod = dig(obj, *path)
        assert pod["spec"]["nodeSelector"] == {"disk": "ssd", "gpu": "true"}
        assert pod["metadata"]["labels"] == {"app": "on", "tier": "2"}
        assert dig(pod, "metadata", "annotations", ANNOTATION) == (
            None if name == "job" else digest
        )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_all_but_the_additions_keeps_its_bytes(newline):
    changed = DEPLOYMENT.replace("# stays\n", '# stays\n        tier: "2"\n')
    changed += '      nodeSelector:\n        gpu: "true"\n'
    before, after = (
        f"---\n{CRD}---\n{middle}---\n# empty\n---\n{ETC}".replace("\n", newline)
        for middle in (DEPLOYMENT, changed)
    )
    assert post_render(before, Additions({"gpu": "true"}, {"tier": "2"})) == after


def test_documents_are_told_apart_by_any_line_end():
    text = f"{ETC}---\n{DEPLOYMENT}"
    assert objects(post_render(text.replace("\n", "\r"), ALL)) == objects(post_render(text, ALL))


def test_a_label_does_not_reach_a_selector_through_an_anchor():
    spec = "{selector: {matchLabels: &l {a: b}}, template: {metadata: {labels: *l}, spec: {x: 1}}}"
    _, obj = objects(post_render(f"{ETC}---\nkind: Deployment\nspec: {spec}\n", ALL))
    assert obj["spec"]["selector"]["matchLabels"] == {"a": "b"}
    assert obj["spec"]["template"]["metadata"]["labels"] == {"a": "b", "tier": "2"}


def test_the_items_of_a_list_are_reached():
    items = [load(ETC, "etc"), load(DEPLOYMENT, "api")]
    [after] = objects(post_render(yamlwrite.dump({"kind": "List", "items": items}), ALL))
    assert after["items"] == objects(post_render(f"{ETC}---\n{DEPLOYMENT}", ALL))


@pytest.mark.parametrize(
    ("old", "new"),
    [("{name: etc}", "{name: etc, namespace: a}"), ("name: api", "name: api\n  namespace: a")],
)
def test_an_object_without_a_namespace_may_share_that_of_another(old, new):
    assert ANNOTATION in post_render(f"{ETC}---\n{DEPLOYMENT}".replace(old, new), ALL)


def test_plain_jobs_can_be_left_alone_altogether():
    job = DEPLOYMENT.replace("Deployment", "Job")
    hook = job.replace("  name: api", "  annotations: {helm.sh/hook: post-install}")
    additions = Additions({"gpu": "true"}, skip_jobs=True)
    assert post_render(job, additions) == job
    assert "gpu" in post_render(hook, additions)
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: []}}\n"
    assert post_render(pod, additions) == pod != post_render(pod, Additions({"gpu": "true"}))


@pytest.mark.parametrize(
    ("arguments", "text", "status", "message"),
    [
        ([], f"{ETC}---\na: b: c\n", 1, "standard input:6: not valid YAML"),
        (["--pod-label", "team"], ETC, 2, "--pod-label takes KEY=VALUE"),
    ],
)
def test_bad_input_gives_a_message_and_no_output(tmp_path, arguments, text, status, message):
    result = chartquilt(tmp_path, "post-render", *arguments, input=text, status=status)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.fixture
def helm(tmp_path, monkeypatch):
    """Run real Helm on a small chart. Its plugins and ours lie in folders of the test."""
    helms = {major: binaries.helm(major).path for major in (3, 4)}
    monkeypatch.setenv("CHARTQUILT_TOOLS", str(tmp_path / "our tools é"))
    monkeypatch.setenv("HELM_DATA_HOME", str(tmp_path / "helm data"))
    monkeypatch.delenv("HELM_PLUGINS", raising=False)
    chart = {
        "Chart.yaml": "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
        "templates/all.yaml": f"{DEPLOYMENT}---\n{ETC}",
        "templates/crd.yaml": CRD.replace("{{ no template }}", '{{ "{{ no template }}" }}'),
    }
    write(tmp_path / "demo", chart)

    def run(major, *arguments, env=None):
        command, merged = [helms[major], *arguments], {**os.environ, **(env or {})}
        result = subprocess.run(command, cwd=tmp_path, env=merged, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        rendered = objects(result.stdout) if "template" in arguments else []
        return {obj["kind"]: obj for obj in rendered}

    return run


@pytest.mark.parametrize("major", [3, 4])
def test_real_helm_runs_the_filter(helm, major):
    flags = ["--node-selector=a/b=true", "--node-selector=c=$HOME, d", "--pod-label=n=1"]
    passed = [f"--post-renderer-args={flag}" for flag in [*flags, "--config-hash"]]
    renderer = plugin_folder() / "post-render" if major == 3 else "chartquilt"
    env = {"HELM_PLUGINS": str(plugin_folder().parent)} if major == 4 else {}
    plain = helm(major, "template", "demo")
    built = helm(major, "template", "demo", f"--post-renderer={renderer}", *passed, env=env)
    pod = built["Deployment"]["spec"]["template"]
    assert pod["spec"]["nodeSelector"] == {"a/b": "true", "c": "$HOME, d"}
    assert pod["metadata"]["labels"] == {"app": "api", "n": "1"}
    assert ANNOTATION in pod["metadata"]["annotations"]
    assert built["CustomResourceDefinition"] == plain["CustomResourceDefinition"]


def test_helm_3_takes_the_console_program_itself(helm):
    flags = ["--post-renderer-args=post-render", "--post-renderer-args=--pod-label=n=1"]
    built = helm(3, "template", "demo", "--post-renderer", CHARTQUILT, *flags)
    assert built["Deployment"]["spec"]["template"]["metadata"]["labels"]["n"] == "1"


def test_helm_4_installs_the_printed_plugin(helm, tmp_path):
    folder = chartquilt(tmp_path, "post-render", "--helm-plugin").stdout.strip()
    helm(4, "plugin", "install", folder)
    flags = ["--post-renderer=chartquilt", "--post-renderer-args=--pod-label=n=1"]
    built = helm(4, "template", "demo", *flags)
    assert built["Deployment"]["spec"]["template"]["metadata"]["labels"]["n"] == "1"
