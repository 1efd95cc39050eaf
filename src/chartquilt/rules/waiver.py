"""A waiver matches no finding.

**Warning.** A [waiver](checking.md#waivers) matches no finding. Left in place, it could hide a
later fault.

```text
the waiver for schema is unused: it matches no finding
```

Cure: delete it. If it is for a finding that only exploring shows, set `checks.explore`, so that
every run explores.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.findings import Finding, Place
from chartquilt.checks.rule import Outcome, Rule
from chartquilt.checks.waivers import matches


def _unused_waivers(outcome: Outcome) -> Iterator[Finding]:
    project = outcome.project
    for index, one in enumerate(project.config.waivers):
        if one.rule in outcome.not_run or any(matches(one, found) for found in outcome.findings):
            continue
        hint = "" if one.rule in outcome.rule_ids else did_you_mean(one.rule, outcome.rule_ids)
        message = f"the waiver for {one.rule} is unused: it matches no finding{hint}"
        edit = Place(project.file.name, project.nodes.line_of("waivers", index))
        yield Finding(message, severity="warning", file=edit.file, line=edit.line, edit=edit)


waiver = Rule("waiver", inspect.cleandoc(__doc__ or ""), check_outcome=_unused_waivers)
