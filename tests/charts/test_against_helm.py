"""The same sources go through our writer, and through helm dependency update and helm package."""

import pytest

from chartquilt.base import disk
from chartquilt.base.archive import read_archive
from chartquilt.charts.chart import archive
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import pack, read_chart
from chartquilt.tools import binaries, process
from support.charts import assembled, chart, link, tree

UNTIDY = """\
# A comment, which Helm drops.
version: 1.10
name: app
apiVersion: v2
appVersion: 2024.105
unknown: dropped
Home: https://app.example
description: |
  A long description of the chart, on two lines, that is well over eighty columns wide:
  déjà vu, "quoted".
keywords: [on, 12, plain]
deprecated: false
annotations: {b/number: 1, a/lines: "one\\ntwo\\n", empty: ""}
maintainers: [{name: chartquilt maintainers, email: maintainers@chartquilt.invalid, role: x}]
"""
IGNORE = """\
# comment
  *.bak  
/root.txt
docs/
files/*/secret?.txt
[a-c]x.txt
[^a-c]y.txt
\\#hash
a*b*c
"""  # noqa: W291
NAMES = [
    *("root.txt", "files/root.txt", "files/a.bak", "docs/a.md", "files/docs/a.md", "other/docs"),
    *("files/a/secret1.txt", "files/a/b/secret1.txt", "ax.txt", "dx.txt", "ay.txt", "dy.txt"),
    *("#hash", "abbcc", "abcb", "templates/.hidden", "templates/sub/.kept", ".kept", "a/b", "a-b"),
    *("files/" + "long-" * 30, "files/é ü.txt", "charts/_off/a", "charts/.keep"),
]
REQUIREMENTS = 'dependencies:\n  - {name: lib, version: ">= 0.1.0", repository: "file://../lib"}\n'
LIB = {"name": "lib", "version": "^1", "repository": "file://../lib"}

CASES = {
    "untidy-metadata": chart("app", files={"Chart.yaml": UNTIDY}),
    "ignored-files": chart("app", files={".helmignore": IGNORE, **dict.fromkeys(NAMES, "")}),
    "negated-rule": chart(
        "app", files={".helmignore": "!*a*\n", "files/a": "", "data/a": "", "data/b": ""}
    ),
    "bom-and-crlf": chart(
        "app",
        files={
            "values.yaml": b"\xef\xbb\xbfa: 1 \r\n# kept",
            "values.schema.json": "{}",
            ".helmignore": b"\xef\xbb\xbfgone\r\n",
            "gone": "",
            "files/latin1": b"\xe9",
        },
    ),
    "links": {
        **chart(
            "app", files={"files/one": link("../../common/a"), "files/all": link("../../common")}
        ),
        "common/a": "text",
        "common/b": link("a"),
    },
    "v1-requirements": {
        **chart("lib"),
        **chart("app", files={"requirements.yaml": REQUIREMENTS}),
        "app/Chart.yaml": "name: app\nversion: v1.0\n",
    },
    "v2-requirements": chart("lib") | chart("app", files={"requirements.yaml": REQUIREMENTS}),
    "aliases-and-nesting": {
        **chart("base", files={"values.yaml": "deep: true\n"}),
        **chart("lib", "base", files={".helmignore": "*.md", "a.md": "", "values.yaml": "a: 1\n"}),
        **chart(
            "app",
            {**LIB, "alias": "one", "import-values": [{"child": "base", "parent": "taken"}]},
            {**LIB, "alias": "two", "condition": "two.enabled", "tags": ["extra"]},
            files={"values.yaml": "one: {a: 2}\ntwo: {enabled: false}\n"},
        ),
    },
    "vendored": {
        **chart("app", files={".helmignore": "*.bak"}),
        **chart("app/charts/folder", name="b", files={".helmignore": "*.md", "a.md": ""}),
        "app/charts/folder/a.bak": "",
        "app/charts/c-1.0.0.tgz": pack("c", tree(chart("", name="c", files={"a.bak": ""}))),
        "app/charts/c-1.0.0.tgz.prov": "signature",
    },
}


