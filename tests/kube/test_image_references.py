import pytest

from chartquilt.kube.images import canonical_image, container_images, image_problem, split_image

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("reference", "canonical"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("team/app:1", "docker.io/team/app:1"),
        ("localhost/app", "localhost/app:latest"),
        ("host:5000/a/b__c", "host:5000/a/b__c:latest"),
        ("[::1]:5000/app:V_1", "[::1]:5000/app:V_1"),
        (f"r.example/app@{DIGEST}", f"r.example/app@{DIGEST}"),
        (f"r.example/app:1@{DIGEST}", f"r.example/app:1@{DIGEST}"),
    ],
)
def test_a_valid_reference_has_one_canonical_form(reference, canonical):
    assert image_problem(reference) is None
    assert str(split_image(reference)) == reference
    assert str(canonical_image(reference)) == canonical


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (":1", "no repository"),
        ("app:", "tag is empty"),
        ("app:1.0+build", "is no tag"),
        ("app:1:2", "is no tag"),
        ("r.example/App:1", "lower case"),
        ("/app:1", "is empty"),
        ("r.example//app", "is empty"),
        ("r.example/<no value>:1", "cannot be part"),
        ("https://r.example/app", "scheme"),
        ("app@sha256:abc", "digest"),
        ("ab" * 32, "image's id"),
    ],
)
def test_an_invalid_reference_says_why(reference, words):
    assert words in image_problem(reference)


def test_containers_are_found_at_any_depth():
    pod = {"containers": [{"image": "b"}, {"image": 1}, None], "initContainers": [{"image": "a"}]}
    assert list(container_images({"spec": {"sets": [pod]}})) == [
        (("spec", "sets", 0, "initContainers", 0, "image"), "a"),
        (("spec", "sets", 0, "containers", 0, "image"), "b"),
    ]
