import pytest

from chartquilt.yaml import write as yamlwrite
from support import apps
from support.apps import obj, workload
from support.order import claim, crd, custom, in_namespace, node_port

PLAIN = obj("ConfigMap", "shared")


def hook(event, policy="before-hook-creation"):
    annotations = {"helm.sh/hook": event, "helm.sh/hook-delete-policy": policy}
    return obj("ConfigMap", "shared", annotations=annotations)


def two(folder, first, second, files=None, **config):
    charts = {"one": {"templates/a.yaml": first}, "two": {"templates/b.yaml": second}}
    return apps.findings(apps.project(folder, charts, files, **config), "collision")


def test_an_object_from_two_releases_is_laid_to_the_patch_that_added_it(tmp_path):
    patch = apps.patch("one/templates/new.yaml", "", yamlwrite.dump(PLAIN))
    (found,) = two(tmp_path, obj("Secret", "shared"), PLAIN, {"patches/add.patch": patch})
    assert (found.rule, found.severity, found.object) == ("collision", "error", "ConfigMap/shared")
    assert found.patches == ("add.patch",)
    assert "the release one makes it too, in templates/new.yaml" in found.message


def test_releases_for_two_clusters_do_not_collide(tmp_path):
    far = {"spec": {"kubeConfig": {"secretRef": {"name": "far"}}}}
    assert two(tmp_path, PLAIN, PLAIN, releases={"one": {}, "two": far}) == []


def test_hooks_of_two_releases_collide(tmp_path):
    (found,) = two(tmp_path, hook("post-install"), hook("pre-install"))
    assert (found.rule, found.release, found.line) == ("collision", "two", 4)


def test_the_same_name_in_another_namespace_passes(tmp_path):
    assert two(tmp_path, PLAIN, in_namespace("default", PLAIN)) == []


@pytest.mark.parametrize(("scope", "expected"), [("Cluster", ["Shelf/top"]), ("Namespaced", [])])
def test_a_custom_resource_has_the_scope_of_its_crd(tmp_path, scope, expected):
    charts = {
        "one": {"crds/a.yaml": crd(scope=scope), "templates/a.yaml": custom()},
        "two": {"templates/a.yaml": in_namespace("other", custom())},
    }
    found = apps.findings(apps.project(tmp_path, charts), "collision")
    assert [one.object for one in found] == expected


def daemons(name, port, **selector):
    container = {"ports": [{"containerPort": port, "hostPort": port}]}
    return workload("DaemonSet", name, container=container, pod={"nodeSelector": selector})


def ingress(name, path, **annotations):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    paths = [{"path": path, "pathType": "Prefix", "backend": backend}]
    spec = {"rules": [{"host": "shop.example", "http": {"paths": paths}}]}
    return obj("Ingress", name, "networking.k8s.io/v1", annotations=annotations, spec=spec)


def test_two_objects_cannot_claim_the_same_thing(tmp_path):
    def default(name):
        return obj("PriorityClass", name, "scheduling.k8s.io/v1", value=1, globalDefault=True)

    first = [node_port("a", 30001), default("a"), claim("a", volumeName="disk"), ingress("a", "/")]
    first += [daemons("a", 80), daemons("left", 81, side="left")]
    second = [node_port("b", 30001), default("b"), claim("b", volumeName="disk"), ingress("b", "/")]
    second += [daemons("b", 80, side="left"), node_port("taken", 30002)]
    # These are sound.
    second += [
        daemons("right", 81, side="right"),
        ingress("c", "/c"),
        ingress("d", "/", canary="1"),
    ]
    files = {"cluster.yaml": in_namespace("far", node_port("old", 30002))}
    found = two(tmp_path, first, second, files, target={"objects": ["cluster.yaml"]})
    assert {one.object: one.severity for one in found} == {
        "Service/b": "error",
        "Service/taken": "error",
        "PriorityClass/b": "error",
        "PersistentVolumeClaim/b": "error",
        "DaemonSet/b": "error",
        "Ingress/b": "warning",
    }


def test_a_disabled_release_takes_the_finding_itself(tmp_path):
    app = {"name": "demo", "version": "1.0-0", "metadata": "metadata.yaml"}
    (found,) = two(tmp_path, PLAIN, PLAIN, {"metadata.yaml": "disabled_charts: [one]\n"}, app=app)
    assert (found.release, found.severity) == ("one", "warning")


@pytest.mark.parametrize(
    ("first", "second", "severities"),
    [
        (PLAIN, PLAIN, ["error"]),
        (hook("pre-install"), hook("pre-install,pre-upgrade"), ["error"]),
        (hook("post-install"), PLAIN, ["warning"]),
        (hook("pre-install"), hook("pre-upgrade"), []),
        (hook("pre-install", "hook-succeeded"), PLAIN, []),
        (hook("pre-install", "hook-failed, Hook-Succeeded"), PLAIN, []),
    ],
)
def test_two_templates_collide_where_both_objects_would_exist(tmp_path, first, second, severities):
    apps.project(tmp_path, {"one": {"templates/a.yaml": first, "templates/b.yaml": second}})
    found = [(one.rule, one.severity) for one in apps.findings(tmp_path)]
    assert found == [("collision", severity) for severity in severities]


def test_a_library_job_and_its_account_are_one_finding_at_the_call(tmp_path):
    objects = [obj("ServiceAccount", "setup"), apps.workload("Job", "setup")]
    helper = '{{ define "job" }}\n' + "---\n".join(map(yamlwrite.dump, objects)) + "{{ end }}"
    needs = "dependencies: [{name: lib, version: 1.0.0, repository: file://../lib}]"
    charts = {
        name: {
            "Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n{needs}\n",
            "templates/job.yaml": '# Sets up.\n{{ include "job" . }}\n',
        }
        for name in ("one", "two")
    }
    apps.project(tmp_path, charts | {"lib": {"templates/_job.tpl": helper}})
    (found,) = apps.findings(tmp_path)
    assert (found.object, found.file, found.line) == ("Job/setup", "two/templates/job.yaml", 2)
    assert found.message.endswith("the same holds for ServiceAccount/setup")
