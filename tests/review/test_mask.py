import base64

import pytest

from chartquilt.kube.shape import shape_object
from chartquilt.masking.masker import Masker
from chartquilt.review.lines import mark_changed
from chartquilt.review.mask import mask_value
from support import apps


def shown(body):
    return mask_value(Masker(), body["kind"], (), shape_object(body))


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("anything", "hunter", "(masked)"),
        ("anything", "a = hunter\n", "(masked)\n"),
        ("list", "one\ntwo\n", "(masked)\n(masked)\n"),
        ("password", "a = b\nc = d", "(masked)\n(masked)"),
        ("value.conf", "hunter", "(masked)"),
        ("nova.conf", "debug = true", "debug = true"),
        ("nova.conf", "[a]\npassword = x\nb = c\n", "[a]\npassword = (masked)\nb = c\n"),
        ("sudoers", "# rules\nnova ALL = ALL\n", "# rules\nnova ALL = ALL\n"),
    ],
)
def test_a_secrets_key_is_a_credential_unless_it_holds_settings(key, text, expected):
    secret = apps.obj("Secret", "s", data={key: base64.b64encode(text.encode()).decode()})
    assert shown(secret)["data"] == {key: expected}


def test_env_values_and_arguments_are_masked_by_their_names():
    reference = {"secretKeyRef": {"name": "db", "key": "DB_PASSWORD_1a2b3c"}}
    env = [
        {"name": "DB_PASSWORD", "value": "hunter"},
        {"name": "TOKEN", "valueFrom": reference},
        {"name": "MODE", "value": "fast"},
    ]
    pod = apps.workload("Pod", "p", container={"env": env, "args": ["--token", "hunter", "go"]})
    container = shown(pod)["spec"]["containers"][0]
    assert container["env"] == [{"name": "DB_PASSWORD", "value": "(masked)"}, *env[1:]]
    assert container["args"] == ["--token", "(masked)", "go"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("token = a", "token = b", "token = (masked, changed)"),
        ("pwd = a\nsalt = b", "pwd = a\nsalt = c", "pwd = (masked)\nsalt = (masked, changed)"),
        (["pwd=a", "salt=b"], ["pwd=a", "salt=c"], ["pwd=(masked)", "salt=(masked, changed)"]),
    ],
)
def test_the_fact_that_a_credential_changed_is_kept(old, new, expected):
    masked = (mask_value(Masker(), "", (), value) for value in (old, new))
    assert mark_changed(old, new, *masked) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("redis-cli -a hunter ping", "redis-cli -a (masked) ping"),
        ("mysql -phunter db", "mysql -p(masked) db"),
        ("redis-cli -a $(PASSWORD)", "redis-cli -a $(PASSWORD)"),
        ("ls -a hunter", "ls -a hunter"),
    ],
)
def test_a_password_is_masked_by_its_place_in_a_container_s_command(words, expected):
    pod = apps.workload("Pod", "p", container={"command": words.split()})
    assert shown(pod)["spec"]["containers"][0]["command"] == expected.split()
