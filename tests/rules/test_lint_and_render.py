"""The rules that pass on real Helm's verdict: lint and render."""

import json

import pytest

from support import apps
from support.servers import http_server

GOOD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: value\n"
pytestmark = pytest.mark.parametrize("helm", [3, 4])


def check(tmp_path, helm, chart, files=None, rule=None):
    charts = {"web": {"templates/a.yaml": GOOD} | chart}
    return apps.findings(apps.project(tmp_path, charts, files, target={"helm": helm}), rule)


def test_a_sound_chart_passes(tmp_path, helm):
    assert check(tmp_path, helm, {}) == []


def test_lint_errors_name_the_file_also_in_a_subchart(tmp_path, helm):
    chart = {
        "Chart.yaml": apps.chart_yaml("web", "db"),
        "charts/db/Chart.yaml": apps.chart_yaml("db", maintainers=[{"name": "a", "email": "x"}]),
        "charts/db/templates/b.yaml": GOOD.replace("name: a", "name: b"),
    }
    (found,) = check(tmp_path, helm, chart)
    assert (found.rule, found.severity, found.file) == ("lint", "error", "web/charts/db/Chart.yaml")
    assert "invalid email" in found.message


def test_a_failure_under_the_overrides_points_at_the_patch_that_wrote_the_line(tmp_path, helm):
    broken = GOOD + '  other: {{ if .Values.on_site }}{{ fail "no site" }}{{ else }}x{{ end }}\n'
    files = {
        "patches/1.patch": apps.patch("web/templates/a.yaml", GOOD, broken),
        "values/web.yaml": "on_site: true\n",
    }
    (found,) = check(tmp_path, helm, {}, files)
    assert (found.rule, found.release, found.patches) == ("render", "web", ("1.patch",))
    assert (found.source, found.file, found.line) == ("upstream", "web/templates/a.yaml", 7)
    assert "no site" in found.message
    assert "fail" in (tmp_path / found.edit.file).read_text().splitlines()[found.edit.line - 1]


def test_broken_output_shows_the_line_that_helm_only_counts(tmp_path, helm):
    chart = {"templates/a.yaml": "{{- /* one */}}\n" + GOOD + "    deeper: too\n"}
    (found,) = check(tmp_path, helm, chart, rule="render")
    assert found.message.endswith("the output breaks at: deeper: too")
    assert found.line == 8


def test_a_block_included_at_the_wrong_depth_is_found_by_its_include(tmp_path, helm):
    chart = {
        "templates/_a.tpl": '{{- define "more" -}}\ntolerations:\n  - a\n{{- end }}\n',
        "templates/a.yaml": GOOD + '{{ include "more" . | indent 4 }}\n',
    }
    (found,) = check(tmp_path, helm, chart, rule="render")
    assert (found.file, found.line) == ("web/templates/a.yaml", 7)


def test_a_values_schema_is_enforced(tmp_path, helm):
    chart = {"values.schema.json": '{"properties": {"image": {"type": "string", "minLength": 9}}}'}
    (found,) = check(tmp_path, helm, chart, {"values/web.yaml": "image: a/b:c\n"})
    assert found.rule == "render"
    assert "image" in found.message


def test_helm_is_not_sent_to_an_address_in_a_schema(tmp_path, helm):
    (tmp_path / "outside.json").write_text("false")
    chart = {"values.schema.json": f'{{"$ref": "{(tmp_path / "outside.json").as_uri()}"}}'}
    (found,) = check(tmp_path, helm, chart)
    assert (found.rule, found.severity) == ("lint", "warning")
    assert "values were not checked" in found.message


@pytest.mark.parametrize("folder", ["", "charts/db/"])
def test_the_rest_of_a_schema_with_an_address_is_enforced(tmp_path, helm, folder):
    with http_server(tmp_path) as server:
        known = {"image": {}, "global": {}, "db": {}, "persistence": {"$ref": f"{server.url}/a"}}
        chart = {
            "Chart.yaml": apps.chart_yaml("web", "db"),
            "charts/db/Chart.yaml": apps.chart_yaml("db"),
            "charts/db/templates/_a.tpl": "",
            f"{folder}values.schema.json": json.dumps(
                {"properties": known, "additionalProperties": False}
            ),
        }
        values = "db: {persistance: 1}" if folder else "persistance: 1"
        error, warning = check(tmp_path, helm, chart, {"values/web.yaml": values})
    assert server.requests == []
    assert (error.rule, error.severity) == ("render", "error")
    assert "'persistance' not allowed" in error.message
    assert (warning.rule, warning.file) == ("lint", f"web/{folder}values.schema.json")
    assert f"refers to {server.url}/a," in warning.message
    assert "this concerns persistence;" in warning.message


@pytest.mark.parametrize("output", ["starlingx", "charts"])
def test_lint_warns_only_of_a_deprecated_api_that_the_render_uses(tmp_path, helm, output):
    has_v1 = '.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget"'
    chart = {
        "templates/unused.yaml": f'apiVersion: policy/{{{{ {has_v1} | ternary "v1" "v1beta1" }}}}\n'
        "kind: PodDisruptionBudget\nmetadata: {name: a}\n",
        "templates/used.yaml": apps.obj("ComponentStatus", "a"),
    }
    folder = apps.project(tmp_path, {"web": chart}, target={"helm": helm}, output=output)
    (found,) = apps.findings(folder, "lint")
    assert "v1 ComponentStatus is deprecated" in found.message


@pytest.mark.parametrize(("text", "line"), [("a: 1\nb: c: d\n", 2), ("- a\n", None)])
@pytest.mark.parametrize("folder", ["", "charts/db/"])
def test_values_that_do_not_load_are_found_in_their_file(tmp_path, helm, folder, text, line):
    chart = {
        "Chart.yaml": apps.chart_yaml("web", "db"),
        "charts/db/Chart.yaml": apps.chart_yaml("db"),
        f"{folder}values.yaml": text,
    }
    found = [one for one in check(tmp_path, helm, chart) if one.severity == "error"]
    assert {(one.file, one.line) for one in found} == {(f"web/{folder}values.yaml", line)}
    assert [one.rule for one in found] == ["render"]
