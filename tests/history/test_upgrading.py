"""The new side of an upgrade is rendered as Helm will, and a rehearsal agrees."""

import re

import pytest

from chartquilt import api
from support import apps
from support.apps import obj, workload
from support.cli import chartquilt, commit_all, write
from support.clusters import crd

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s}\n"
FOUND = '(lookup "v1" "Secret" .Release.Namespace "%s")'
KEPT = f'get ({FOUND % "db"}.data | default dict) "password" | b64dec | default (randAlphaNum 8)'
PRESERVING = {"spec": {"upgrade": {"preserveValues": True}}}


def changed(folder, old, new, **config):
    """Commit the charts `old`, and then write the files `new` over them."""
    commit_all(apps.project(folder, old, **config))
    for name, files in new.items():
        files = {"Chart.yaml": apps.chart_yaml(name, version="1.1.0")} | files
        write(folder, {f"charts/{name}/{path}": apps.as_text(one) for path, one in files.items()})
    return api.diff(folder / "chartquilt.yaml", old="HEAD")


def needs_key(name, key):
    condition = f'and {FOUND % name} (not (get {FOUND % name}.data "{key}"))'
    return "{{ if " + condition + ' }}{{ fail "no" }}{{ end }}\n'


def test_the_upgrades_that_do_not_render_are_those_that_fail_in_a_rehearsal(tmp_path):
    guard = {"values.yaml": "guard: {enabled: false}"}
    additions = {
        "flag": {"templates/b.yaml": '{{ if .Release.IsUpgrade }}{{ fail "no" }}{{ end }}'},
        "lacking": {"templates/b.yaml": needs_key("lacking", "other")},
        "having": {"templates/b.yaml": needs_key("having", "login")},
        "neighbour": {"templates/b.yaml": needs_key("having", "other")},
        "preserving": guard | {"templates/b.yaml": "{{ if .Values.guard.enabled }}{{ end }}"},
        "careful": guard | {"templates/b.yaml": "{{ if (.Values.guard).enabled }}{{ end }}"},
        "resetting": guard | {"templates/b.yaml": "{{ if .Values.guard.enabled }}{{ end }}"},
        "address": {
            "templates/b.yaml": '{{ with lookup "v1" "Service" .Release.Namespace "address" }}'
            '{{ $_ := required "no" .spec.clusterIP }}{{ end }}'
        },
    }
    old = {name: {"templates/a.yaml": SECRET % (name, "login: a")} for name in additions}
    old["address"]["templates/s.yaml"] = obj("Service", "address", spec={"ports": [{"port": 80}]})
    releases = {n: PRESERVING if n in ("preserving", "careful") else {} for n in additions}

    review = changed(tmp_path, old, additions, releases=releases)

    output = chartquilt(tmp_path, "cluster.rehearse", "--from", "HEAD", status=1).stdout
    failed = set(re.findall(r"(?m)^ *[\d.]+ s +(\S+) +failed$", output))
    assert failed == {"flag", "lacking", "neighbour", "preserving"}
    assert {one.release for one in review.findings if one.rule == "render"} == failed


def test_a_failing_upgrade_names_the_patch_that_brings_it(tmp_path):
    text = SECRET % ("db", "login: a")
    patches = {
        "patches/1.patch": apps.patch("web/templates/a.yaml", text, text + needs_key("db", "b")),
        "patches/2.patch": apps.patch("web/templates/b.yaml", "#\n", "# b\n"),
    }
    apps.project(tmp_path, {"web": {"templates/a.yaml": text, "templates/b.yaml": "#\n"}}, patches)
    (one,) = [f for f in api.diff(tmp_path / "chartquilt.yaml").findings if f.rule == "render"]
    assert (one.patches, one.edit.file, one.line) == (("1.patch",), "patches/1.patch", 5)


def test_a_crd_that_is_made_only_where_it_is_missing_is_deleted_by_the_upgrade(tmp_path):
    text = '{{ if not (.Capabilities.APIVersions.Has "a.example/v1") }}\n'
    text += apps.as_text(crd({})).decode()
    review = changed(tmp_path, {"web": {"templates/a.yaml": text + "\n{{ end }}"}}, {"web": {}})
    assert [one.severity for one in review.findings if one.rule == "deleted"] == ["error"]


@pytest.mark.parametrize(
    ("value", "has_claim", "is_warned"),
    [
        ("randAlphaNum 8", True, True),
        ("randAlphaNum 8", False, False),
        (
            KEPT,
            True,
            False,
        ),
    ],
)
def test_a_password_that_is_drawn_anew_beside_a_claim_is_a_warning(
    tmp_path, value, has_claim, is_warned
):
    container = {"envFrom": [{"secretRef": {"name": "db"}}]}
    volumes = [{"name": "d", "persistentVolumeClaim": {"claimName": "d"}}] if has_claim else []
    chart = {
        "templates/a.yaml": SECRET % ("db", f"password: {{{{ {value} | quote }}}} "),
        "templates/b.yaml": workload(
            "Deployment", "db", container=container, pod={"volumes": volumes}
        ),
    }
    review = changed(tmp_path, {"web": chart}, {"web": {}})
    found = [one.object for one in review.findings if one.rule == "random-password"]
    assert found == ["Secret/db"] * is_warned


def test_a_renamed_secret_draws_its_password_anew(tmp_path):
    def chart(name):
        container = {"envFrom": [{"secretRef": {"name": name}}]}
        volumes = [{"name": "d", "persistentVolumeClaim": {"claimName": "d"}}]
        kept = f'(lookup "v1" "Secret" .Release.Namespace "{name}").data'
        value = f'dig "password" (randAlphaNum 9 | b64enc) ({kept} | default dict)'
        secret = f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ndata:\n"
        return {
            "templates/a.yaml": f"{secret}  password: {{{{ {value} }}}}\n",
            "templates/b.yaml": workload(
                "Deployment", "db", container=container, pod={"volumes": volumes}
            ),
        }

    review = changed(tmp_path, {"web": chart("db")}, {"web": chart("store")})
    (found,) = [one for one in review.findings if one.rule == "random-password"]
    assert "keeps that of Secret/db" in found.message


def test_a_workload_that_reloader_watches_restarts_and_is_not_stale(tmp_path):
    asked = {
        "auto": {"reloader.stakater.com/auto": "true"},
        "named": {"secret.reloader.stakater.com/reload": "other,d."},
        "maps": {"configmap.reloader.stakater.com/auto": "true"},
        "search": {"reloader.stakater.com/search": "true"},
        "plain": {},
    }
    container = {"envFrom": [{"secretRef": {"name": "db"}}]}
    pods = [workload("Deployment", n, annotations=a, container=container) for n, a in asked.items()]
    old = {"templates/a.yaml": SECRET % ("db", "a: b"), "templates/b.yaml": pods}
    review = changed(tmp_path, {"web": old}, {"web": {"templates/a.yaml": SECRET % ("db", "a: c")}})
    assert {one.object for one in review.restarts} == {"Deployment/auto", "Deployment/named"}
    stale = {one.object for one in review.findings if one.rule == "stale-config"}
    assert stale == {"Deployment/maps", "Deployment/search", "Deployment/plain"}
