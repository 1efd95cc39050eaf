"""A finding names the patch that caused it, and no patch that only touched its file."""

import json

import pytest

from chartquilt.history import culprits
from support import apps
from support.cli import chartquilt
from support.clusters import crd

GAP = "# gap\n" * 7
POD = f"""\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  volumes:
  - name: settings
    configMap: {{name: settings}}
{GAP}  containers:
  - name: main
    image: {apps.IMAGE}
    volumeMounts: [{{name: settings, mountPath: /etc/web}}]
    workingDir: /srv
{GAP}# last
"""
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
PATH = "web/templates/pod.yaml"


def series(text, *edits, path=PATH):
    """A patch for each (old, new), one after the other."""
    patches = {}
    for number, (old, new) in enumerate(edits, 1):
        patches[f"patches/{number}.patch"] = apps.patch(path, text, text.replace(old, new))
        text = text.replace(old, new)
    return patches


def only_finding(folder, patches, pod=POD, rule=None, **more):
    chart = {"templates/pod.yaml": pod, "templates/map.yaml": MAP, **more}
    (finding,) = apps.findings(apps.project(folder, {"web": chart}, patches), rule)
    return finding


def edited_line(folder, finding):
    return (folder / finding.edit.file).read_text().split("\n")[finding.edit.line - 1]


HARMLESS = ("# last", "# very last")


def test_the_patch_that_wrote_the_faulty_line_is_named(tmp_path):
    finding = only_finding(tmp_path, series(POD, ("workingDir", "workingDri"), HARMLESS))
    assert finding.patches == ("1.patch",)
    assert edited_line(tmp_path, finding) == "+    workingDri: /srv"


def test_a_later_patch_to_the_faulty_line_is_not_named(tmp_path):
    typo, mend = ("workingDir", "workingDri"), ("workingDri", "workingDir")
    finding = only_finding(tmp_path, series(POD, typo, mend, typo, ("/srv", "/opt")))
    assert finding.patches == ("3.patch",)
    assert edited_line(tmp_path, finding) == "+    workingDri: /srv"


def test_a_patch_that_changes_a_value_which_had_the_wrong_type_is_not_named(tmp_path):
    patches = series(POD, ("/srv", "71"), ("Dir: 71", "Dir: 72"))
    finding = only_finding(tmp_path, patches, rule="schema")
    assert finding.patches == ("1.patch",)


def test_alike_faults_in_a_list_each_name_their_own_patch(tmp_path):
    pod = POD.replace("    workingDir: /srv", "    args:\n    - 70\n    - one\n    - two")
    patches = series(pod, ("- one", "- 71"), ("- two", "- 72"))
    chart = {"templates/pod.yaml": pod, "templates/map.yaml": MAP}
    found = apps.findings(apps.project(tmp_path, {"web": chart}, patches), "schema")
    assert sorted(one.patches for one in found) == [(), ("1.patch",), ("2.patch",)]


def test_a_fault_that_upstream_has_names_no_patch_though_one_rewrote_its_line(tmp_path):
    faulty = POD.replace("workingDir", "workingDri")
    finding = only_finding(tmp_path, series(faulty, ("/srv", "/opt")), faulty)
    assert (finding.patches, finding.upstream) == ((), True)
    assert "from: upstream" in chartquilt(tmp_path, "validate", status=1).stdout


def test_broken_yaml_is_laid_to_the_patch_that_broke_it(tmp_path):
    edits = HARMLESS, ("    workingDir", "      workingDir"), ("name: web", "name: shop")
    finding = only_finding(tmp_path, series(POD, *edits), rule="render")
    assert finding.patches == ("2.patch",)
    assert edited_line(tmp_path, finding) == "+      workingDir: /srv"


def test_a_patch_that_renames_what_upstream_s_line_needs_is_named(tmp_path):
    renames = apps.patch("web/templates/map.yaml", MAP, MAP.replace("settings", "other"))
    patches = series(POD, HARMLESS) | {"patches/2.patch": renames}
    finding = only_finding(tmp_path, patches)
    assert (finding.rule, finding.patches) == ("missing-dependency", ("2.patch",))
    assert edited_line(tmp_path, finding) == "-metadata: {name: settings}"


