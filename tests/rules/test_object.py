import pytest

from chartquilt.kube.admission.objects import refusals
from chartquilt.yaml.data import spell_path
from support import apps
from support.apps import obj, workload
from support.objects import ACCEPTED, MAIN, POD, REFUSED, cron, deployment, requests, service


def paths(body):
    return [spell_path(one.path) for one in refusals(body, "1.34")]


@pytest.mark.parametrize(("path", "body"), REFUSED, ids=[path for path, _ in REFUSED])
def test_what_the_api_server_refuses_is_reported_once(path, body):
    assert paths(body) == [path]


@pytest.mark.parametrize("body", ACCEPTED, ids=lambda body: body["kind"])
def test_what_the_api_server_accepts_passes(body):
    assert paths(body) == []


@pytest.mark.parametrize("junk", [None, 1, True, "x", [], [None, "x", {}], {}, {"x": [1]}])
def test_a_value_of_any_type_anywhere_is_survived(junk):
    def variants(data):
        yield junk
        if isinstance(data, dict):
            yield from (data | {key: one} for key in data for one in variants(data[key]))
        elif isinstance(data, list):
            yield from ([one, *data[1:]] for item in data[:1] for one in variants(item))

    bodies = [body for _, body in REFUSED] + ACCEPTED
    results = [paths(one) for body in bodies for one in variants(body) if isinstance(one, dict)]
    assert any(results)


def check(folder, *objects, **files):
    chart = {"templates/all.yaml": list(objects)} if objects else {}
    return apps.findings(apps.project(folder, {"web": chart | files}))


def test_a_removed_api_version_is_reported_with_its_successor(tmp_path):
    everything = check(tmp_path, cron() | {"apiVersion": "batch/v1beta1"})
    (found,) = [one for one in everything if one.rule != "lint"]
    assert (found.rule, found.line) == ("object", 1)
    assert found.message.endswith("Kubernetes 1.32 no longer serves; use batch/v1")


def test_a_chart_version_with_a_build_used_raw_as_a_label_is_one_error(tmp_path):
    body = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\n  labels:\n"
        '{{ include "labels" . | indent 4 }}\n'
    )
    files = {f"templates/{name}.yaml": body.replace("NAME", name) for name in "ab"}
    files["Chart.yaml"] = "apiVersion: v2\nname: web\nversion: 1.0.0+STX.1\n"
    files["templates/_helpers.tpl"] = (
        '{{ define "labels" }}\nhelm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}\n{{ end }}'
    )
    (found,) = check(tmp_path, **files)
    assert (found.rule, found.severity) == ("object", "error")
    assert (found.file, found.line) == ("web/templates/_helpers.tpl", 2)
    assert 'replace "+" "_"' in found.message
    assert found.message.endswith("the same holds for ConfigMap/b")


def test_a_bad_cpu_quantity_in_a_deployment_with_a_service_is_the_only_finding(tmp_path):
    (found,) = check(tmp_path, requests(cpu="1 core"), service({"port": 1}, selector={"app": "a"}))
    lines = (tmp_path / found.edit.file).read_text().splitlines()
    assert (found.rule, found.object) == ("object", "Deployment/a")
    assert "1 core" in lines[found.edit.line - 1]


def test_a_secret_that_is_not_base64_is_not_shown(tmp_path):
    (found,) = check(tmp_path, obj("Secret", "a", data={"password": "hunter2!"}))
    assert found.message == "data.password is not base64; pipe it through b64enc"


@pytest.mark.parametrize(("enable", "rules"), [(False, []), (True, ["object"])])
def test_a_test_pod_counts_only_where_flux_runs_tests(tmp_path, enable, rules):
    test = workload("Pod", "a", annotations={"helm.sh/hook": "test"}, container={"image": ""})
    releases = {"web": {"spec": {"test": {"enable": enable}}}}
    apps.project(tmp_path, {"web": {"templates/a.yaml": test}}, releases=releases)
    assert [found.rule for found in apps.findings(tmp_path)] == rules


@pytest.mark.parametrize("metadata", ["", "metadata:\n", "metadata: {}\n"])
def test_an_object_without_metadata_lacks_its_name(tmp_path, metadata):
    (found,) = check(tmp_path, **{"templates/a.yaml": f"apiVersion: v1\nkind: Secret\n{metadata}"})
    assert (found.rule, found.message) == ("object", "metadata.name is required")


TWICE = [
    (f"{MAIN}.env[1]", {"container": {"env": [{"name": "A"}, {"name": "A", "value": "b"}]}}),
    (
        f"{MAIN}.ports[2]",
        {
            "container": {
                "ports": [{"containerPort": 1, "protocol": p} for p in ("TCP", "UDP", None)]
            }
        },
    ),
    (f"{POD}.imagePullSecrets[1]", {"pod": {"imagePullSecrets": [{"name": "a"}] * 2}}),
]


@pytest.mark.parametrize(
    ("settings", "refused"),
    [
        ({}, True),
        ({"target": {"kubernetes": "1.27"}}, True),
        ({"target": {"helm": 3}}, False),
        ({"target": {"flux": "2.7.0"}}, False),
        ({"releases": {"web": {"spec": {"install": {"serverSideApply": False}}}}}, False),
    ],
)
def test_a_list_key_may_stand_twice_only_without_server_side_apply(tmp_path, settings, refused):
    objects = [workload("Deployment", f"w{n}", **parts) for n, (_, parts) in enumerate(TWICE)]
    objects += [workload("Deployment", "typo", replica=1)]
    found = apps.findings(
        apps.project(tmp_path, {"web": {"templates/a.yaml": objects}}, **settings)
    )
    named = {one.message.split()[0] for one in found if one.rule == "object"}
    assert named == ({path for path, _ in TWICE} if refused else set())
    assert [one.severity == "error" for one in found if one.rule == "schema"] == [refused]


def test_an_image_without_its_tag_and_a_long_stateful_set_never_start(tmp_path):
    sets = [workload("StatefulSet", "s" * length) for length in (52, 53)]
    found = check(tmp_path, deployment(image="registry.example/a:"), *sets)
    assert {(one.rule, one.object) for one in found if one.severity == "error"} == {
        ("image-name", "Deployment/a"),
        ("object", f"StatefulSet/{'s' * 53}"),
    }
