"""Tokens and repeated keys, where StarlingX's build and upload make more of them than Helm does."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.rules.text import TOKEN, duplicate_keys, tokens_left
from chartquilt.render.installation import Installation

_WORDS = (
    "REPLACE_HELM_CHART_VERSION",
    "APP_REPLACE_NAME",
    "APP_REPLACE_VERSION",
    "HELM_REPLACE_REPO",
)
# A search skips quickly to a first letter, but not to a \b.
_NAMED = "|".join(rf"{word[0]}(?<!\w.){word[1:]}\b" for word in _WORDS)


@rule("token", renders=False)
def token(app: Installation) -> Iterator[Finding]:
    """A token was left in values, manifests or metadata."""
    return tokens_left(app, f"{TOKEN}|{_NAMED}")


@rule("duplicate-key")
def duplicate_key(app: Installation) -> Iterator[Finding]:
    """A key stands twice in one map: Helm takes the last, Flux and StarlingX refuse the file."""
    return duplicate_keys(app, in_values="error")