def test_a_patch_to_another_chart_is_named_for_what_it_takes_away(tmp_path):
    renames = apps.patch("db/templates/map.yaml", MAP, MAP.replace("settings", "other"))
    patches = series(POD, HARMLESS) | {"patches/2.patch": renames}
    charts = {"web": {"templates/pod.yaml": POD}, "db": {"templates/map.yaml": MAP}}
    (finding,) = apps.findings(apps.project(tmp_path, charts, patches))
    assert (finding.release, finding.patches) == ("web", ("2.patch",))


def test_a_patch_that_only_renames_the_object_is_not_named(tmp_path):
    faulty = POD.replace("workingDir", "workingDri")
    finding = only_finding(tmp_path, series(faulty, ("name: web", "name: shop")), faulty)
    assert (finding.object, finding.patches) == ("Pod/shop", ())


def test_a_patch_that_makes_a_release_render_is_not_named_for_what_then_shows(tmp_path):
    faulty = POD.replace("workingDir", "workingDri").replace("# last", '{{ fail "no" }}')
    finding = only_finding(tmp_path, series(faulty, ('{{ fail "no" }}', "")), faulty)
    assert (finding.rule, finding.patches, finding.upstream) == ("schema", (), False)


def test_an_override_that_a_patch_stops_reading_names_that_patch(tmp_path):
    reads = POD.replace("/srv", "{{ .Values.folder }}")
    files = series(reads, HARMLESS, ("{{ .Values.folder }}", "/srv"))
    finding = only_finding(tmp_path, files | {"values/web.yaml": "folder: /opt\n"}, reads)
    assert (finding.rule, finding.patches) == ("unused-value", ("2.patch",))
    assert finding.edit.file == "values/web.yaml"


@pytest.mark.parametrize("task", ["validate", "coverage"])
def test_exploring_names_the_patch_that_includes_a_helper_at_the_wrong_place(tmp_path, task):
    helper = '{{ define "probe" }}livenessProbe: {exec: {command: [ls]}}{{ end }}'
    added = '{{- if .Values.probe }}\n  {{ include "probe" . }}\n{{- end }}\n  volumes:'
    chart = {"templates/pod.yaml": POD, "templates/map.yaml": MAP, "templates/_a.tpl": helper}
    apps.project(tmp_path, {"web": chart}, series(POD, ("  volumes:", added), HARMLESS))
    printed = chartquilt(tmp_path, task, "--explore", "--format=json", status=None).stdout
    (finding,) = json.loads(printed)["findings"]
    assert (finding["rule"], finding["patches"]) == ("schema", ["1.patch"])


@pytest.mark.parametrize("patches_crd", [False, True])
def test_unpatching_one_chart_gives_what_unpatching_all_gives(tmp_path, monkeypatch, patches_crd):
    definition = apps.as_text(crd({"size": {"type": "integer"}})).decode()
    shelf = apps.obj("Shelf", "a", "a.example/v1", spec={"size": 1})
    faulty = POD.replace("workingDir", "workingDri")
    charts = {
        "web": {"templates/pod.yaml": faulty, "templates/shelf.yaml": shelf},
        "db": {"crds/a.yaml": definition, "templates/map.yaml": MAP},
    }
    patches = series(faulty, HARMLESS)
    if patches_crd:
        stricter = definition.replace("integer", "string")
        patches["patches/2.patch"] = apps.patch("db/crds/a.yaml", definition, stricter)
    folder = apps.project(tmp_path / "app", charts, patches)

    def verdicts(cache):
        monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / cache))
        return [(one.object, one.patches, one.upstream) for one in apps.findings(folder, "schema")]

    short = verdicts("short")
    monkeypatch.setattr(culprits._Search, "_deciding", lambda *_: None)
    assert short == verdicts("long")
    laid = [("Shelf/a", ("2.patch",), False)] if patches_crd else []
    assert short == [("Pod/web", (), True), *laid]
