import pytest

from chartquilt.kube.fields import differences
from chartquilt.kube.shape import Key, shape_object, spell
from chartquilt.render.noise import steady, steady_objects
from support import apps

A, B = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
REFERS = {"name": "B", "value": "$(A)"}
MAIN = "spec.containers[name=main]"


def pod(**container):
    return apps.workload("Pod", "p", container=container)


def with_spec(**spec):
    return apps.workload("Pod", "p", pod=spec)


def with_metadata(**metadata):
    return pod() | {"metadata": pod()["metadata"] | metadata}


@pytest.mark.parametrize(
    ("old", "new", "paths"),
    [
        (pod(), with_metadata(namespace="demo", annotations=None), []),
        (pod(), with_metadata(annotations={}), []),
        (pod(env=[A, B]), pod(env=[B, A]), []),
        (pod(resources={"limits": {"cpu": 1}}), pod(resources={"limits": {"cpu": "1"}}), []),
        (
            apps.obj("Secret", "s", data={"a": "Yg=="}),
            apps.obj("Secret", "s", stringData={"a": "b"}),
            [],
        ),
        (pod(env=[B]), pod(env=[A, B]), [f"{MAIN}.env[name=A]"]),
        (pod(env=[A]), pod(env=[A, A]), [f"{MAIN}.env[name=A #2]"]),
        (pod(env=[A]), pod(env=[A | {"value": 1}]), [f"{MAIN}.env[name=A].value"]),
        (pod(tty=True), pod(tty=1), [f"{MAIN}.tty"]),
        (pod(args=["a", "b"]), pod(args=["b", "a"]), [f"{MAIN}.args"]),
        (pod(env=[A, REFERS]), pod(env=[REFERS, A]), [f'{MAIN}.env["(order)"]']),
        (
            with_spec(initContainers=[A, B]),
            with_spec(initContainers=[B, A]),
            ['spec.initContainers["(order)"]'],
        ),
        (
            pod(ports=[{"containerPort": 2}]),
            pod(ports=[{"containerPort": 1}, {"containerPort": 2}]),
            [f"{MAIN}.ports[containerPort=1]"],
        ),
        (
            with_spec(volumes=[{"name": "v"}]),
            with_spec(volumes=[{"name": "v", "emptyDir": {}}]),
            ["spec.volumes[name=v].emptyDir"],
        ),
        (pod(), with_metadata(annotations={"a/b": "c"}), ['metadata.annotations["a/b"]']),
    ],
)
def test_objects_differ_only_where_their_meaning_does(old, new, paths):
    assert [spell(path) for path in differences(shape_object(old), shape_object(new))] == paths


def certificate(body):
    return f"a\n-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\nb"


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("id = ab12\nmode = x", "id = cd34\nmode = x", "id = (varies)\nmode = x"),
        ("ab12 keep ef56", "cd34 keep gh78", "(varies) keep (varies)"),
        ("salt a!b?c port 1", "salt #%x port 1", "salt (varies) port 1"),
        (certificate("MII\nA"), certificate("MII\nB\nC"), certificate("(varies)")),
        ({"a": 1, "b": [2, 1]}, {"a": 2, "b": [1, 2]}, {"a": "(varies)", "b": [1, 2]}),
    ],
)
def test_only_what_differs_between_two_runs_is_blanked(one, other, expected):
    assert steady(one, other) == steady(other, one) == expected


def test_an_object_with_a_varying_name_pairs_up():
    one, other = ({Key("Job", "n", name): {"x": 1}} for name in ("sync-ab12", "sync-cd34"))
    assert steady_objects(one, other) == {Key("Job", "n", "sync-(varies)"): {"x": 1}}
