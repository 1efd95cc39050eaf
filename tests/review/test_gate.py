"""--since gives one verdict: the new findings and those of the upgrade."""

import json
import re
import subprocess

import pytest

from chartquilt import api
from chartquilt.tools import binaries
from support import apps
from support.apps import obj, workload
from support.cli import ROOT, chartquilt, commit_all, write

WEB = apps.as_text(workload("Deployment", "web")).decode()
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
NEW_VERSION = {"charts/web/Chart.yaml": apps.chart_yaml("web", version="1.1.0")}


def released(folder, files=None, more=None, **config):
    """A committed project, whose one patch changes nothing that matters."""
    chart = {"templates/web.yaml": WEB, "templates/map.yaml": MAP} | (files or {})
    first = {"patches/1.patch": apps.patch("web/templates/map.yaml", MAP, MAP + "data: {}\n")}
    config = {"output": "charts"} | config
    commit_all(apps.project(folder, {"web": chart}, first | (more or {}), **config))
    write(folder, {path: apps.as_text(one) for path, one in NEW_VERSION.items()})
    return folder


def add_patch(folder, path, before, after):
    write(folder, {"patches/2.patch": apps.patch(f"web/templates/{path}", before, after)})


def with_new_selector(folder, **config):
    released(folder, **config)
    add_patch(folder, "web.yaml", WEB, re.sub(r"(app\W+)web", r"\1site", WEB))
    return folder


def since(folder, old="HEAD", **how):
    return api.validate(folder / "chartquilt.yaml", since=old, **how)


def test_a_harmless_change_passes_beside_an_old_error_which_a_build_still_rejects(tmp_path):
    released(tmp_path, {"templates/old.yaml": MAP.replace(": a", ": b") + "datum: {}\n"})
    assert since(tmp_path) == []
    with pytest.raises(api.Rejected) as rejected:
        api.build(tmp_path / "chartquilt.yaml", since="HEAD")
    assert [one.rule for one in rejected.value.findings] == ["schema"]


@pytest.mark.parametrize("format", ["text", "json", "junit", "sarif", "github"])
def test_an_upgrade_that_will_fail_fails_the_gate_in_every_format(tmp_path, format):
    with_new_selector(tmp_path)
    said = chartquilt(tmp_path, "validate", "--since=HEAD", f"--format={format}", status=1).stdout
    assert "immutable-field" in said
    assert "patches/2.patch" in said


def test_a_build_is_rejected_for_its_upgrade(tmp_path):
    with_new_selector(tmp_path)
    chartquilt(tmp_path, "build-helm-charts")
    said = chartquilt(tmp_path, "build-helm-charts", "--since=HEAD", status=1).stderr
    assert "error[immutable-field]" in said


def test_a_waiver_holds_for_the_upgrade_in_the_gate_and_in_the_diff(tmp_path, diff):
    with_new_selector(tmp_path, waivers=[{"rule": "immutable-field", "reason": "migrated"}])
    found = since(tmp_path)
    assert (found, [one.reason for one in found.report.waived]) == ([], ["migrated"])
    assert diff(tmp_path, old="HEAD")["findings"] == []


def test_the_old_side_may_be_the_tarball_that_was_shipped(tmp_path):
    project = apps.project(tmp_path / "app", {"web": {"templates/web.yaml": WEB}})
    write(tmp_path, {"old.tgz": apps.tarball(project)})
    assert since(project, tmp_path / "old.tgz") == []
    write(project, {"charts/web/templates/web.yaml": re.sub(r"(app\W+)web", r"\1site", WEB)})
    found = {(one.rule, one.severity) for one in since(project, tmp_path / "old.tgz")}
    assert found == {("immutable-field", "error"), ("version-reuse", "error")}


def test_only_the_templates_that_the_change_touches_are_explored(tmp_path, diff):
    slip = "{{- if .Values.%s }}\ndatum: {}\n{{- end }}\n"
    other, touched = MAP.replace(": a", ": b"), MAP.replace(": a", ": c")
    old = {"patches/0.patch": apps.patch("web/templates/b.yaml", other, other + slip % "old")}
    released(tmp_path, {"templates/b.yaml": other, "templates/c.yaml": touched}, old)
    add_patch(tmp_path, "c.yaml", touched, touched + slip % "new")
    (one,) = since(tmp_path)
    assert (one.rule, one.values, one.patches) == ("schema", {"new": True}, ("2.patch",))
    gate = chartquilt(tmp_path, "validate", "--since=HEAD", "--format=json", status=1).stdout
    assert diff(tmp_path, old="HEAD")["findings"] == json.loads(gate)["findings"]


