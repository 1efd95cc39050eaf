"""The manual of the rules, made from their docstrings."""

from __future__ import annotations

import re
import textwrap

from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.checks.installed import installed_rules
from chartquilt.checks.rule import Rule
from chartquilt.rules import common_rules, rules_with
from chartquilt.starlingx.rules import starlingx_rules


def listing() -> str:
    """Return the id and summary of every rule, those of installed packages too, in groups."""
    every = groups() | {"From installed packages": installed_rules()}
    width = max(len(rule.id) for rules in every.values() for rule in rules)
    blocks = []
    for title, rules in every.items():
        if rules:
            rows = [f"  {rule.id:{width}}  {rule.summary}".rstrip() for rule in rules]
            blocks.append("\n".join([title, *rows]))
    return "\n\n".join(blocks) + "\n"


def entry(id: str) -> str:
    """Return one rule's manual entry as plain text."""
    rules = {rule.id: rule for rule in rules_with(starlingx_rules())}
    if id not in rules:
        raise UsageError(f"{id} is no rule{did_you_mean(id, rules)}", next="chartquilt rules")
    return f"{id}: {_as_plain_text(rules[id].manual)}\n"


def groups() -> dict[str, list[Rule]]:
    """Return chartquilt's own rules under headings that say where they run."""
    common = common_rules()
    return {
        "For every output": [rule for rule in common if not rule.is_upgrade_only],
        "For StarlingX only": starlingx_rules(),
        "For an upgrade": [rule for rule in common if rule.is_upgrade_only],
    }


def _as_plain_text(markdown: str) -> str:
    """Indent the examples, drop the bold marks, and spell out where each link leads."""

    def indented(match: re.Match[str]) -> str:
        return textwrap.indent(match[1], "    ")

    text = re.sub(r"(?ms)^```\w*\n(.*?)\n```$", indented, markdown)
    text = re.sub(r"\*\*([A-Z][^*]*)\*\*", r"\1", text)
    text = re.sub(r"\[([^][]+)\]\((#[\w-]+)\)", r"\1 (docs/rules.md\2)", text)
    return re.sub(r"\[([^][]+)\]\(([\w-]+\.md[#\w-]*)\)", r"\1 (docs/\2)", text)
