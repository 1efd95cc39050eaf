import re
import sys

import pytest

from chartquilt.rules import common_rules
from chartquilt.starlingx.rules import starlingx_rules
from support.cli import ROOT, chartquilt, write

RULES = [*common_rules(), *starlingx_rules()]
TEAM = """
from chartquilt import api

@api.rule("team-label")
def team_label(app):
    '''A Deployment has no team.

    Ask around.
    '''
"""


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_a_rule_is_the_module_of_its_name_whose_docstring_is_its_manual(rule):
    package = "chartquilt.rules" if rule in common_rules() else "chartquilt.starlingx.rules"
    module = sys.modules[f"{package}.{rule.id.replace('-', '_')}"]
    assert module.__doc__.strip() == rule.manual
    assert re.match(r".*\.\n\n\*\*(Error|Warning)", rule.manual)
    assert "```text" in rule.manual
    assert "\nCure: " in rule.manual


def test_every_rule_is_listed_without_a_project(tmp_path):
    listed = re.findall(r"^  (\S+)  ", chartquilt(tmp_path, "rules").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(rule.id for rule in RULES)
    assert {"series", "waiver", "immutable-field", "bundle"} <= set(listed)


def test_one_rule_is_printed_with_its_example_and_cure(tmp_path):
    text = chartquilt(tmp_path, "rules", "--rule", "missing-namespace").stdout
    assert "\n    HelmRelease/web: the namespace shop is made by nothing" in text
    assert "Cure: set `install.createNamespace`" in text
    assert "(docs/checking.md#say-what-the-cluster-has)" in text


def test_an_unknown_id_suggests_the_nearest(tmp_path):
    result = chartquilt(tmp_path, "rules", "--rule", "pod-strat", status=2)
    assert "did you mean 'pod-start'?" in result.stderr


def test_the_rules_of_an_installed_package_are_listed_and_printed(tmp_path):
    files = {
        "team_rules.py": TEAM,
        "team-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: team\nVersion: 1\n",
        "team-1.dist-info/entry_points.txt": "[chartquilt.rules]\nteam = team_rules\n",
    }
    env = {"PYTHONPATH": f"{write(tmp_path / 'site', files)}:{ROOT / 'src'}"}
    listing = chartquilt(tmp_path, "rules", env=env).stdout
    assert re.search(r"team-label +A Deployment has no team", listing)
    assert "Ask around." in chartquilt(tmp_path, "rules", "--rule", "team-label", env=env).stdout
