"""A Flux repository gives the objects that kustomize-controller would apply."""

import re

import pytest

from support import apps
from support.apps import obj
from support.cli import chartquilt, commit_all
from support.flux import (
    flux_object,
    in_default,
    kustomization,
    oci_release,
    placed,
    release,
    reported,
    repository,
)

SOPS = {"sops": {"version": "3.9.0"}}
CIPHER = "ENC[AES256_GCM,data:YWJj,iv:YWJj,tag:YWJj,type:str]"


def values_of(folder):
    app = apps.workspace(folder).app()
    assert app.flux.failures == ()
    return {(one.namespace, one.name): one.values.data for one in app.releases}


def with_hidden_values(secret):
    taken = [{"kind": "Secret", "name": "hidden"}]
    return in_default([secret, *release(valuesFrom=taken)], decryption={"provider": "sops"})


def line_at(folder, found):
    assert found.file == found.edit.file
    return (folder / found.file).read_text().splitlines()[found.line - 1].strip()


def test_overlays_components_namespaces_and_nested_patches_all_apply(tmp_path):
    def setting(key):
        return obj("HelmRelease", "web", "helm.toolkit.fluxcd.io/v2", spec={"values": {key: 1}})

    patch = {"patch": apps.as_text(setting("child")).decode(), "target": {"kind": "HelmRelease"}}
    passed_on = {
        "patch": apps.as_text(
            [[{"op": "add", "path": "/spec/patches", "value": [patch]}]]
        ).decode(),
        "target": {"kind": "Kustomization"},
    }
    files = {
        "cluster/root.yaml": kustomization("root", "./teams", patches=[passed_on]),
        "teams/deep/a.yml": kustomization(
            "a", "overlay", targetNamespace="a", components=["../extra"]
        ),
        "teams/deep/b.yaml": kustomization("b", "./base", targetNamespace="b"),
        "teams/.sops.yaml": "creation_rules: []",
        "teams/notes/ci.yaml": "not: an object",
        ".sourceignore": "notes/\n.sops.yaml\n",
        "base/kustomization.yaml": {"resources": ["web.yaml"]},
        "base/web.yaml": release(values={"base": 1}),
        "overlay/kustomization.yaml": {"resources": ["../base"], "patches": [{"path": "p.yaml"}]},
        "overlay/p.yaml": setting("overlay"),
        "extra/kustomization.yaml": {
            "apiVersion": "kustomize.config.k8s.io/v1alpha1",
            "kind": "Component",
            "patches": [{"path": "p.yaml"}],
        },
        "extra/p.yaml": setting("component"),
        "elsewhere/secret.txt": "never read",
    }
    assert values_of(repository(tmp_path, files)) == {
        ("a", "web"): {"base": 1, "overlay": 1, "component": 1, "child": 1},
        ("b", "web"): {"base": 1, "child": 1},
    }
    app = apps.workspace(tmp_path).app()
    assert "elsewhere/secret.txt" not in app.application.files
    assert [one.manifest.applied_by[1] for one in app.releases] == ["a", "b"]
    assert [(layer.file, list(layer.data)) for layer in app.releases[0].values.layers] == [
        ("base/web.yaml", ["base", "child"]),
        ("extra/p.yaml", ["component"]),
        ("overlay/p.yaml", ["overlay"]),
    ]


def test_a_finding_points_at_the_patch_that_sets_the_field(tmp_path):
    files = {
        "cluster/kustomization.yaml": {
            "namespace": "default",
            "resources": ["../base/web.yaml"],
            "patches": [{"path": "p.yaml", "target": {"kind": "HelmRelease"}}],
        },
        "cluster/p.yaml": obj("HelmRelease", "any", spec={"timeot": "1m"}),
        "base/web.yaml": release(maxHistory="many"),
    }
    found = reported(repository(tmp_path, files))
    assert [(one.file, line_at(tmp_path, one)) for one in found] == [
        ("base/web.yaml", "maxHistory: many"),
        ("cluster/p.yaml", "timeot: 1m"),
    ]


