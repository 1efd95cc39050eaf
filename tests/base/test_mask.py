import pytest

from chartquilt.base import mask, settings
from chartquilt.base.errors import ChartquiltError, together
from chartquilt.base.text import one_line, printable
from chartquilt.masking.credentials import is_harmless
from chartquilt.masking.known import credentials_in

VALUES = {
    "db": {"password": 'Zq8x"W2 mK9', "user": "nova-user", "existingSecret": "db-login"},
    "weak": {"password": "nova"},
    "pin": {"password": 839217465123},
    "octal": {"password": 0o1234567},
    "tls": {"secret": "nova-tls", "passwordKey": "admin-password"},
    "env": [{"name": "API_TOKEN", "value": "tok-en-of-ours"}],
}
SECRET = {"kind": "Secret", "stringData": {"other": "a1B2c3D4e5F6", "host": "db.example"}}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('got Zq8x"W2 mK9, or "Zq8x\\"W2 mK9"', 'got (masked), or "(masked)"'),
        ("WnE4eCJXMiBtSzk= is not valid", "(masked) is not valid"),
        ("at '/password': 'nova' does not match", "at '/password': '(masked)' does not match"),
        ("reads 0839217465123 as 8.39217465123e+11", "reads (masked) as (masked)"),
        ("reads 01234567 as 342391;", "reads (masked) as (masked);"),
        ("tok-en-of-ours and a1B2c3D4e5F6", "(masked) and (masked)"),
        ("cannot reach mysql://u:unknown1@db/x", "cannot reach mysql://u:(masked)@db/x"),
        (
            '--set=rootPassword=unknown1 {"password":"b"}',
            '--set=rootPassword=(masked) {"password":(masked)}',
        ),
        ("nova Secret/nova-password: not found", None),
        ("no Secret nova-tls or db-login has the key 'admin-password'", None),
        ("release 'nova' as nova-user on db.example:3306", None),
        ("spec.volumes[0].secret: unknown field", None),
    ],
)
def test_a_message_loses_credentials_and_nothing_else(text, shown):
    with settings.override():
        mask.learn(lambda: credentials_in([VALUES, SECRET]))
        assert mask.message(text) == (shown or text)


def test_one_run_does_not_know_what_another_saw():
    with settings.override():
        mask.learn(lambda: credentials_in(VALUES))
    with settings.override():
        assert mask.message("tok-en-of-ours") == "tok-en-of-ours"


def test_an_error_is_masked_in_the_lines_that_it_quotes():
    details = ["upstream has", "  - password: |", "  -   hunter2", "  + token: abc", "  + size: 1"]
    error = mask.mask_error(together([ChartquiltError("no", details=details)] * 2))
    assert "hunter2" not in f"{error}{error!r}"
    assert str(error).count("+ token: (masked)\n    + size: 1") == 2


@pytest.mark.parametrize(
    ("key", "value", "harmless"),
    [
        ("OS_AUTH_URL", "http://keystone.openstack.svc.cluster.local:5000/v3", True),
        ("OS_USER_DOMAIN_NAME", "service", True),
        ("username", "admin", True),
        ("OS_PASSWORD", "admin", False),
        ("DB_URL", "mysql://nova:word@db/nova", False),
        ("url", "https://hooks.example/services/T01/B02/x9Y8z7", False),
        ("url", "https://api.example/?key=a", False),
        ("user", "a1B2c3D4e5F6", False),
        ("transport", "word", False),
    ],
)
def test_only_plain_names_and_addresses_of_a_secret_are_harmless(key, value, harmless):
    assert is_harmless(key, value) == harmless


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\n  ::error file=x::b", "a\n  \\x3a:error file=x::b"),
        ("a ##[error]b ##vso[task.complete]", "a \\x23#[error]b \\x23#vso[task.complete]"),
        ("a\r\u2028\x1b[0K", "a\\x0d\\u2028\\x1b[0K"),
        ("::1 localhost\n## Title\nstd::a::b", "::1 localhost\n## Title\nstd::a::b"),
    ],
)
def test_printed_text_gives_a_ci_runner_no_command(text, shown):
    assert printable(text) == shown


def test_quoted_text_starts_no_line():
    assert one_line("a\nerror: b") == "a\\nerror: b"
    assert str(ChartquiltError("a\nerror: b", details=["c\nd"])) == "a\n  error: b\n  c\n  d"
