"""What comes out of a render is what Flux would install."""

import pytest

from support import apps

ASKS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: asks}
data:
  kubernetes: {{ .Capabilities.KubeVersion.Minor | quote }}
  {{- range list "policy/v1" "policy/v1beta1" "apps/v1/Deployment"
      "demo.example/v1/Widget" "other.example/v1" }}
  {{ replace "/" "_" . }}: {{ $.Capabilities.APIVersions.Has . | quote }}
  {{- end }}
"""
CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.demo.example}
spec:
  group: demo.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            operator:
              type: string
              enum:
                - =
                - "!="
"""
HOOK = {"helm.sh/hook": "post-install"}


def bodies(folder, **how):
    app = apps.rendered(folder, **how)
    assert [rendered.error for rendered in app.renders if rendered.error] == []
    return {resource.label: resource.body for _, resource in app.resources()}


@pytest.mark.parametrize("helm", [3, 4])
def test_capabilities_come_from_the_target_and_the_apps_crds(tmp_path, helm):
    charts = {"web": {"templates/a.yaml": ASKS}, "operator": {"templates/crd.yaml": CRD}}
    apps.project(tmp_path, charts, target={"kubernetes": "1.30", "helm": helm})
    assert bodies(tmp_path, only=["web"])["ConfigMap/asks"]["data"] == {
        "kubernetes": "30",
        "policy_v1": "true",
        "policy_v1beta1": "false",
        "apps_v1_Deployment": "true",
        "demo.example_v1_Widget": "true",
        "other.example_v1": "false",
    }


def test_a_crd_with_a_bare_equals_sign_comes_through_a_post_renderer_unchanged(tmp_path):
    chart = {"templates/crd.yaml": CRD, "templates/web.yaml": apps.workload("Deployment", "web")}
    before = bodies(apps.project(tmp_path, {"web": chart}))
    after = bodies(
        apps.project(tmp_path, {"web": chart}, releases={"web": {"podLabels": {"on": "true"}}})
    )
    crd = after["CustomResourceDefinition/widgets.demo.example"]
    assert crd == before["CustomResourceDefinition/widgets.demo.example"]
    assert crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["operator"][
        "enum"
    ] == ["=", "!="]
    assert after["Deployment/web"]["spec"]["template"]["metadata"]["labels"]["on"] == "true"


@pytest.mark.parametrize(
    ("flux", "strategy", "reached"),
    [
        ("2.7.5", None, False),
        ("2.8.4", None, True),
        ("2.8.8", None, False),
        ("2.9.0", None, True),
        ("2.9.0", "nohooks", False),
    ],
)
def test_hooks_are_post_rendered_as_the_targets_flux_does(tmp_path, flux, strategy, reached):
    chart = {"templates/job.yaml": apps.workload("Job", "hook", annotations=HOOK)}
    release = {
        "nodeSelector": {"a": "b"},
        "spec": {"postRenderStrategy": strategy} if strategy else {},
    }
    apps.project(tmp_path, {"web": chart}, releases={"web": release}, target={"flux": flux})
    assert ("nodeSelector" in bodies(tmp_path)["Job/hook"]["spec"]["template"]["spec"]) == reached


def test_hand_written_post_renderers_run_in_order_and_objects_keep_their_templates(tmp_path):
    chart = {
        "templates/a.yaml": apps.obj("ConfigMap", "unwanted"),
        "templates/b.yaml": apps.workload("Deployment", "web"),
    }
    delete = "{$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: unwanted}}"
    renderers = [
        {
            "kustomize": {
                "patches": [{"patch": delete}],
                "images": [{"name": "registry.example/demo/app", "newName": "first"}],
            }
        },
        {"kustomize": {"images": [{"name": "first", "newTag": "2"}]}},
    ]
    spec = {"postRenderers": renderers, "commonMetadata": {"labels": {"team": "a"}}}
    apps.project(tmp_path, {"web": chart}, releases={"web": {"spec": spec}})
    (web,) = apps.rendered(tmp_path).renders[0].resources
    assert web.template == "templates/b.yaml"
    assert web.body["metadata"] == {"name": "web", "labels": {"team": "a"}}
    assert web.body["spec"]["template"]["spec"]["containers"][0]["image"] == "first:2"


def test_names_follow_flux(tmp_path):
    chart = {"templates/a.yaml": apps.obj("ConfigMap", "{{ .Release.Name }}")}
    spec = {"releaseName": "", "targetNamespace": "n" * 60}
    apps.project(tmp_path, {"web": chart}, releases={"web": {"spec": spec}})
    (resource,) = apps.rendered(tmp_path).renders[0].resources
    assert resource.namespace == "n" * 60
    assert (len(resource.name), resource.name[:41]) == (53, "n" * 40 + "-")


@pytest.mark.parametrize("helm", [3, 4])
def test_a_hook_that_helm_drops_is_kept_apart(tmp_path, helm):
    jobs = [
        apps.workload("Job", "lost", annotations={"helm.sh/hook": "post-instal"}),
        apps.workload("Job", "kept", annotations=HOOK),
    ]
    apps.project(tmp_path, {"web": {"templates/jobs.yaml": jobs}}, target={"helm": helm})
    (rendered,) = apps.rendered(tmp_path).renders
    assert [resource.name for resource in rendered.resources] == ["kept"]
    assert [(r.name, r.hooks) for r in rendered.dropped] == [("lost", ("post-instal",))]


@pytest.mark.parametrize(
    ("target", "constraint", "seen"),
    [
        ({}, "", "v1.32.0"),
        ({"kubernetes": "1.34"}, ">=1.25.0-0", "v1.34.0"),
        ({"kubernetes": "1.34"}, ">=1.34.2-0", "v1.34.2"),
        ({"kubernetes": "1.34.5"}, ">=1.34.2-0", "v1.34.5"),
        ({"kubernetes": "1.34.1"}, ">=1.34.2-0", None),
        ({"kubernetes": "1.34"}, ">=1.35.0-0", None),
    ],
)
def test_templates_see_a_patch_release_that_the_chart_accepts(tmp_path, target, constraint, seen):
    files = {
        "Chart.yaml": f"apiVersion: v2\nname: web\nversion: 1.0.0\nkubeVersion: '{constraint}'\n",
        "templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n"
        "  name: {{ .Capabilities.KubeVersion.Version }}\n",
    }
    (rendered,) = apps.rendered(apps.project(tmp_path, {"web": files}, target=target)).renders
    if seen:
        assert [resource.name for resource in rendered.resources] == [seen]
    else:
        assert "requires kubeVersion" in rendered.error
