from dataclasses import replace

import pytest

from chartquilt.checks import formats
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.formats import text
from chartquilt.yaml import read as yamlread

WARNINGS = [
    Finding(f"advice {n}", rule="lint" if n else "size", severity="warning", release=f"r{n % 4}")
    for n in range(11)
]
REPORT = Report("kit", (*WARNINGS, Finding("broken\nhere", rule="render")), releases=("a",))


def test_a_build_counts_many_warnings_and_prints_errors_whole():
    assert text.write(REPORT, full_list="chartquilt validate") == (
        "warning[lint]: 10 in 4 releases\n"
        "warning[size]: 1 in r0\n"
        "  to read them: chartquilt validate\n\n"
        "error[render]: broken\n  here\n\n"
        "kit: 1 error, 11 warnings in 1 release\n"
    )


@pytest.mark.parametrize("changes", [{"strict": True}, {"findings": tuple(WARNINGS[1:])}])
def test_few_warnings_and_those_that_fail_the_run_are_printed_whole(changes):
    report = replace(REPORT, **changes)
    assert text.write(report, full_list="chartquilt validate") == text.write(report)
    assert "advice 10" in text.write(report)


def test_a_report_without_releases_does_not_count_them():
    assert text.write(Report("charts", ())) == "charts: 0 errors, 0 warnings\n"


def test_explored_values_are_ready_to_paste_in_every_format():
    values = {"nfs": {"enabled": True, "version": "4.10"}}
    report = Report("kit", (Finding("broken", rule="render", values=values),))
    pasted = text.write(report).partition("with these values:\n")[2].partition("\n\n")[0]
    assert yamlread.load(pasted, "profile") == values
    assert all("4.10" in formats.write(report, format) for format in formats.FORMATS)
