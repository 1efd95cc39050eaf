"""Profiles, waivers, disabled releases, and where a finding points."""

from chartquilt.checks import formats
from chartquilt.checks.findings import Place
from support import apps
from support.cli import chartquilt

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
BAD = MAP + "datum: {}\n"
WAIVER = {"rule": "schema", "release": "web", "object": "ConfigMap/*", "reason": "known"}


def test_a_finding_says_under_which_profile_it_appears(tmp_path):
    chart = {"templates/a.yaml": BAD + "{{ if .Values.tls }}secure: true{{ end }}\n"}
    profiles = {"tls": {"web": "tls.yaml"}}
    apps.project(tmp_path, {"web": chart}, {"tls.yaml": "tls: true\n"}, profiles=profiles)
    found = apps.findings(tmp_path)
    assert [(f.message.split()[0], f.profile) for f in found] == [
        ("datum", None),
        ("secure", "tls"),
    ]


def test_a_waiver_sets_a_finding_aside_and_an_unused_one_warns(tmp_path):
    waivers = [WAIVER, WAIVER | {"rule": "shcema"}]
    apps.project(tmp_path, {"web": {"templates/a.yaml": BAD}}, waivers=waivers)
    report = apps.workspace(tmp_path).report()
    assert [(one.finding.rule, one.reason) for one in report.waived] == [("schema", "known")]
    (unused,) = report.findings
    assert (unused.rule, unused.severity) == ("waiver", "warning")
    assert "did you mean 'schema'?" in unused.message
    strict = apps.workspace(tmp_path).report(strict=True)
    assert (report.fails(), strict.fails()) == (False, True)
    assert ["<failure" in formats.write(r, "junit") for r in (report, strict)] == [False, True]


def test_findings_in_a_disabled_release_are_warnings(tmp_path):
    app = {"name": "demo", "version": "1.0-0", "metadata": "meta.yaml"}
    files = {"meta.yaml": "disabled_charts: [web]\n"}
    (found,) = apps.findings(
        apps.project(tmp_path, {"web": {"templates/a.yaml": BAD}}, files, app=app), "schema"
    )
    assert (found.rule, found.severity) == ("schema", "warning")


def test_an_upstream_line_is_edited_where_it_stood_before_the_patches(tmp_path):
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", BAD, "# One\n# Two\n" + BAD)}
    (found,) = apps.findings(apps.project(tmp_path, {"web": {"templates/a.yaml": BAD}}, files))
    assert (found.line, found.patches) == (7, ())
    assert found.edit == Place("charts/web/templates/a.yaml", 5)


def test_a_fault_in_a_library_chart_is_laid_to_the_patch_of_that_chart(tmp_path):
    helper = '{{- define "kit.data" }}\ndata: {}\n{{- end }}\n'
    charts = {
        "kit": {
            "Chart.yaml": apps.chart_yaml("kit", type="library"),
            "templates/_data.tpl": helper,
        },
        "web": {
            "Chart.yaml": apps.chart_yaml("web", "kit"),
            "templates/a.yaml": MAP + '{{ include "kit.data" . }}\n',
        },
    }
    change = apps.patch("kit/templates/_data.tpl", helper, helper.replace("data: ", "datum: "))
    apps.project(tmp_path, charts, {"patches/1.patch": change}, releases={"web": {}})
    (found,) = apps.findings(tmp_path)
    assert (found.file, found.line, found.patches) == ("kit/templates/_data.tpl", 2, ("1.patch",))
    assert found.edit == Place("patches/1.patch", 6)


def test_patches_that_are_left_out_or_reach_no_chart_are_warnings(tmp_path):
    files = {
        "charts/Makefile": "all:\n",
        "patches/series": "make.patch\ndelete.patch\n",
        "patches/make.patch": apps.patch("Makefile", "all:\n", "any:\n"),
        "patches/delete.patch": b"--- a/web/old.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
        "patches/forgotten.patch": apps.patch("web/new.txt", "", "x\n"),
    }
    apps.project(tmp_path, {"web": {"templates/a.yaml": MAP, "old.txt": "x\n"}}, files)
    assert [(f.rule, f.severity, f.message) for f in apps.findings(tmp_path)] == [
        ("series", "warning", "make.patch touches no packaged chart"),
        ("series", "warning", "patches/forgotten.patch is not in patches/series"),
    ]


def test_a_fault_is_not_echoed_by_the_tools_that_stumble_on_it(tmp_path):
    chart = {
        "templates/a.yaml": MAP
        + "<" * 7
        + " ours\ndata: {}\n"
        + "=" * 7
        + "\n"
        + ">" * 7
        + " new\n"
    }
    old = {"templates/b.yaml": apps.obj("PodDisruptionBudget", "b", "policy/v1beta1")}
    found = apps.findings(apps.project(tmp_path, {"web": chart, "old": old}))
    assert [(f.release, f.rule) for f in found] == [("old", "object"), ("web", "conflict-marker")]


def test_an_api_that_an_old_target_still_serves_is_no_error(tmp_path):
    old = {"templates/b.yaml": apps.obj("PodDisruptionBudget", "b", "policy/v1beta1")}
    apps.project(tmp_path, {"old": old}, target={"kubernetes": "1.24"})
    assert not apps.workspace(tmp_path).report().fails()


def test_a_waiver_for_the_series_is_not_unused_where_only_a_tarball_is_checked(tmp_path):
    files = {"patches/1.patch": apps.patch("notes.txt", "", "a\n")}
    waivers = [{"rule": "series", "reason": "known"}]
    apps.project(tmp_path, {"web": {"templates/a.yaml": MAP}}, files, waivers=waivers)
    tarball = chartquilt(tmp_path, "build-helm-charts", "--strict").stdout.strip()
    assert "0 warnings" in chartquilt(tmp_path, "validate", "--tarball", tarball).stdout
