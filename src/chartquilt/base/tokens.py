"""Replace literal text in a file, and keep every other byte."""

from __future__ import annotations

import re
from collections.abc import Mapping

from chartquilt.base.text import decode, encoding_of


def replace_tokens(data: bytes, tokens: Mapping[str, str], file: str) -> bytes:
    """Replace each token in one pass. Of two tokens at one place, the longer wins."""
    encoding = encoding_of(data)
    present = [token for token in tokens if token and token.encode(encoding) in data]
    if not present:
        return data
    if encoding != "utf-8":
        decode(data, file)  # Refuses broken UTF-16, where characters cannot be told apart.
    pattern = "|".join(map(re.escape, sorted(present, key=len, reverse=True)))
    text = data.decode(encoding, "surrogateescape")
    replaced = re.sub(pattern, lambda match: tokens[match[0]], text)
    return replaced.encode(encoding, "surrogateescape")
