"""A library's patches reach many releases, and each field names its own patch."""

import pytest

from chartquilt.base import settings
from support import apps

NAMES = [f"app{letter}" for letter in "abcdef"]
NEEDS_LIB = "dependencies: [{name: lib, version: '*', repository: 'file://../lib'}]\n"
KEYS = "one", "two", "three", "four"


def chart_yaml(name, more):
    return f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}"


def helper(key, text):
    return f'{{{{ define "{key}" }}}}{text}{{{{ end }}}}\n'


def template(one='{{ include "one" . }}'):
    lines = [f"one: {one}", *(f'{key}: {{{{ include "{key}" . }}}}' for key in KEYS[1:])]
    return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n" + "".join(
        f"  {line}\n" for line in lines
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    def edit(key, text):
        return apps.patch(f"lib/templates/_{key}.tpl", helper(key, "old"), helper(key, text))

    pinned = template("old")
    patches = [
        edit("one", "new"),
        edit("two", "{{ .Chart.Name }}-2"),
        # It does by hand in one chart just what the first patch does in the others.
        edit("three", "new") + apps.patch("appf/templates/c.yaml", pinned, template("new")),
        edit("four", '{{ eq .Chart.Name "appe" | ternary "odd" "old" }}'),
    ]
    library = {f"templates/_{key}.tpl": helper(key, "old") for key in KEYS}
    charts = {"lib": {"Chart.yaml": chart_yaml("lib", "type: library\n"), **library}}
    for name in NAMES:
        own = pinned if name == "appf" else template()
        charts[name] = {"Chart.yaml": chart_yaml(name, NEEDS_LIB), "templates/c.yaml": own}
    files = {f"patches/{n}.patch": text for n, text in enumerate(patches, 1)}
    releases = {name: {} for name in NAMES}
    return apps.project(tmp_path_factory.mktemp("sharing"), charts, files, releases=releases)


def test_each_release_names_the_patch_that_changed_it_there(project, diff):
    result = diff(project)
    found = {
        change["release"]: {field["path"][5:]: field["patches"] for field in change["fields"]}
        for change in result["changes"]
    }
    usual = {"one": ["1.patch"], "two": ["2.patch"], "three": ["3.patch"]}
    assert found == dict.fromkeys(NAMES, usual) | {
        "appe": usual | {"four": ["4.patch"]},
        "appf": usual | {"one": ["3.patch"]},
    }


def test_of_two_patches_that_set_one_field_only_the_one_that_acts_is_named(tmp_path, diff):
    text = '{{ define "data" }}\n' + "# gap\n" * 9 + "{{ end }}\n"
    first = text.replace("}}\n", "}}\n{{ if .Values.a }}{k: v}{{ end }}\n", 1)
    second = first.replace("gap\n{{ end", "gap\n{{ if .Values.b }}{k: v}{{ end }}\n{{ end")
    own = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n"
    own += 'data:{{ include "data" . | nindent 2 }}'
    charts = {"lib": {"Chart.yaml": chart_yaml("lib", "type: library\n"), "templates/_a.tpl": text}}
    switches = {"one": "a", "two": "a", "three": "b"}
    for name, switch in switches.items():
        charts[name] = {
            "Chart.yaml": chart_yaml(name, NEEDS_LIB),
            "values.yaml": f"{switch}: true",
            "templates/c.yaml": own,
        }
    files = {
        "patches/a.patch": apps.patch("lib/templates/_a.tpl", text, first),
        "patches/b.patch": apps.patch("lib/templates/_a.tpl", first, second),
    }
    result = diff(apps.project(tmp_path, charts, files, releases={name: {} for name in switches}))
    found = {change["release"]: change["patches"] for change in result["changes"]}
    assert found == {name: [f"{switch}.patch"] for name, switch in switches.items()}


def test_a_finished_review_is_cached_by_all_its_inputs(project, diff, capsys):
    first = diff(project, releases=["appc"])
    with settings.override(verbose=True):
        assert diff(project, releases=["appc"]) == first
    assert "helm" not in capsys.readouterr().err
    config = project / "chartquilt.yaml"
    config.write_text(config.read_text() + "\nprofiles: {odd: {appc: odd.yaml}}\n")
    patch = project / "patches/5.patch"
    patch.write_bytes(
        apps.patch("lib/templates/_one.tpl", helper("one", "new"), helper("one", "{{ .Values.x }}"))
    )
    for value in ("left", "right"):
        (project / "odd.yaml").write_text(f"x: {value}\n")
        fields = diff(project, releases=["appc"], profile="odd")["changes"][0]["fields"]
        assert fields[0]["new"] == value
