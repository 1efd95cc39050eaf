"""Upstream against patched, with the real Helm."""

import pytest

from chartquilt.base import settings
from chartquilt.base.errors import UsageError
from support import apps
from support.cli import ROOT


def config_map(*lines):
    return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n" + "".join(
        f"  {line}\n" for line in lines
    )


def define(name, text):
    return f'{{{{ define "{name}" }}}}{text}{{{{ end }}}}\n'


def chart_yaml(name, more=""):
    return f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}"


def fields(result, release):
    return {
        field["path"]: [name[:2] for name in field["patches"]]
        for change in result["changes"]
        for field in change["fields"]
        if change["release"] == release
    }


NEEDS_LIB = "dependencies: [{name: lib, version: '*', repository: 'file://../lib'}]\n"
USER = ['lib: {{ include "colour" . }}', "own: a", "tls: a"]
TLS = "tls: {{ .Values.tls | default `a` }}"
LATE = 'late: {{ include "late" . }}'
BROKEN = 'x: {{ fail "no luck" }}'


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    def edit(chart, before, after):
        return apps.patch(f"{chart}/templates/c.yaml", config_map(*before), config_map(*after))

    patches = [
        apps.patch("lib/templates/_a.tpl", define("colour", "red"), define("colour", "blue")),
        edit("user", USER, [USER[0], "own: b", USER[2]]),
        edit("user", [USER[0], "own: b", USER[2]], [USER[0], "own: c", USER[2]]),
        edit("user", [USER[0], "own: c", USER[2]], [USER[0], "own: c", TLS]),
        apps.patch("needy/templates/_late.tpl", "", define("late", "here")),
        edit("needy", [LATE], [LATE, "more: m"]),
        edit("run", ["a: a"], ["a: b", LATE]),
        apps.patch("run/README.md", "", "Notes\n"),
        apps.patch("run/templates/_late.tpl", "", define("late", "here")),
        edit("never", [BROKEN], [BROKEN, "a: b"]),
        apps.patch("old/Chart.yaml", chart_yaml("old"), chart_yaml("renamed")),
        apps.patch("old/values.yaml", "a: a\n", "a: a\nb: late\n"),
        edit("old", ["a: a"], ["a: a", "b: {{ .Values.b | default `none` }}"]),
        apps.patch("made/Chart.yaml", "", chart_yaml("made"))
        + apps.patch("made/templates/c.yaml", "", config_map("a: a")),
    ]
    charts = {
        "lib": {
            "Chart.yaml": chart_yaml("lib", "type: library\n"),
            "templates/_a.tpl": define("colour", "red"),
        },
        "user": {
            "Chart.yaml": chart_yaml("user", NEEDS_LIB),
            "templates/c.yaml": config_map(*USER),
        },
        "needy": {"templates/c.yaml": config_map(LATE)},
        "run": {"templates/c.yaml": config_map("a: a")},
        "never": {"templates/c.yaml": config_map(BROKEN)},
        "old": {"templates/c.yaml": config_map("a: a"), "values.yaml": "a: a\n"},
        "idle": {"templates/c.yaml": config_map("a: a")},
    }
    files = {f"patches/{n:02}-p.patch": text for n, text in enumerate(patches, 1)}
    names = "user", "needy", "run", "never", "renamed", "made", "idle"
    return apps.project(
        tmp_path_factory.mktemp("series"),
        charts,
        files | {"tls.yaml": "tls: b\n"},
        releases={name: {} for name in names},
        profiles={"tls": {"user": "tls.yaml"}},
    )


@pytest.fixture(scope="module")
def result(project, diff):
    return diff(project, files=True)


def test_each_field_names_all_its_patches_also_through_a_library(result):
    assert fields(result, "user") == {"data.lib": ["01"], "data.own": ["02", "03"]}


def test_a_chart_that_needs_a_patch_is_compared_from_the_first_state_that_renders(result):
    (entry,) = [one for one in result["unrendered"] if one["release"] == "needy"]
    assert (entry["side"], entry["patches"], entry["compared"]) == ("old", ["05-p.patch"], True)
    assert '"late"' in entry["reason"]
    assert fields(result, "needy") == {"data.more": ["06"]}


def test_across_states_that_do_not_render_each_patch_is_left_out(result):
    assert fields(result, "run") == {"data.a": ["07"], "data.late": ["07"]}


def test_a_renamed_chart_pairs_by_its_folder_and_a_value_counts_where_it_is_used(result):
    assert fields(result, "renamed") == {"spec.chart.spec.chart": ["11"], "data.b": ["12", "13"]}
    assert {"name": "renamed", "old": "old 1.0.0", "new": "renamed 1.0.0"} in result["charts"]


