"""A token was left in values, manifests or metadata.

**Error.** An `@TOKEN@` or one of StarlingX's placeholders, such as `APP_REPLACE_VERSION`, is left
in values, manifests or metadata. Comments do not count. Off StarlingX, the rule looks only for
`@TOKEN@`, and only in a project that sets `tokens`. The token would reach the cluster as it stands,
or keep its file from loading.

```text
the token @OS@ was not replaced; set it under tokens
```

Cure: give it a value under `tokens` in `chartquilt.yaml`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.base.text import decode_leniently
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation
from chartquilt.rules.shared.yaml_files import (
    TextFault,
    about_member,
    in_chart_values,
    yaml_members,
)

_TOKEN = r"@[A-Z][A-Z0-9_]+@"
# A comment begins at a # that stands outside quotes and follows no other character of a word.
_BEFORE_COMMENT = re.compile(r"""(?:[^"'#]|(?<=\S)#|"[^"]*"|'[^']*'|["'])*+""")


@rule("token", __doc__, renders=False)
def token(app: Installation) -> Iterator[Finding]:
    placeholders = app.platform.placeholders
    # Where nothing replaces tokens at all, such text may be meant as it stands.
    if not placeholders and not (app.provenance and app.provenance.project.config.tokens):
        return
    pattern = re.compile("|".join([_TOKEN, *(rf"\b{word}\b" for word in placeholders)]))
    for member in yaml_members(app):
        for fault in _tokens(app.application.files[member].data, pattern):
            yield about_member(app, member, fault)
    yield from in_chart_values(app, lambda data: _tokens(data, pattern), placeholders)


def _tokens(data: bytes, pattern: re.Pattern[str]) -> Iterator[TextFault]:
    """Yield the first place of each token that stands outside comments."""
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(decode_leniently(data).split("\n"), 1):
        if not pattern.search(line):
            continue
        code = _BEFORE_COMMENT.match(line)
        for name in pattern.findall(code[0] if code else line):
            lines.setdefault(name, []).append(number)
    for name, numbers in lines.items():
        times = f" ({len(numbers)} times in this file)" if len(numbers) > 1 else ""
        message = f"the token {name} was not replaced{times}; set it under tokens"
        yield TextFault(message, numbers[0], token=name)
