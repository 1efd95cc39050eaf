from dataclasses import replace
from xml.etree import ElementTree

from chartquilt.checks.formats import junit


def parse(report):
    return ElementTree.fromstring(junit.write(report).encode())


def test_errors_fail_warnings_pass_and_waived_findings_are_skipped(ci_report):
    root = parse(ci_report)
    cases = [(s.get("name"), c.get("name"), [o.tag for o in c]) for s in root for c in s]
    assert cases == [
        ("lint", "application", []),
        ("schema", "nova Job/cell-setup (profile tls)", ["failure"]),
        ("schema", "nova Job/cell-setup (profile tls) #2", ["skipped"]),
        ("waiver", "application", ["system-out"]),
    ]
    assert (root.get("tests"), root.get("failures")) == ("4", "1")
    assert [root[1].get(key) for key in ("tests", "failures", "skipped")] == ["2", "1", "1"]


def test_a_failure_keeps_its_text_and_names_the_place_to_edit(ci_report):
    failure = parse(ci_report).find(".//failure")
    assert failure.get("message") == "100% <wrong> & {0} [a](b) \\x1b"
    assert failure.text.endswith("\nedit: apps/my kit/patches/a,é.patch:31")


def test_a_clean_report_has_a_passing_test_for_each_rule(ci_report):
    root = parse(replace(ci_report, findings=(), waived=()))
    assert (root.get("tests"), root.get("failures")) == ("2", "0")
