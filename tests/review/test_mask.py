import base64

import pytest

from chartquilt.kube.shape import shape_object
from chartquilt.review.lines import mark_changed
from chartquilt.review.mask import Masker, credentials_in
from support import apps

KEY = "-----BEGIN RSA PRIVATE KEY-----\nhunter\nhunter=\n-----END RSA PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    "text",
    [
        "password = hunter",
        "password=two hunter words",
        "# password = hunter",
        "admin_password: hunter",
        "  adminPassword: 'hunter'\r",
        "metadata_proxy_shared_secret = hunter",
        "memcache_secret_key = hunter",
        "SECRET_KEY = 'hunter'",
        "export OS_PASSWORD=hunter",
        "run PGPASSWORD=hunter psql",
        "fernet_key: hunter",
        "key = AQhunter1x2y3z4w5Q==",
        "erlang_cookie: hunter",
        "requirepass hunter",
        "rootpw hunter",
        '{"user": "nova", "password": "a \\" hunter", "port": 1}',
        '{\\"token\\":\\"hunter\\"}',
        '{"passwords": ["one", "hunter"]}',
        '[{"name": "DB_PASSWORD", "value": "hunter"}]',
        "auth: {user: nova, password: hunter}",
        "settings['PASSWORD'] = 'hunter'",
        "connection = mysql+pymysql://nova:hunter@db/nova",
        "connection = mysql://nova:a@b/hunter@db/nova",
        "connection = mysql://nova:a,hunter@db/nova",
        "redis://:hunter@cache",
        "transport_url = rabbit://a:hunter@one:5672,b:hunter@two:5672/nova",
        "nova:hunter@tcp(db:3306)/nova",
        "https://api.example/v1?user=a&api_key=hunter",
        "Server=db;Pwd=hunter;",
        f"run token={'x' * 300}hunter",
        "tool --password hunter --debug",
        "tool --admin-token=hunter",
        "mysql -u root -phunter",
        "curl -u admin:hunter https://api.example",
        "CREATE USER a IDENTIFIED BY 'hunter';",
        "CREATE USER a IDENTIFIED WITH plugin BY 'hunter';",
        """psql -c "ALTER USER a WITH PASSWORD 'hunter'" db""",
        "SET PASSWORD FOR a = PASSWORD('hunter');",
        "redis-cli -h cache -a hunter ping",
        'command: ["redis-cli", "-a", "hunter"]',
        "args: [mysql, -p, hunter]",
        "rabbitmqctl add_user nova hunter",
        'echo "root:hunter" | chpasswd',
        "docker login -u a -p hunter registry.example",
        "ldapadd -x -w hunter",
        "ipmitool -U a -P 'one hunter'",
        "machine a login b password hunter",
        "user default on >hunter ~*",
        "  user a insecure-password hunter",
        "  stats auth admin:hunter",
        'curl -H "X: Bearer hunter1234"',
        "<password>hunter</password>",
        "admin:$2y$10$hunterhunterhunterhunter",
        'x: {{ .Values.x }}\npassword: {{ .Values.password | default "hunter" }}',
        "password: |\n  hunter\n  a: hunter\nuser: nova",
        "password:\n  hunter",
        'password: "one\n  hunter"',
        "tokens:\n- hunter",
        "passwords:\n  nova: hunter",
        "- name: DB_PASSWORD\n  value: hunter",
        "- value: hunter\n  name: API_TOKEN",
        "kind: Secret\nstringData:\n  anything: hunter\n  other: |\n    hunter",
        KEY,
        KEY.replace("\n", "\\n"),
        "tls:\n  pem: |\n    " + KEY.replace("\n", "\n    "),
    ],
)
def test_a_credential_in_text_is_masked_and_no_line_is_lost(text):
    masked = Masker().text(text)
    assert "hunter" not in masked
    assert masked.count("\n") == text.count("\n")
    assert Masker(active=False).text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "[DEFAULT]\ndebug = true\ncpu_mode = host-model",
        "auth_type = password",
        "auth_url = http://keystone:5000/v3",
        "memcached_servers = one:11211,two:11211",
        "token_cache_time = 300",
        "password_regex = ^.{12,}$",
        "send_service_user_token = true",
        "ssl_key = /etc/nova/certs/tls.key",
        "node_selector_key: openstack-control-plane",
        "key: node-role.kubernetes.io/master",
        "nova ALL = (root) NOPASSWD: /usr/bin/nova-rootwrap",
        "paste.filter_factory = keystonemiddleware.auth_token:filter_factory",
        "tmpsecret=$(mktemp --suffix .xml)",
        "ServerTokens Prod",
        "redis-cli -p 6379 ping",
        "docker run -p 80:80 web",
        'ldapadd -w "${PASSWORD}"',
        "nova-compute-controller-0-9b2f61c3",
        "secretName: nova-etc",
        "secret:\n  secretName: nova-etc\n  defaultMode: 292",
        "password: {{ .Values.password | quote }}",
        'tool --password="${PASSWORD}"',
        "- name: DEBUG\n  value: verbose\n- name: PASSWORD\n  valueFrom: {}",
        "image: registry.example:5000/nova@sha256:0123",
        "5f2b51ca2fdc5baa31ec02e002f69aec5f2b51ca2fdc5baa31ec02e002f69aec",
    ],
)
def test_ordinary_lines_stay(text):
    assert Masker().text(text) == text


def shown(body):
    return Masker().value(body["kind"], (), shape_object(body))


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


def test_a_known_credential_is_masked_wherever_it_recurs_but_a_common_word_is_not():
    values = {"db": {"password": "s3cr/et!", "user": "nova-db"}, "mq": {"password": "password"}}
    masker = Masker(credentials_in(values))
    text = "use s3cr/et! or s3cr%2Fet%21 or czNjci9ldCE= as the password of nova-db"
    assert masker.text(text) == "use (masked) or (masked) or (masked) as the password of nova-db"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("token = a", "token = b", "token = (masked, changed)"),
        ("pwd = a\nsalt = b", "pwd = a\nsalt = c", "pwd = (masked)\nsalt = (masked, changed)"),
        (["pwd=a", "salt=b"], ["pwd=a", "salt=c"], ["pwd=(masked)", "salt=(masked, changed)"]),
    ],
)
def test_the_fact_that_a_credential_changed_is_kept(old, new, expected):
    masked = (Masker().value("", (), value) for value in (old, new))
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
