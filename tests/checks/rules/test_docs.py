import re
from pathlib import Path

import pytest

from chartquilt.checks.registry import rules_with
from chartquilt.checks.severity import BUILD_RULES
from chartquilt.checks.waivers import UNUSED
from chartquilt.outputs.starlingx import StarlingXOutput

PAGE = (Path(__file__).parents[3] / "docs/rules.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^##? )", PAGE, re.MULTILINE | re.DOTALL))


def test_the_page_has_a_heading_for_each_rule_and_no_other():
    assert list(SECTIONS) == sorted(
        [*(rule.id for rule in rules_with(StarlingXOutput.rules())), *BUILD_RULES, UNUSED[0]]
    )


@pytest.mark.parametrize("rule", SECTIONS)
def test_each_rule_has_a_severity_an_example_and_a_cure(rule):
    assert re.match(r"\s*\*\*(Error|Warning)", SECTIONS[rule])
    assert "```text" in SECTIONS[rule]
    assert "Cure" in SECTIONS[rule]
