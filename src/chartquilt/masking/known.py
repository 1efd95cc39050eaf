"""Find the credentials in values and in Secrets, so that they can be hidden where they recur."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from chartquilt.masking.credentials import is_secret_word, looks_random, named_credentials

_LONG_VALUE = 1000


class Credential(NamedTuple):
    """A value that should not be printed, and the key that it stands under."""

    key: str
    value: str | int | float
    is_certain: bool = True
    """False for a word that nothing but its place in a Secret marks as a credential."""


def credentials_in(data: object) -> Iterator[Credential]:
    """Yield the credentials in values, in a Kubernetes object, or in a list of either."""
    if isinstance(data, list):
        for item in data:
            yield from credentials_in(item)
    elif isinstance(data, dict) and data.get("kind") == "Secret":
        yield from _in_secret(data)
    else:
        yield from credentials_by_name(data)


def credentials_by_name(data: object) -> Iterator[Credential]:
    """Yield the one-line values in `data` that stand under the name of a credential."""
    for key, value in named_credentials(data):
        yield Credential(key, value)


def _in_secret(secret: dict[str, object]) -> Iterator[Credential]:
    # Every field counts, since a chart's values may say "kind: Secret" too.
    for field, entries in secret.items():
        if field not in ("data", "stringData") or not isinstance(entries, dict):
            yield from credentials_by_name({field: entries})
            continue
        for key, value in entries.items():
            if isinstance(value, str):
                yield from _in_secret_entry(str(key), value, is_base64=field == "data")
            else:
                yield from credentials_by_name({key: value})


# The Secrets of an application share most entries, and a diff renders each many times.
@lru_cache(maxsize=4096)
def _in_secret_entry(key: str, value: str, *, is_base64: bool) -> list[Credential]:
    text = value
    if is_base64:
        with suppress(ValueError):
            text = base64.b64decode(value, validate=True).decode()
    is_long = len(value) >= _LONG_VALUE
    # A long value is mostly a file of many lines, which recurs in one piece only in base64.
    found = list(credentials_by_name({key: value if is_long else text}))
    if is_secret_word(key, text):
        word = text.strip()
        found.append(Credential(key, word, is_certain=not is_long and looks_random(word)))
    return found
