import pytest

from support import apps
from support.tarballs import findings_in, repacked

OURS, MIDDLE, THEIRS = "<" * 7 + " HEAD", "=" * 7, ">" * 7 + " 1a2b3c (Fix)"
CONFLICT = f"{OURS}\na: 1\n{MIDDLE}\na: 2\n{THEIRS}\n"


def check(folder, chart, files=None, **config):
    return apps.findings(apps.project(folder, {"web": chart}, files, **config), "conflict-marker")


def test_a_conflict_is_one_error_at_the_line_of_the_patch_that_wrote_it(tmp_path):
    patch = apps.patch("web/files/run.sh", "set -e\n", f"set -e\n{CONFLICT}")
    (found,) = check(tmp_path, {"files/run.sh": "set -e\n"}, {"patches/fix.patch": patch})
    assert (found.severity, found.release, found.line) == ("error", "web", 2)
    assert (found.patches, found.edit.line) == (("fix.patch",), 5)


@pytest.mark.parametrize(
    ("path", "content", "lines"),
    [
        ("values.yaml", CONFLICT, [1]),
        ("templates/a.yaml", CONFLICT * 2, [1, 6]),
        ("README.md", CONFLICT, [1]),
        ("files/a.conf", f"a\n{THEIRS}", [2]),
        ("files/a.yaml", f"a: 1\n{MIDDLE}\n", [2]),
        ("files/crlf", CONFLICT.replace("\n", "\r\n").encode(), [1]),
        ("files/wide", CONFLICT.encode("utf-16"), [1]),
        ("README.md", f"Licence\n{MIDDLE}\n", []),
        ("docs/index.rst", f"{MIDDLE}\nLicence\n{MIDDLE}\n{'>' * 8}\n", []),
        ("templates/a.yaml", f"{{{{/*\nLicence\n{MIDDLE}\n*/}}}}\n", []),
        ("files/blob", b"\0\0\n" + CONFLICT.encode(), []),
    ],
)
def test_markers_count_and_underlines_do_not(tmp_path, path, content, lines):
    found = check(tmp_path, {path: content})
    assert [(one.file, one.line) for one in found] == [(f"web/{path}", line) for line in lines]


def test_markers_in_overrides_are_found(tmp_path):
    (found,) = check(tmp_path, {}, {"values/web.yaml": f"b: 1\n{CONFLICT}"})
    assert (found.release, found.edit.file, found.edit.line) == ("web", "values/web.yaml", 2)


def test_a_library_s_conflict_is_reported_once(tmp_path):
    needs = "version: 1.0.0\ndependencies: [{name: lib, version: 1.0.0, repository: file://../lib}]"
    charts = {name: {"Chart.yaml": f"apiVersion: v2\nname: {name}\n{needs}\n"} for name in "ab"}
    charts["lib"] = {"templates/_a.tpl": CONFLICT}
    found = apps.findings(apps.project(tmp_path, charts), "conflict-marker")
    assert [one.file for one in found] == ["lib/templates/_a.tpl"]


@pytest.mark.parametrize("member", ["metadata.yaml", "fluxcd-manifests/web/helmrelease.yaml"])
def test_markers_in_a_tarball_s_metadata_and_manifests_are_found(tmp_path, member):
    bundle = apps.workspace(apps.project(tmp_path, {"web": {}})).application
    spoilt = b"a: 1\n" + CONFLICT.encode() + bundle.files[member].data
    findings = findings_in(repacked(bundle, {member: spoilt}))
    found = [(one.file, one.line) for one in findings if one.rule == "conflict-marker"]
    assert found == [(member, 2)]
