import pytest

from support import apps
from support.apps import obj, workload
from support.order import custom, mounts, rights, webhook

API = workload("Deployment", "api", container={"ports": [{"name": "http", "containerPort": 80}]})
SECRET = obj("Secret", "db", stringData={"password": "a"})
DB = workload("StatefulSet", "db", replicas=2, serviceName="db")
POD_NAME = "statefulset.kubernetes.io/pod-name"
CRD = "CustomResourceDefinition/shelfs.shop.example"
BROKEN = "{{ fail `broken` }}"


def service(target=80, **selector):
    spec = {"selector": selector, "ports": [{"port": 80, "targetPort": target}]}
    return obj("Service", "front", spec=spec)


def near(app, kind="podAffinity", **more):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": app}}, **more}
    affinity = {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return workload("Deployment", "near", pod={"affinity": affinity})


def reader(key, **more):
    variable = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": key, **more}}}
    return workload("Deployment", "reader", container={"env": [variable]})


def budget(app):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    return obj("PodDisruptionBudget", "most", "policy/v1", spec=spec)


def scaler(name):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"maxReplicas": 2, "scaleTargetRef": target}
    return obj("HorizontalPodAutoscaler", "scaler", "autoscaling/v2", spec=spec)


def ingress(backend, **port):
    spec = {"defaultBackend": {"service": {"name": backend, "port": port}}}
    return obj("Ingress", "door", "networking.k8s.io/v1", spec=spec)


FRONT = service(app="api")
SPAWNER = [*rights("default", "pods", "create"), workload("Deployment", "hub")]


def check(folder, objects, other=(), disabled=False, **config):
    """The findings in a release of `objects`, beside a release of `other`."""
    charts = {"web": {"templates/a.yaml": objects}}
    charts |= {"other": {"templates/a.yaml": other}} if other else {}
    app = {"name": "demo", "version": "1.0-0", "metadata": "metadata.yaml"}
    files = {"metadata.yaml": {"disabled_charts": ["other"] * disabled}}
    apps.project(folder, charts, files, app=app, **config)
    return [found for found in apps.findings(folder) if found.release == "web"]


@pytest.mark.parametrize(
    ("objects", "severity", "words", "line"),
    [
        ([API, service(app="apy")], "warning", "Deployment/api have app=api", "selector:"),
        ([API, service("htp", app="api")], "warning", "did you mean 'http'?", "targetPort:"),
        ([API, near("db")], "warning", "never scheduled: app=db", "labelSelector:"),
        ([API, near("db", "podAntiAffinity")], "warning", "has no effect", "labelSelector:"),
        ([API, budget("apy")], "warning", "Deployment/api have app=api", "selector:"),
        ([DB, service(**{POD_NAME: "db-2"})], "warning", "no pod has", "selector:"),
        ([DB, service(app="bd", **{POD_NAME: "db-0"})], "warning", "have app=db", "selector:"),
        ([API, service(app="api", role="leader")], "warning", "no label role", "selector:"),
        ([*SPAWNER, service(app="hob")], "warning", "have app=hub", "selector:"),
        ([API, scaler("apy")], "warning", "did you mean 'api'?", "name: apy"),
        ([API, ingress("back", number=80)], "warning", "makes Service/back", "name: back"),
        ([API, FRONT, ingress("front", number=81)], "warning", "no port 81", "name: front"),
        ([API, FRONT, webhook("front", "far")], "warning", "one in namespace demo", "name: front"),
        (rights("a", "pods", "get")[1:], "warning", "makes ServiceAccount/a", "name: a"),
        (rights("a", "pods", "get")[::2], "warning", "makes Role/a", "name: a"),
        ([SECRET, reader("pasword")], "error", "did you mean 'password'?", "key: pasword"),
    ],
)
def test_a_reference_to_nothing_is_found_at_its_line(tmp_path, objects, severity, words, line):
    (found,) = check(tmp_path, objects)
    assert (found.rule, found.severity) == ("reference", severity)
    assert words in found.message
    assert line in (tmp_path / found.edit.file).read_text().splitlines()[found.edit.line - 1]


@pytest.mark.parametrize(
    ("objects", "how"),
    [
        ([service("http", app="api"), near("api"), reader("password")], {"other": [API, SECRET]}),
        ([API, service(), near("near"), SECRET, reader("user", optional=True)], {}),
        ([API, near("db", namespaceSelector={}), obj("Secret", "db"), reader("later")], {}),
        ([DB, service(app="db", **{POD_NAME: "db-1"}), budget("db")], {}),
        ([API, FRONT, scaler("api"), ingress("front", number=80), *rights("a", "pods", "get")], {}),
        ([API, ingress("back", number=80)], {"external": ["Service/back"]}),
        ([API, ingress("redirect", name="use-annotation"), webhook("guard", "far")], {}),
        ([*rights("default", "pods", "patch"), API, service(app="api", role="leader")], {}),
        ([*SPAWNER, service(app="notebook")], {}),
        ([API, custom(name="store", replicas=2), service(cluster="store")], {"external": [CRD]}),
        ([API, service(app="db")], {"external": ["Service/front"]}),
        ([near("api"), service("web", app="api")], {"other": [API], "disabled": True}),
    ],
)
def test_what_is_there_or_cannot_be_known_passes(tmp_path, objects, how):
    assert check(tmp_path, objects, **how) == []


def test_a_rule_that_an_unrendered_release_turns_off_says_so_once(tmp_path):
    users = [workload("Deployment", name, pod=mounts("Secret", name)) for name in "ab"]
    assert check(tmp_path, [*users, service(app="db"), near("db"), scaler("db")], BROKEN) == []
    found = {one.rule: one for one in apps.findings(tmp_path)}
    assert len(apps.findings(tmp_path)) == len(found) == 3
    assert found["reference"].message.startswith(
        "3 objects went unchecked, as other is not rendered"
    )
    assert found["missing-dependency"].message.endswith("not rendered: Secret/a, Secret/b")


def test_a_disabled_release_s_secret_is_not_held_against_another(tmp_path):
    found = check(tmp_path, [reader("user")], [SECRET], disabled=True)
    assert [one.rule for one in found] == ["missing-dependency"]


def test_a_test_pod_serves_no_service(tmp_path):
    test = workload("Pod", "db", annotations={"helm.sh/hook": "test"})
    assert [one.rule for one in check(tmp_path, [API, test, service(app="db")])] == ["reference"]


def test_a_workload_that_misses_its_own_pods_gives_no_second_finding(tmp_path):
    typo = workload("Deployment", "apy", selector={"matchLabels": {"app": "api"}})
    assert [one.rule for one in check(tmp_path, [typo, service(app="api")])] == ["object"]
