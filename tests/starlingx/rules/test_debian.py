import json

import pytest

from chartquilt.project.project import load_project
from support import debian
from support.charts import chart
from support.cli import chartquilt, write


def test_a_copy_that_its_package_has_left_behind_is_an_error_until_it_is_refreshed(tmp_path):
    root = debian.application(tmp_path, debian.copied_config())

    def findings():
        flags = "--offline", "--mirror", "../mirror", "--format", "json"
        report = json.loads(chartquilt(root, "validate", *flags, status=None).stdout)
        return [(f["severity"], f["line"]) for f in report["findings"] if f["rule"] == "debian"]

    assert findings() == []
    write(root, debian.pinned("2.6.1"))
    assert findings() == [("error", 14), ("error", 16)]
    chartquilt(root, "init", "--refresh")
    assert findings() == []


@pytest.mark.parametrize(
    ("old", "new", "faults"),
    [
        (f"    patches: {debian.SERIES}\n", "", 0),
        (debian.url("2.5.0"), "../mirror/lamp-2.5.0.tgz", 0),
        ("2.5.0+STX.3", "9.0.0", 0),
        ("2.5.0+STX.3", "2.5.0+STX.2", 1),
    ],
)
def test_a_setting_of_the_users_own_is_no_copy(tmp_path, old, new, faults):
    root = debian.application(tmp_path, debian.copied_config().replace(old, new))
    project = load_project(str(root))
    assert (len(project.debian_faults), list(project.packages)) == (faults, ["lamp-helm"])


def test_a_package_that_cannot_be_read_leaves_its_copy_building_with_a_warning(tmp_path):
    root = write(debian.application(tmp_path, debian.copied_config()), {debian.META: "a: b: c"})
    (fault,) = load_project(str(root)).debian_faults
    assert (fault.severity, fault.file, fault.line) == ("warning", debian.META, 1)


def test_files_that_the_rules_copy_back_to_their_place_need_no_setting(tmp_path):
    package = "helm-charts/lamp-helm"
    source = f"path: {package}/src, charts: [lamp], patches: {debian.SERIES}"
    config = "{output: charts, sources: {a: {" + source + "}}}"
    files = {
        **chart(f"{package}/src/lamp"),
        f"{package}/src/lamp/templates/a.yaml": "",
        debian.META: "src_path: src\nsrc_files: [src/lamp/templates/]\n",
        debian.RULES: "build:\n\tmkdir -p lamp\n\tcp -r templates/ lamp\n\thelm package lamp\n",
    }
    project = load_project(str(write(debian.application(tmp_path, config), files)))
    assert (project.debian_faults, list(project.packages)) == ((), ["a"])