def test_an_artifact_generator_leads_back_to_the_real_files(tmp_path):
    copies = [
        {"from": "@repo/apps/base/**", "to": "@artifact/base/", "exclude": ["*.md"]},
        {"from": "@repo/apps/lab", "to": "@artifact/"},
    ]
    generator = {
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
        "artifacts": [{"name": "apps", "copy": copies}],
    }
    source = {"kind": "ExternalArtifact", "name": "apps"}
    api = "source.extensions.fluxcd.io/v1beta1"
    files = {
        "cluster/a.yaml": kustomization("apps", "./lab", sourceRef=source),
        "cluster/b.yaml": placed(obj("ArtifactGenerator", "g", api, spec=generator), "flux-system"),
        "apps/base/web.yaml": release(),
        "apps/lab/kustomization.yaml": {"namespace": "lab", "resources": ["../base/web.yaml"]},
    }
    (web,) = apps.workspace(repository(tmp_path, files)).app().releases
    assert (web.namespace, web.manifest.member) == ("lab", "apps/base/web.yaml")


def test_variables_come_from_the_kustomization_the_repository_and_the_target(tmp_path):
    values = {
        "inline": "${A}",
        "stored": "${B}",
        "cluster": "${C}",
        "given": "${D}",
        "default": "${E:=2}",
        "cut": "${A/in/out}",
        "escaped": "$${A} $A",
        "loader": "${LD_PRELOAD:=x}",
    }
    stores = [{"kind": "ConfigMap", "name": "late"}, {"kind": "Secret", "name": "live"}]
    post_build = {"substitute": {"A": "inline", "LD_PRELOAD": "z"}, "substituteFrom": stores}
    exempt = release("exempt", values={"a": "${A}"})
    exempt[1]["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    files = in_default([*release(values=values), *exempt], postBuild=post_build) | {
        "cluster/later.yaml": kustomization("later", "./later", targetNamespace="flux-system"),
        "later/all.yaml": [
            obj("ConfigMap", "late", data={"A": "overridden", "B": "stored"}),
            *release("plain", values={"a": "${E:=2}"}),
        ],
        "live.yaml": placed(obj("Secret", "live", stringData={"C": "live"}), "flux-system"),
    }
    target = {"objects": ["live.yaml"], "variables": {"D": "given", "B": "overridden"}}
    assert values_of(repository(tmp_path, files, target=target)) == {
        ("default", "web"): {
            "inline": "inline",
            "stored": "stored",
            "cluster": "live",
            "given": "given",
            "default": 2,
            "cut": "outline",
            "escaped": "${A} $A",
            "loader": "z",
        },
        ("default", "exempt"): {"a": "${A}"},
        ("flux-system", "plain"): {"a": "${E:=2}"},
    }


@pytest.mark.parametrize(
    ("post_build", "text", "expected"),
    [
        ({"substitute": {"A": "a"}}, "${B}", [("flux", "warning", "nothing in the place of ${B}")]),
        ({"substitute": {"A": "a"}}, "${a[0]}", [("flux", "error", "cannot substitute")]),
        (
            {"substituteFrom": [{"kind": "Secret", "name": "live"}]},
            "${B}",
            [("not-checked", "warning", "stand-in for ${B}")],
        ),
    ],
)
def test_a_variable_that_has_no_value_is_reported(tmp_path, post_build, text, expected):
    files = in_default(release(values={"a": text}), postBuild=post_build)
    found = reported(repository(tmp_path, files))
    assert [(one.rule, one.severity) for one in found] == [one[:2] for one in expected]
    assert expected[0][2] in found[0].message


def test_an_error_that_an_unknown_variable_causes_is_a_warning(tmp_path):
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "live"}]}
    files = in_default(release(maxHistory="${N}", timeot="1m"), postBuild=post_build)
    found = [one for one in reported(repository(tmp_path, files)) if one.rule == "flux"]
    assert [(one.severity, "maxHistory" in one.message) for one in found] == [
        ("error", False),
        ("warning", True),
    ]