def test_an_old_slip_in_a_touched_template_is_not_new(tmp_path):
    text = MAP.replace(": a", ": b")
    slipped = text + "{{- if .Values.old }}\ndatum: {}\n{{- end }}\n"
    old = {"patches/0.patch": apps.patch("web/templates/b.yaml", text, slipped)}
    released(tmp_path, {"templates/b.yaml": text}, old)
    add_patch(tmp_path, "b.yaml", slipped, slipped + "data: {}\n")
    assert since(tmp_path) == []


def test_the_upgrade_is_judged_under_each_profile(tmp_path):
    claim = obj("PersistentVolumeClaim", "data", spec={"accessModes": ["ReadWriteOnce"]})
    text = f"{{{{- if .Values.stored }}}}\n{apps.as_text(claim).decode()}\n{{{{- end }}}}\n"
    files, profiles = {"lab.yaml": "stored: true"}, {"lab": {"web": "lab.yaml"}}
    released(tmp_path, {"templates/claim.yaml": text}, files, profiles=profiles)
    add_patch(tmp_path, "claim.yaml", text, "{{- if .Values.stored }}{{ end }}\n")
    assert [(one.rule, one.profile) for one in since(tmp_path)] == [("claim-removed", "lab")]


def test_an_old_side_that_does_not_render_is_said_to_be_unchecked(tmp_path):
    released(tmp_path, {"templates/broken.yaml": '{{ fail "no" }}'})
    write(tmp_path, {"charts/web/templates/broken.yaml": None})
    (found,) = since(tmp_path)
    assert (found.rule, found.severity) == ("not-checked", "warning")
    assert "the upgrade of web is not checked" in found.message


def test_an_old_side_that_does_not_build_is_a_finding_in_every_report(tmp_path):
    released(tmp_path, more={"patches/3.patch": apps.patch("web/nothing", "a\n", "b\n")})
    write(tmp_path, {"patches/3.patch": None})
    said = chartquilt(tmp_path, "validate", "--since=HEAD", "--strict", "--format=github", status=1)
    assert "no upgrade is checked, as HEAD does not build" in said.stdout


def test_a_finding_of_the_upgrade_has_the_line_that_gives_its_field(tmp_path):
    released(tmp_path)
    host = WEB.replace("      containers:", "      hostPID: true\n      containers:")
    add_patch(tmp_path, "web.yaml", WEB, host)
    (found,) = since(tmp_path)
    lines = (tmp_path / found.edit.file).read_text().splitlines()
    assert (found.rule, lines[found.edit.line - 1]) == ("privilege", "+      hostPID: true")


def test_a_diff_of_the_whole_series_has_the_findings_of_its_patches(tmp_path, diff):
    released(tmp_path, {"templates/old.yaml": MAP.replace(": a", ": b") + "datum: {}\n"})
    add_patch(tmp_path, "map.yaml", MAP + "data: {}\n", MAP + "data: {}\nother: 1\n")
    assert [(f["rule"], f["patches"]) for f in diff(tmp_path)["findings"]] == [
        ("schema", ["2.patch"])
    ]


def test_the_guides_workflows_pass_actionlint(tmp_path):
    guide = (ROOT / "docs/ci.md").read_text()
    workflows = re.findall(r"(?ms)^```yaml\n# (\.github/\S+)\n(.*?)^```", guide)
    write(tmp_path, dict(workflows))
    program = binaries.install("actionlint", "1.7.12", "install it") / "actionlint"
    command = [program, *(name for name, _ in workflows)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (len(workflows), result.stdout, result.returncode) == (2, "", 0)


def test_a_finding_about_a_patch_is_not_new_when_the_patch_is_renumbered(tmp_path):
    idle = apps.patch("README", "", "words\n")
    released(tmp_path, more={"patches/0003-readme.patch": idle})
    write(tmp_path, {"patches/0003-readme.patch": None, "patches/0002-readme.patch": idle})
    assert since(tmp_path) == []
