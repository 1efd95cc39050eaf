import pytest

from chartquilt.kube.image_mentions import mentioned_images
from support import apps

R = "registry.example"
DIGEST = "sha256:" + "0" * 64


def in_container(**fields):
    return [image for _, image in mentioned_images(apps.workload("Job", "a", container=fields))]


def everywhere(name, text):
    """What is found in a variable, in a flag of either form, in a script and in a resource."""
    return [
        in_container(env=[{"name": name, "value": text}]),
        in_container(args=[f"--{name}={text}"]),
        in_container(args=[f"--{name}", text]),
        in_container(command=["sh", "-c", f"run --{name} '{text}'; exit"]),
        [i for _, i in mentioned_images(apps.obj("A", "a", "a.example/v1", spec={name: text}))],
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("helper-image", "busybox:1.36"),
        ("imageName", "postgres:16"),
        ("RELATED_IMAGE_AGENT", "tools/agent:stable"),
        ("IMAGE_AGENT", "tools/agent:v2"),
        ("reloader", "images.example/tools/reloader:v0.8.0"),
        ("sidecar", f"{R}:5000/side:5"),
        ("sidecar", f"side@{DIGEST}"),
    ],
)
def test_a_whole_reference_is_found_wherever_it_stands(name, text):
    assert everywhere(name, text) == [[text]] * 5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("db", "db:5432"),
        ("image", "glance:9292"),
        ("image", "images.example:80"),
        ("image", "https://images.example:8443/disk:1"),
        ("url", f"http://a.example/?image={R}/a:1"),
        ("image", "16:9"),
        ("image", f"{R}/no-tag"),
        ("image", f"{R}/a:$(TAG)"),
        ("image-registry", f"{R}:5000"),
        ("image-registry", f"{R}:5000/mirror"),
        ("IMAGE_PULL_LOGIN", "user:word"),
        ("taint", "node-role.kubernetes.io/control-plane:NoSchedule"),
        ("resource", "example.com/gpu:1"),
        ("allow", "10.0.0.0/8:80"),
        ("service", "shop/web:8080"),
        ("record", "node:cpu"),
    ],
)
def test_what_only_has_a_colon_is_no_image(name, text):
    assert everywhere(name, text) == [[]] * 5


def test_a_variable_may_list_several():
    env = [{"name": "VERSIONS", "value": f"3.7={R}/a:1\n3.8={R}/a:2,{R}/b:3"}]
    assert in_container(env=env) == [f"{R}/a:1", f"{R}/a:2", f"{R}/b:3"]


def test_an_image_volume_and_a_config_map_count_but_no_secret_or_prose():
    volume = {"name": "a", "image": {"reference": "model:v1"}}
    bodies = [
        apps.workload("Pod", "a", pod={"volumes": [volume]}, annotations={"was": f"{R}/old:1"}),
        apps.obj("ConfigMap", "a", data={"agent": f"{R}/a:1", "help": f"such as {R}/b:1"}),
        apps.obj("Secret", "a", stringData={"image": f"{R}/c:1"}),
    ]
    assert [found for body in bodies for found in mentioned_images(body)] == [
        (("spec", "volumes", 0, "image", "reference"), "model:v1"),
        (("data", "agent"), f"{R}/a:1"),
    ]