def members(data):
    """Each chart's members in order. Helm's subcharts come in no fixed order, and its locks hold
    the time of the run."""
    unpacked = read_archive(data, "chart.tgz")
    names = [name for name in unpacked.members if not name.endswith(".lock")]
    ordered = sorted(names, key=lambda name: name.split("/")[2] if is_sub(name) else "")
    return [(name, unpacked.tree[name]) for name in ordered]


def is_sub(name):
    return name.startswith("app/charts/") and not name.endswith(".prov")


@pytest.fixture(params=[3, 4])
def helm(request, tmp_path):
    home = {f"HELM_{kind}_HOME": str(tmp_path / "home") for kind in ("CONFIG", "CACHE", "DATA")}
    path = binaries.helm(request.param).path
    return lambda *arguments: process.run([path, *arguments], cwd=tmp_path, env=home).text


@pytest.mark.parametrize("case", CASES)
def test_the_archive_has_helms_files_in_helms_order_and_renders_alike(tmp_path, helm, case):
    files = CASES[case]
    disk.write_tree(tree(files), tmp_path / "up")
    if "lib/Chart.yaml" in files:
        helm("dependency", "update", "up/lib")
        helm("dependency", "update", "up/app")
    helm("package", "up/app", "--destination", "theirs")
    app = assembled(files, charts=["app"])["app"]
    ours, theirs = tmp_path / "ours.tgz", tmp_path / "theirs" / app.file_name
    ours.write_bytes(archive(app))

    assert members(ours.read_bytes()) == members(theirs.read_bytes())
    assert helm("template", ours) == helm("template", theirs) != ""


def test_stamps_equal_helms_version_flags(tmp_path, helm):
    disk.write_tree(tree(chart("app")), tmp_path)
    helm("package", "app", "--version", "v1.18+STX.3", "--app-version", "1.10")
    app = assembled(chart("app"), version="v1.18+STX.3", appVersion="1.10")["app"]
    assert members(archive(app)) == members((tmp_path / app.file_name).read_bytes())


def test_two_versions_of_one_chart_render_each_under_its_alias(tmp_path, helm):
    old, new = ({"name": "lib", "version": v, "alias": f"v{v}"} for v in ("1", "2"))
    files = chart("app", old, new) | chart("lib") | chart("next", name="lib", version="2.0.0")
    app = assembled(files)["app"]
    (tmp_path / "app.tgz").write_bytes(archive(app))

    parts = {part.split("\n")[0]: part for part in helm("template", "app.tgz").split("# Source: ")}
    for alias, folder, version in [("v1", "lib", "1.0.0"), ("v2", "next", "2.0.0")]:
        path = f"charts/{alias}/templates/all.yaml"
        assert version in parts[f"app/{path}"]
        assert app.origin(path) == ("up", f"{folder}/templates/all.yaml")


def test_files_saved_as_utf16_render_as_the_clean_ones(tmp_path, helm):
    clean = chart("app", files={"values.yaml": "os: '@OS@ é'\n", ".helmignore": "*.md", "a.md": ""})
    saved = {path: text.encode("utf-16") for path, text in clean.items()}
    for name, files in [("clean.tgz", clean), ("saved.tgz", saved)]:
        (tmp_path / name).write_bytes(archive(assembled(files, tokens={"@OS@": "debian"})["app"]))
    assert helm("template", "saved.tgz") == helm("template", "clean.tgz")
    assert "debian é" in helm("template", "saved.tgz")


def test_two_versions_of_one_chart_stay_apart_when_the_archive_is_read_again():
    old, new = ({"name": "lib", "version": v, "alias": f"v{v}"} for v in ("1", "2"))
    files = chart("app", old, new, files={"files/data.tgz": "x"})
    app = assembled(files | chart("lib") | chart("next", name="lib", version="2.0.0"))["app"]
    assert all_files(read_chart(archive(app), "app.tgz")) == app.files
