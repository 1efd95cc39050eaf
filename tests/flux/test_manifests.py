import base64
import json

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.flux.postrender.confighash import ConfigHashes, WorkloadHash
from chartquilt.flux.write.manifests import ManifestOrigin
from chartquilt.yaml import scalars
from chartquilt.yaml.data import dig
from chartquilt.yaml.read import load, load_all

NOVA = "releases: {nova: {}}\n"
HELMRELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s}
spec:
  chart:
    spec:
      chart: %s
      version: REPLACE_HELM_CHART_VERSION  # set by the build
"""
HANDWRITTEN = {
    "m/kustomization.yaml": "# Ours\nnamespace: home\nresources:\n  - base\n  - db  # first\n...\n",
    "m/base/kustomization.yaml": "resources: [helmrepository.yaml]\n",
    "m/base/helmrepository.yaml": (
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: ours}\n"
    ),
    "m/db/kustomization.yaml": "resources: [helmrelease.yaml]\n",
    "m/db/helmrelease.yaml": HELMRELEASE % ("db", "db"),
}


def data(written, path, dialect=scalars.kustomize):
    return load(written.tree[path].data, path, dialect)


def test_releases_give_the_layout_that_starlingx_uploads(manifests, kustomize):
    settings = "releases:\n  db: {}\n  api: {chart: nova, values: v.yaml, dependsOn: [db]}\n"
    written = manifests(settings, {"v.yaml": "mode: 0640  # octal\n"}, helm_repo="stx-platform")
    built = kustomize(written.tree)
    assert data(written, "kustomization.yaml")["resources"] == ["base", "db", "api"]
    assert {obj["metadata"].get("namespace") for obj in built.values()} == {"kit", None}
    assert built["HelmRepository", "stx-platform"]["spec"]["url"].endswith("/stx-platform")
    spec = built["HelmRelease", "api"]["spec"]
    assert (spec["releaseName"], spec["dependsOn"]) == ("api", [{"name": "db"}])
    assert spec["chart"]["spec"] == {
        "chart": "nova",
        "version": "2.0.0+STX.1",
        "sourceRef": {"kind": "HelmRepository", "name": "stx-platform"},
    }
    layers = [built["Secret", v["name"]]["data"][v["valuesKey"]] for v in spec["valuesFrom"]]
    assert list(map(base64.b64decode, layers)) == [b"mode: 0640  # octal\n", b""]
    assert written.origins["api/helmrelease.yaml"] == ManifestOrigin("chartquilt.yaml", 5)
    assert written.origins["api/api-static-overrides.yaml"] == ManifestOrigin("v.yaml")
    assert written.origins.keys() == written.tree.keys()


def test_a_namespace_of_kubernetes_is_not_made_part_of_the_application(manifests, kustomize):
    assert ("Namespace", "kit") in kustomize(manifests(NOVA).tree)
    built = kustomize(manifests(NOVA, app="namespace: kube-system").tree)
    assert "Namespace" not in {kind for kind, _ in built}


@pytest.mark.parametrize(
    "name", ["no", "y", "1e3", "0640", "a: b", "null", "#x", "{{ 1 }}", "é'\""]
)
def test_a_name_or_value_stays_that_string(manifests, name):
    text = json.dumps(name, ensure_ascii=False)
    settings = f"releases: {{{text}: {{dependsOn: [{text}], spec: {{values: {{a: {text}}}}}}}}}"
    written = manifests(settings, app=f"namespace: {text}", charts={name: name})
    for dialect in (scalars.helm, scalars.kustomize, scalars.python):
        root, spec = data(written, "kustomization.yaml", dialect), f"{name}/helmrelease.yaml"
        release = data(written, spec, dialect)
        paths = [["releaseName"], ["dependsOn", 0, "name"], ["values", "a"]]
        paths += [["chart", "spec", "chart"], ["chart", "spec", "version"]]
        found = [dig(release, "spec", *path) for path in paths]
        assert {*found, release["metadata"]["name"], root["namespace"], root["resources"][1]} == {
            name
        }


def test_spec_merges_maps_replaces_lists_and_removes_nulls(manifests):
    spec = "{timeout: null, chart: {spec: {interval: 5m}}, valuesFrom: [], install: {crds: Skip}}"
    merged = data(manifests(f"releases: {{nova: {{spec: {spec}}}}}"), "nova/helmrelease.yaml")
    assert "timeout" not in merged["spec"]
    assert merged["spec"]["chart"]["spec"].keys() == {"chart", "version", "sourceRef", "interval"}
    assert (merged["spec"]["valuesFrom"], merged["spec"]["install"]) == ([], {"crds": "Skip"})


def test_post_renderers_of_template_spec_and_settings_all_run(manifests):
    template = "spec:\n  postRenderers:\n    - kustomize: {images: [{name: a}]}  # ours\n"
    settings = """
        templates: t
        releases:
          nova: {configHash: true, spec: {postRenderers: [{kustomize: {images: [{name: b}]}}]}}
          db: {podLabels: {n: 1}}
    """
    hashes = dict.fromkeys(["nova", "db"], ConfigHashes((WorkloadHash("Pod", "p", "", "f00"),)))
    written = manifests(settings, {"t/helmrelease.yaml.j2": template}, hashes=hashes)
    first, second, ours = data(written, "nova/helmrelease.yaml")["spec"]["postRenderers"]
    assert [one["kustomize"]["images"][0]["name"] for one in (first, second)] == ["a", "b"]
    assert "f00" in str(ours)
    text = written.tree["db/helmrelease.yaml"].data.decode()
    assert text.startswith(template)
    assert '"n": "1"' in text
    assert "f00" not in text


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("utf-8", "utf-8"),
        ("utf-8-sig", "utf-8-sig"),
        ("utf-16", "utf-8"),
    ],
)
def test_values_keep_their_bytes_but_for_tokens_and_images(manifests, saved, expected):
    text = "# é \r\nos: @OS@\r\nimage: old/nova-@OS@:1   # why\r\nb:   'on'"
    settings = 'tokens: {"@OS@": deb}\nreleases: {nova: {values: v.yaml}}'
    written = manifests(settings, {"v.yaml": text.encode(saved)}, record="new/nova-deb:2")
    after = "# é \r\nos: deb\r\nimage: new/nova-deb:2   # why\r\nb:   'on'"
    assert written.tree["nova/nova-static-overrides.yaml"].data == after.encode(expected)


def test_a_handwritten_tree_is_taken_as_it_is(manifests):
    files = {**HANDWRITTEN, "m/logo.png": b"\x89PNG\xff"}
    written = manifests("manifests: m", files)
    assert written.origins["db/helmrelease.yaml"] == ManifestOrigin("m/db/helmrelease.yaml")
    files["m/db/helmrelease.yaml"] = (HELMRELEASE % ("db", "db")).replace(
        "REPLACE_HELM_CHART_VERSION", '"1.10"'
    )
    assert {f"m/{path}": file.data for path, file in written.tree.items()} == {
        path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()
    }


def test_each_helmrelease_gets_the_version_of_its_own_chart(manifests):
    several = "---\n".join(HELMRELEASE % ("x", chart) for chart in ("nova", "db", "ignored"))
    files = {**HANDWRITTEN, "m/all.yaml": several, "m/db/v.yaml": "v: REPLACE_HELM_CHART_VERSION"}
    written = manifests("manifests: m", files)
    documents = load_all(written.tree["all.yaml"].data, "all.yaml")
    versions = [dig(document.data, "spec", "chart", "spec", "version") for document in documents]
    assert versions == ["2.0.0+STX.1", "1.10", "0.0.0"]
    assert data(written, "db/v.yaml") == {"v": "1.10"}


def test_named_tokens_are_filled_in_unless_the_project_sets_them(manifests):
    files = {"m/a.yaml": "a: APP_REPLACE_NAME\nb: APP_REPLACE_VERSION\nc: x/HELM_REPLACE_REPO\n"}
    written = manifests("manifests: m\ntokens: {APP_REPLACE_NAME: own}", files)
    assert data(written, "a.yaml") == {"a": "own", "b": "1.10", "c": "x/starlingx"}


def test_releases_join_a_handwritten_root_and_base(manifests, kustomize):
    written = manifests(f"manifests: m\n{NOVA}", HANDWRITTEN)
    root = HANDWRITTEN["m/kustomization.yaml"].replace("...", "  - nova\n...")
    assert written.tree["kustomization.yaml"].data.decode() == root
    assert data(written, "nova/kustomization.yaml")["namespace"] == "home"
    source = kustomize(written.tree)["HelmRelease", "nova"]["spec"]["chart"]["spec"]["sourceRef"]
    assert source == {"kind": "HelmRepository", "name": "ours"}


def test_handwritten_folders_alone_join_the_generated_root(manifests, kustomize):
    files = {path: text for path, text in HANDWRITTEN.items() if path.startswith("m/db/")}
    built = kustomize(manifests(f"manifests: m\n{NOVA}", files).tree)
    assert {name for kind, name in built if kind == "HelmRelease"} == {"db", "nova"}


def test_handwritten_j2_files_are_rendered(manifests):
    files = {
        "m/a.yaml.j2": 'v: {{ charts.db | quote }}\n{% include "_app.j2" %}\n',
        "t/_app.j2": "app: {{ app.name }}\n",
    }
    written = manifests("manifests: m\ntemplates: t", files)
    assert list(written.tree) == ["a.yaml"]
    assert data(written, "a.yaml") == {"v": "1.10", "app": "kit"}
    assert written.origins["a.yaml"].file == "m/a.yaml.j2"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"t/helmrelease.yaml.j2": "a: 1\nb: {{ nope | quote }}"},
            r"t/helmrelease.yaml.j2:2: .*nope",
        ),
        ({"t/namespace.yaml.j2": "a: 1\n{% if %}"}, "t/namespace.yaml.j2:2: the template does not"),
        ({"t/helmrelese.yaml.j2": ""}, "did you mean 'helmrelease.yaml.j2'"),
        ({"m/a.j2": "{{ app.__class__.__mro__ }}"}, "m/a.j2:1: .*unsafe"),
        ({"m/a.j2": "x\n{{ 1 / 0 }}"}, "m/a.j2:2: .*division by zero"),
        ({"m/a.j2": "{% include '../chartquilt.yaml' %}"}, "there is no template '../chartquilt"),
        ({"m/a.j2": "{{ [1, 2] | random }}"}, "m/a.j2:1: .*random"),
        ({"m/a.yaml": "", "m/a.yaml.j2": ""}, "m/a.yaml.j2: gives a.yaml, and so does m/a.yaml"),
        ({"m/nova/a.yaml": ""}, "chartquilt.yaml:5: releases.nova has the name of a folder"),
        ({"m/kustomization.yaml": "namespace: far"}, "app.namespace differs from .*'far'"),
        ({"m/kustomization.yaml": "[a]"}, "m/kustomization.yaml: must be a map"),
        ({"m/a.yaml": "x: 1\na: b: APP_REPLACE_NAME"}, "m/a.yaml:2: not valid YAML"),
    ],
)
def test_a_fault_is_named_with_its_place(manifests, files, message):
    with pytest.raises(ChartquiltError, match=message):
        manifests(
            f"manifests: m\ntemplates: t\n{NOVA}",
            {"m/README": "", "t/README": "", **files},
            app="namespace: home",
        )


def test_links_inside_the_tree_become_files(manifests, tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/b").symlink_to("a")
    (tmp_path / "m/y").symlink_to("a/x")
    written = manifests("manifests: m", {"m/a/x": "text"})
    assert {path: file.data for path, file in written.tree.items()} == dict.fromkeys(
        ["a/x", "b/x", "y"], b"text"
    )


@pytest.mark.parametrize(
    ("target", "message"), [("../chartquilt.yaml", "outside"), (".", "loop"), ("gone", "nothing")]
)
def test_other_links_are_refused(manifests, tmp_path, target, message):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/link").symlink_to(target)
    with pytest.raises(ChartquiltError, match=f"m/link: symbolic link.* {message}"):
        manifests("manifests: m")