@pytest.mark.parametrize(
    "store",
    [
        obj("Secret", "hidden", stringData={"values.yaml": CIPHER}, **SOPS),
        obj("Secret", "hidden", data={"values.yaml": CIPHER}, **SOPS),
        obj("Secret", "hidden", stringData={"values.yaml": f"key: {CIPHER}\nsops: {{}}\n"}),
        obj("ExternalSecret", "e", "external-secrets.io/v1", spec={"target": {"name": "hidden"}}),
    ],
)
def test_values_that_only_the_cluster_can_read_are_no_error(tmp_path, store):
    taken = [{"kind": "Secret", "name": "hidden"}]
    objects = [store, *release(valuesFrom=taken), *release("b", valuesFrom=taken, values={"b": 1})]
    template = '{{ if .Values.b }}{{ $_ := required "no key" .Values.key }}{{ end }}'
    files = in_default(objects, decryption={"provider": "sops"})
    external = ["CustomResourceDefinition/externalsecrets.external-secrets.io"]
    folder = repository(tmp_path, files, {"templates/a.yaml": template}, external=external)
    found = reported(folder)
    assert [(one.rule, one.severity, one.release, one.message[:15]) for one in found] == [
        ("not-checked", "warning", "b", "not checked: it"),
        ("not-checked", "warning", "web", "checked without"),
    ]


def test_only_an_error_that_hidden_values_could_cure_is_a_warning(tmp_path):
    hidden = obj("Secret", "hidden", stringData={"values.yaml": CIPHER}, **SOPS)
    files = with_hidden_values(hidden)
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: "
    chart = {
        "templates/a.yaml": head + "a\nimmutable: never\n",
        "templates/b.yaml": head + "b\nimmutable: {{ .Values.fixed }}\n",
        "values.yaml": "fixed: CHANGE ME\n",
    }
    found = apps.findings(repository(tmp_path, files, chart), "schema")
    assert [(one.object, one.severity) for one in found] == [
        ("ConfigMap/a", "error"),
        ("ConfigMap/b", "warning"),
    ]


@pytest.mark.parametrize(
    ("template", "rule", "severity"),
    [
        ("{{ whith .Values.a }}{{ end }}", "render", "error"),
        ("{{ if .Values.a }}", "render", "error"),
        ('{{ if .Values.a }}{{ end }}\n{{ include "typo" .Values }}', "render", "error"),
        ("{{ .Release.Nmae.x }}", "render", "error"),
        ("a: b: {{ .Release.Name }}", "render", "error"),
        (
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndatum: {{ .Values.a }}x",
            "schema",
            "error",
        ),
        ('{{ if not .Values.a }}\n{{ fail "no a" }}\n{{ end }}', "not-checked", "warning"),
        ("{{ $a := .Values.a }}\n{{ len $a }}", "not-checked", "warning"),
        ('{{ tpl (.Values.a | default "{{ whith }}") . }}', "not-checked", "warning"),
    ],
)
def test_hidden_values_excuse_no_fault_of_the_template_itself(tmp_path, template, rule, severity):
    hidden = obj("Secret", "hidden", stringData={"values.yaml": CIPHER}, **SOPS)
    files = with_hidden_values(hidden)
    found = reported(repository(tmp_path, files, {"templates/a.yaml": template}))
    faults = [one for one in found if not one.message.startswith("checked without")]
    assert [(one.rule, one.severity) for one in faults] == [(rule, severity)]


def test_a_stand_in_for_an_encrypted_secret_is_used(tmp_path):
    hidden = obj("Secret", "hidden", stringData={"values.yaml": CIPHER}, **SOPS)
    files = with_hidden_values(hidden)
    files["live.yaml"] = obj("Secret", "hidden", stringData={"values.yaml": "key: a"})
    folder = repository(tmp_path, files, target={"objects": ["live.yaml"]})
    assert (values_of(folder), reported(folder)) == ({("default", "web"): {"key": "a"}}, [])


