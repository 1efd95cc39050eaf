"""Replace literal text in a file, and keep every other byte."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from chartquilt.base.text import decode, encode_like, is_utf8

PLACEHOLDER = "{revision}"
"""In a version, this stands for the number that is counted from git."""


def replace_tokens(data: bytes, tokens: Mapping[str, str], file: str) -> bytes:
    """Replace each token in one pass. Of two tokens at one place, the longer wins."""
    # A file in UTF-8 may have bytes of another encoding, and keeps them.
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape" if is_utf8(data) else "replace")
    present = [token for token in tokens if token and token in text]
    if not present:
        return data
    if not is_utf8(data):
        decode(data, file)  # Refuses broken UTF-16, where characters cannot be told apart.
    pattern = "|".join(map(re.escape, sorted(present, key=len, reverse=True)))
    replaced = re.sub(pattern, lambda match: tokens[match[0]], text)
    return encode_like(data, replaced)
