import pytest

from support import apps
from support.apps import obj, workload

API = workload("Deployment", "api", container={"ports": [{"name": "http", "containerPort": 80}]})
SECRET = obj("Secret", "db", stringData={"password": "a"})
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
        ([API, service(**{"statefulset.kubernetes.io/pod-name": "db-0"})], {}),
        ([API, service(app="db")], {"external": ["Service/front"]}),
        ([API, service(app="db"), near("db")], {"other": BROKEN}),
        ([near("api"), service("web", app="api")], {"other": [API], "disabled": True}),
    ],
)
def test_what_is_there_or_cannot_be_known_passes(tmp_path, objects, how):
    assert check(tmp_path, objects, **how) == []


def test_a_disabled_release_s_secret_is_not_held_against_another(tmp_path):
    found = check(tmp_path, [reader("user")], [SECRET], disabled=True)
    assert [one.rule for one in found] == ["missing-dependency"]


def test_a_test_pod_serves_no_service(tmp_path):
    test = workload("Pod", "db", annotations={"helm.sh/hook": "test"})
    assert [one.rule for one in check(tmp_path, [API, test, service(app="db")])] == ["reference"]


def test_a_workload_that_misses_its_own_pods_gives_no_second_finding(tmp_path):
    typo = workload("Deployment", "apy", selector={"matchLabels": {"app": "api"}})
    assert [one.rule for one in check(tmp_path, [typo, service(app="api")])] == ["object"]