def test_what_is_not_in_the_project_is_listed_and_never_read(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.yaml").write_bytes(apps.as_text(obj("ConfigMap", "outside")))
    sources = [
        flux_object("GitRepository", name, "flux-system", url=f"https://git.invalid/{name}")
        for name in ("flux-system", "other")
    ]
    files = {
        "cluster/all.yaml": [
            *sources,
            kustomization("foreign", "./remote", "other"),
            *(kustomization(name, name) for name in ("remote", "typo", "above", "linked")),
        ],
        "remote/kustomization.yaml": "resources:\n- https://git.invalid/base\n- a.yaml\n",
        "remote/a.yaml": placed(obj("ConfigMap", "kept"), "default"),
        "remote/forgotten.yaml": release("forgotten"),
        "above/kustomization.yaml": "resources: [../../outside/a.yaml]\n",
    }
    folder = repository(tmp_path / "project", files)
    (folder / "linked").symlink_to(tmp_path / "outside")
    found = reported(folder)
    assert sorted((f.severity, line_at(folder, f) if f.line else f.file) for f in found) == [
        ("error", "path: linked"),
        ("error", "path: typo"),
        ("error", "resources: [../../outside/a.yaml]"),
        ("warning", "- https://git.invalid/base"),
        ("warning", "path: ./remote"),
        ("warning", "remote/forgotten.yaml"),
    ]
    objects = apps.workspace(folder).app().flux.objects
    assert [one.name for one in objects if one.kind == "ConfigMap"] == ["kept"]


def test_a_bootstrapped_cluster_in_a_subfolder_of_git_is_built_once(tmp_path):
    root = kustomization("flux-system", "./deploy/cluster", postBuild={"substitute": {"A": "a"}})
    files = {
        "cluster/flux-system/sync.yaml": root,
        "cluster/web.yaml": [placed(one, "default") for one in release(values={"a": "${A}"})],
    }
    folder = repository(tmp_path / "deploy", files)
    commit_all(tmp_path)
    assert values_of(folder) == {("default", "web"): {"a": "a"}}
    assert len(apps.workspace(folder).app().releases) == 1


def test_each_way_to_name_a_chart_gives_the_version_that_flux_stamps(tmp_path):
    repository_of_charts, by_template = release("chart")
    wanted = by_template["spec"]["chart"]["spec"]
    in_git = {
        "chart": "./charts/web",
        "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
    }
    objects = [
        repository_of_charts,
        by_template,
        flux_object("HelmChart", "shared", **wanted, valuesFiles=["values.yaml"]),
        flux_object("HelmRelease", "files", chartRef={"kind": "HelmChart", "name": "shared"}),
        flux_object("HelmRelease", "git", chart={"spec": in_git}),
        *oci_release("tag", "oci://registry.invalid/web", {"tag": "1.0.0"}),
        *oci_release("range", "oci://registry.invalid/web", {"semver": "1.x"}),
    ]
    app = apps.rendered(repository(tmp_path, in_default(objects)))
    versions = {r.name: r.body["data"]["version"] for _, r in app.resources()}
    digest = versions["tag"].removeprefix("1.0.0+")
    assert len(digest) == 12
    assert versions == {
        "chart": "1.0.0",
        "files": "1.0.0+1",
        "git": "1.0.0",
        "tag": f"1.0.0+{digest}",
        "range": f"1.0.0+{digest}",
    }


def test_two_releases_of_one_name_keep_their_own_profile_and_can_be_chosen(tmp_path):
    files = {
        "cluster/a.yaml": [kustomization(n, "./base", targetNamespace=n) for n in ("red", "blue")],
        "base/web.yaml": release(),
        "lab/blue-web.yaml": {"size": 2},
    }
    folder = repository(tmp_path, files, profiles={"lab": "lab"})
    releases = apps.workspace(folder).app("lab").releases
    assert {r.label: r.values.data for r in releases} == {"blue/web": {"size": 2}, "red/web": {}}
    output = chartquilt(folder, "render", "--release=red/web").stdout
    assert re.findall("# Release: (.*)", output) == ["red/web"]


def test_variables_are_awaited_where_the_repository_has_no_object_for_its_own_source(tmp_path):
    given = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
    files = {
        "cluster/all.yaml": [
            kustomization("apps", "./apps", "fleet", targetNamespace="default", postBuild=given),
            kustomization("settings", "./settings", "fleet", targetNamespace="flux-system"),
        ],
        "apps/web.yaml": release(values={"host": "${HOST}"}),
        "settings/a.yaml": obj("ConfigMap", "settings", data={"HOST": "shop"}),
    }
    assert values_of(repository(tmp_path, files)) == {("default", "web"): {"host": "shop"}}


def test_what_keeps_flux_from_applying_a_kustomization_is_reported(tmp_path):
    def applies(name, *needs, **spec):
        return kustomization(name, "./empty", dependsOn=[{"name": n} for n in needs], **spec)

    given = [{"kind": "ConfigMap", "name": name} for name in ("setings", "made-by-hand")]
    files = {
        "cluster/all.yaml": [
            applies("one", "two", "flux-system"),
            applies("two", "one"),
            applies("three", "twoo", postBuild={"substituteFrom": given}),
            kustomization("bare", "./bare"),
            placed(obj("ConfigMap", "settings"), "flux-system"),
        ],
        "empty/kustomization.yaml": {"resources": []},
        "bare/a.yaml": release()[0],
    }
    found = [f for f in reported(repository(tmp_path, files)) if f.rule == "flux"]
    assert sorted((f.severity, f.message.partition(",")[0][:32]) for f in found) == [
        ("error", "dependsOn forms a cycle: one -> "),
        ("error", "has no namespace"),
        ("warning", "dependsOn names twoo"),
        ("warning", "substituteFrom names ConfigMap/s"),
    ]


def test_a_chart_that_lies_in_the_repository_is_checked_and_not_built(tmp_path):
    source = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    wanted = {"spec": {"chart": "./own/tool", "sourceRef": source}}
    about = {"apiVersion": "v2", "version": "1.0.0"}
    library = {"name": "lib", "version": "1.0.0", "repository": "file://../lib"}
    files = in_default([flux_object("HelmRelease", "tool", chart=wanted)]) | {
        "own/tool/Chart.yaml": about | {"name": "tool", "dependencies": [library]},
        "own/tool/templates/a.yaml": '{{ include "lib.map" . }}',
        "own/lib/Chart.yaml": about | {"name": "lib", "type": "library"},
    }
    folder = repository(tmp_path, files)
    (folder / "own/lib/templates").mkdir()
    for field, status in (("data", 0), ("dat", 1)):
        body = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, {field}: {{a: b}} }}"
        text = '{{ define "lib.map" }}' + body + "\n{{ end }}"
        (folder / "own/lib/templates/_a.tpl").write_text(text)
        result = chartquilt(folder, "build-helm-charts", "--strict", status=status)
    assert "dat is an unknown field" in result.stdout + result.stderr
    assert [one.name for one in (folder / "build/charts").iterdir()] == ["web-1.0.0.tgz"]