def test_a_chart_that_a_patch_makes_adds_its_objects(result):
    (change,) = [change for change in result["changes"] if change["release"] == "made"]
    assert (change["change"], change["patches"]) == ("added", ["14-p.patch"])


def test_no_effect_is_judged_under_every_profile_and_apart_from_the_unknown(result):
    verdicts = {patch["name"][:2]: (patch["effect"], patch["note"]) for patch in result["patches"]}
    assert {name for name, (effect, _) in verdicts.items() if effect != "changes"} == {"08", "10"}
    assert verdicts["04"] == ("changes", "only under profile tls")
    assert verdicts["10"] == ("unknown", "never does not render around it")
    assert verdicts["08"] == ("none", None)
    assert [one["side"] for one in result["unrendered"] if one["release"] == "never"] == [
        "old",
        "new",
    ]


def test_files_show_a_library_once(result):
    files = {file["file"]: file for file in result["files"]}
    assert [name for name in files if name.endswith("_a.tpl")] == ["lib/templates/_a.tpl"]
    assert files["user/templates/c.yaml"]["patches"] == ["02-p.patch", "03-p.patch", "04-p.patch"]
    assert "+  own: c" in files["user/templates/c.yaml"]["diff"]


def test_release_and_profile_narrow_it(project, diff):
    result = diff(project, releases=["user"], profile="tls")
    assert {change["release"] for change in result["changes"]} == {"user"}
    assert fields(result, "user")["data.tls"] == ["04"]
    assert (len(result["patches"]), result["unrendered"], result["charts"]) == (4, [], [])


def test_one_patch_alone_renders_only_its_release(project, diff, empty_cache, capsys):
    with settings.override(verbose=True):
        result = diff(project, patch="03", source="upstream")
    assert [(f["old"], f["new"]) for c in result["changes"] for f in c["fields"]] == [("b", "c")]
    runs = [line for line in capsys.readouterr().err.splitlines() if " template " in line]
    assert [line.split()[-2] for line in runs] == ["user", "user"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"patch": "03-q.patch"}, "there is no patch '03-q.patch'; did you mean '03-p.patch'"),
        ({"patch": "03", "old": "upstream"}, "neither --old nor --new"),
        ({"patch": "03", "source": "upstrem"}, "there is no source 'upstrem'"),
        ({"source": "upstream"}, "goes only with --patch"),
        ({"releases": ["usr"]}, "there is no release 'usr'; did you mean 'user'"),
        ({"profile": "tsl"}, "there is no profile 'tsl'"),
        ({"old": "gone.tgz"}, "there is no tarball at gone.tgz"),
        ({"old": "HEAD"}, "no git repository"),
    ],
)
def test_wrong_usage_is_named(project, diff, request_, message):
    with pytest.raises(UsageError, match=message):
        diff(project, **request_)


def test_the_examples_nova_patch_is_hook_annotations_on_two_jobs_and_nothing_else(diff):
    result = diff(ROOT, patch="0002-nova-hooks.patch")
    hooks = ['metadata.annotations["helm.sh/hook"]', 'metadata.annotations["helm.sh/hook-weight"]']
    found = {c["object"]: [field["path"] for field in c["fields"]] for c in result["changes"]}
    assert found == {"Job/nova-bootstrap": hooks, "Job/nova-cell-setup": hooks}
    assert not any(result[key] for key in ("findings", "restarts", "unrendered", "folded"))
    change = result["changes"][1]
    assert change | {"fields": change["fields"][1:]} == {
        "release": "nova",
        "namespace": "openstack",
        "object": "Job/nova-cell-setup",
        "change": "changed",
        "origin": "patch",
        "source": "upstream",
        "patches": ["0002-nova-hooks.patch"],
        "fields": [
            {
                "path": hooks[1],
                "old": None,
                "new": "1",
                "origin": "patch",
                "patches": ["0002-nova-hooks.patch"],
                "diff": None,
            }
        ],
    }


def test_chance_that_the_fixed_functions_miss_is_no_change(tmp_path, diff):
    noise = 'n: {{ tpl "{{ randInt 0 999999999 }}" . | quote }}'
    patch = apps.patch("web/templates/c.yaml", config_map(noise, "a: a"), config_map(noise, "a: b"))
    charts = {"web": {"templates/c.yaml": config_map(noise, "a: a")}}
    result = diff(apps.project(tmp_path, charts, {"patches/01.patch": patch}))
    assert fields(result, "web") == {"data.a": ["01"]}
