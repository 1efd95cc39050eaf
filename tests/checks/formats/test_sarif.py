import json
from dataclasses import replace

import pytest

from chartquilt.checks.findings import Place
from chartquilt.checks.formats import sarif


def run_of(report):
    log = json.loads(sarif.write(report))
    assert log["version"] == "2.1.0"
    [run] = log["runs"]
    return run


def position(result):
    physical = result["locations"][0]["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_a_result_points_at_the_place_to_edit_and_at_its_rule(ci_report):
    run = run_of(ci_report)
    rules = run["tool"]["driver"]["rules"]
    assert [
        (r["ruleId"], rules[r["ruleIndex"]]["id"], r["level"], *position(r)) for r in run["results"]
    ] == [
        ("schema", "schema", "error", "apps/my%20kit/patches/a%2C%C3%A9.patch", 31),
        ("waiver", "waiver", "warning", "apps/my%20kit/chartquilt.yaml", 1),
    ]


def test_a_message_holds_no_placeholder_or_link(ci_report):
    assert "{{0}} [a] (b)" in run_of(ci_report)["results"][0]["message"]["text"]


def test_no_findings_give_empty_results(ci_report):
    assert run_of(replace(ci_report, findings=()))["results"] == []


@pytest.mark.parametrize(
    ("number", "expected"), [(0, ("nova/job.yaml", 12)), (1, ("kit-1.0.tgz", 1))]
)
def test_without_a_project_a_result_still_has_a_location(ci_report, number, expected):
    findings = (replace(ci_report.findings[number], edit=None),)
    [result] = run_of(replace(ci_report, findings=findings, root=None))["results"]
    assert position(result) == expected


def test_a_file_outside_the_repository_has_an_absolute_uri(ci_report, tmp_path):
    findings = (replace(ci_report.findings[0], edit=Place("../../../far.yaml", 2)),)
    [result] = run_of(replace(ci_report, findings=findings))["results"]
    assert position(result) == ((tmp_path.parent / "far.yaml").as_uri(), 2)