def test_what_no_rule_reads_is_named(tmp_path):
    objects = [
        obj("ResourceSet", "teams", "fluxcd.controlplane.io/v1"),
        obj("ClusterIssuer", "acme", "cert-manager.io/v1"),
    ]
    result = chartquilt(repository(tmp_path, in_default(objects)), "validate")
    assert "not checked: ResourceSet/teams" in result.stdout
    assert "ClusterIssuer in cert-manager.io/v1, ResourceSet in fluxcd." in result.stdout
    assert "no release uses the chart web" in result.stderr


def test_a_file_of_which_kustomize_drops_documents_is_reported(tmp_path):
    folder = repository(tmp_path, in_default(release()))
    file = folder / "apps/all.yaml"
    file.write_bytes(file.read_text().encode("utf-16"))
    assert apps.workspace(folder).app().releases == ()
    (found,) = reported(folder)
    assert (found.file, found.message[:30]) == ("apps/all.yaml", "kustomize reads only its first")


def test_a_release_that_is_missed_because_its_folder_does_not_build_says_why(tmp_path):
    folder = repository(tmp_path, in_default(release()) | {"apps/stray.yaml": {"a": 1}})
    said = chartquilt(folder, "render", "--release=web", status=2).stderr
    assert "apps/stray.yaml: kustomize build fails" in said
    assert said.strip().endswith("missing Resource metadata")


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("  interval", "\tinterval", "a tab indents"),
        ("  namespace", "\tnamespace", "a tab indents"),
        ("  interval", "\xa0\xa0interval", "no-break space"),
        ("apiVersion", "```yaml\napiVersion", "Markdown fence"),
    ],
)
def test_a_release_that_was_pasted_badly_names_the_cause(tmp_path, before, after, cause):
    sound = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n"
    sound += "metadata:\n  name: web\n  namespace: a\nspec:\n  interval: 1h\n  chart: {}\n"
    files = {"cluster/web.yaml": sound.replace(before, after).encode()}
    (found,) = reported(repository(tmp_path, files))
    line = sound[: sound.index(before)].count("\n") + 1
    assert (found.file, found.line) == ("cluster/web.yaml", line)
    assert cause in found.message
