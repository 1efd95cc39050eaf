"""The rules that only StarlingX has. They apply under ``output: starlingx``, and to any tarball.

They are laid out like those of `chartquilt.rules`. How StarlingX varies a common rule is stated in
`chartquilt.starlingx.platform`.
"""

from __future__ import annotations

from chartquilt.checks.rule import Rule, rules_in


def starlingx_rules() -> list[Rule]:
    """Return the rules of this package."""
    return rules_in(__name__)
