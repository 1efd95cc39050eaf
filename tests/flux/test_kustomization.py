"""kustomize is given nothing that it would fetch, and could not fetch it anyway."""

import pytest

from chartquilt.base.tree import Tree
from chartquilt.flux import kustomize as running
from chartquilt.render.kustomize import build_manifests
from chartquilt.tools import process
from support.servers import http_server

OBJECT = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}\n"
PLUGIN = "apiVersion: builtin\nmetadata: {name: t}\n"
USES = "resources: [c.yaml]\ntransformers: [%s]\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with http_server(tmp_path_factory.mktemp("served")) as running_server:
        (running_server.folder / "r.yaml").write_text(OBJECT)
        yield running_server


@pytest.mark.parametrize(
    "files",
    [
        {"kustomization.yaml": "resources: [URL]\n---\n[\n"},
        {"kustomization.yaml": "resources: [URL]\nResources: [c.yaml]\n"},
        {"kustomization.yaml": "re\u017fources: [URL]\n"},
        {"kustomization.yaml": "resources: [c.yaml]\npatches: [{Path: URL}]\n"},
        {"kustomization.yaml": "configMapGenerator: [{name: a, files: [k=URL]}]\n"},
        {
            "kustomization.yaml": USES % "t.yaml",
            "t.yaml": f"{PLUGIN}kind: PatchStrategicMergeTransformer\npaths:\n# shared\n- URL\n",
        },
        {
            "kustomization.yaml": USES % "t",
            "t/kustomization.yaml": "resources: [t.yaml]\n",
            "t/t.yaml": f"{PLUGIN}kind: PatchTransformer\npath: URL\n",
        },
        {
            "kustomization.yaml": USES % "t",
            "t/kustomization.yaml": "resources: [t.yaml]\npatches:\n- target: {name: t}\n"
            "  patch: '[{op: add, path: /path, value: URL}]'\n",
            "t/t.yaml": f"{PLUGIN}kind: PatchTransformer\n",
        },
    ],
)
def test_an_address_is_refused_wherever_it_stands(server, files, monkeypatch):
    monkeypatch.setattr(process, "_without_network", tuple)
    files = {path: text.replace("URL", f"{server.url}/r.yaml") for path, text in files.items()}
    assert build_manifests(Tree.of(files | {"c.yaml": OBJECT})).failures
    assert server.requests == []


def test_a_plugin_with_a_file_of_its_own_still_builds():
    files = {
        "kustomization.yaml": USES % "t",
        "c.yaml": OBJECT,
        "p.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: 'https://b'}}",
        "t/kustomization.yaml": "resources: [t.yaml]\n",
        "t/t.yaml": f"{PLUGIN}kind: PatchTransformer\npath: p.yaml\n",
    }
    (built,) = build_manifests(Tree.of(files)).objects
    assert built.body["data"] == {"a": "https://b"}


def test_kustomize_may_not_run_git(server):
    files = Tree.of({"kustomization.yaml": f"resources: ['{server.url}/a/b.git//c']"})
    with pytest.raises(running.KustomizeError, match="git"):
        running.kustomize(files)
    assert not [path for path, _ in server.requests if "git-upload-pack" in path]
    server.requests.clear()
