"""Two tarballs with no project: noise, folding, secrets and the command itself."""

import json

import pytest

from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from support import apps
from support.cli import chartquilt

SECRET = """
apiVersion: v1
kind: Secret
metadata:
  name: etc
  labels:
    helm.sh/chart: web-{{ .Chart.Version }}
data:
  nova.conf: {{ tpl .Values.conf . | b64enc }}
  opaque: {{ .Values.word | b64enc }}
  generated: {{ randAlphaNum 12 | b64enc }}
  tls.key: {{ (genCA "ca" 1).Key | b64enc }}
"""
DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
      labels:
        helm.sh/chart: web-{{ .Chart.Version }}
      annotations:
        checksum/etc: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
      - name: main
        image: {{ .Values.image }}
        env:
        - {name: DB_PASSWORD, value: {{ .Values.password }}}
      volumes:
      - {name: etc, secret: {secretName: etc}}
"""
CONF = "[DEFAULT]\npassword = {{ .Values.password }}\nid = %s mode=%s\ndebug = false\n"
READER = apps.workload(
    "Deployment", "reader", container={"envFrom": [{"secretRef": {"name": "etc"}}]}
)


def build(folder, version="1.0.0", files=None, random="{{ uuidv4 }}", mode="a", **values):
    defaults = {"image": apps.IMAGE, "password": "hunter1", "word": "hunterword"}
    web = {
        "Chart.yaml": f"apiVersion: v2\nname: web\nversion: {version}\n",
        "values.yaml": defaults | {"conf": CONF % (random, mode)} | values,
        "templates/secret.yaml": SECRET,
        "templates/deployment.yaml": DEPLOYMENT,
    }
    charts = {"web": web | (files or {}), "reader": {"templates/reader.yaml": READER}}
    overrides = {"values/web.yaml": {"db": {"token": values.get("password", "hunter1")}}}
    tarball = folder.with_suffix(".tgz")
    tarball.write_bytes(apps.tarball(apps.project(folder, charts, overrides)))
    return str(tarball)


@pytest.fixture
def between(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def compare(old, new, **request):
        sides = build(tmp_path / "old", **old), build(tmp_path / "new", **new)
        return review(None, DiffRequest(*sides, **request))

    return compare


# A generated key inside tpl is beyond the fixed functions, and needs the second render.
@pytest.mark.parametrize("random", ["{{ uuidv4 }}", '{{ genPrivateKey "ed25519" | sha1sum }}'])
def test_random_values_hashed_into_a_pod_are_no_change_and_hide_none(between, random):
    same = between({"random": random}, {"random": random, "files": {"README.md": "Notes"}})
    assert (same.changes, same.folded) == ((), ())
    assert [one.reason for one in same.restarts] == [
        'a random value in metadata.annotations["checksum/etc"]'
    ]

    result = between({"random": random}, {"random": random, "mode": "b"})
    ((field,),) = [change.fields for change in result.changes]
    changed = [line for hunk in field.hunks for line in hunk.lines if line.sign != " "]
    assert [(line.sign, line.text.split()[-1]) for line in changed] == [
        ("-", "mode=a"),
        ("+", "mode=b"),
    ]
    assert (field.path, field.origin) == ('data["nova.conf"]', "upstream")
    assert [restart.object for restart in result.restarts] == ["Deployment/web"]
    found = {(finding.rule, finding.release) for finding in result.findings}
    assert found == {("stale-config", "reader"), ("version-reuse", "web"), ("version-reuse", None)}


def test_version_labels_and_checksums_fold_into_one_line(between):
    result = between({}, {"version": "1.1.0"})
    assert [(c.object, [f.path for f in c.fields]) for c in result.changes] == [
        ("HelmRelease/web", ["spec.chart.spec.version"])
    ]
    text = formats.write(result, "text")
    assert "Folded: 2 version labels and 1 checksum in 1 release\n" in text
    assert "web: 1.0.0 → 1.1.0" in text
    # The chart has a new version, and the application has not.
    assert [(one.rule, one.release) for one in result.findings] == [("version-reuse", None)]


def test_a_new_image_is_listed(between):
    (image,) = between({}, {"image": "registry.example/demo/app:2.0"}).images
    assert (image.old, image.new, image.releases) == (
        apps.IMAGE,
        "registry.example/demo/app:2.0",
        ("web",),
    )


def test_no_format_shows_a_credential_unless_asked(between):
    new = {"password": "hunter2", "word": "hunterother"}
    result = between({}, new, files=True)
    fields = {f.path: (f.old, f.new) for change in result.changes for f in change.fields}
    env = "spec.template.spec.containers[name=main].env[name=DB_PASSWORD].value"
    for path in ("data.opaque", "values.db.token", env):
        assert fields[path] == ("(masked)", "(masked, changed)")
    assert "password = (masked, changed)\n" in fields['data["nova.conf"]'][1]
    for format in formats.FORMATS:
        assert "hunter" not in formats.write(result, format)
    assert "+ password = hunter2" in formats.write(between({}, new, show_secrets=True), "text")


def test_a_render_error_shows_no_credential(between):
    failing = {"templates/fail.yaml": '{{ fail (print "cannot use " .Values.password) }}'}
    result = between({}, {"files": failing})
    (one,) = result.unrendered
    assert (one.side, one.reason.endswith("cannot use (masked)")) == ("new", True)
    assert (result.changes, result.differs) == ((), True)


def test_the_command_prints_the_result_alone_and_exits_as_git_does(tmp_path):
    old, new = build(tmp_path / "old"), build(tmp_path / "new", mode="b")
    same = chartquilt(tmp_path, "diff", "--old", old, "--new", old, "--exit-code")
    assert same.stdout.startswith("No changes (")
    sides = "diff", "--old", old, "--new", new, "--format", "json"
    printed = chartquilt(tmp_path, *sides).stdout
    assert json.loads(printed)["changes"][0]["object"] == "Secret/etc"
    assert (
        chartquilt(tmp_path, *sides, "--exit-code", "--output", "a/b.json", status=1).stdout == ""
    )
    assert (tmp_path / "a/b.json").read_text() == printed
