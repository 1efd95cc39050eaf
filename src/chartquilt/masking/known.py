"""The credentials that a run has seen in values and Secrets, to hide wherever they recur."""

from __future__ import annotations

import base64
import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

from chartquilt.masking.credentials import HIDDEN, is_secret_word, looks_random, named_credentials

_NUMBER = r"(?<![\w.:/-])\d[\d_]*(\.\d+)?(e[-+]?\d+)?(?![\w/-]|\.\d)"


def spellings(secret: str) -> set[str]:
    """The ways in which `secret` may be printed; none if it could be an ordinary word or number."""
    # A default such as "password" or "keystone" would blank out our own sentences.
    if len(secret) < 6 or re.fullmatch(r"[a-z]{,8}|\d{,7}", secret):
        return set()
    data = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1], repr(secret)[1:-1], " ".join(secret.split())
    # Where a template leaves it unquoted, YAML takes such a start for an alias or a tag.
    named = re.findall(r"^[*!&]([\w-]{6,})", secret)
    return {secret, *named, *escaped, quote(data, safe=""), base64.b64encode(data).decode()}


Credential = tuple[str, str | int | float]
"""A key and its value."""


class Found(list[Credential]):
    """Credentials that `credentials_in` has found already."""


class KnownCredentials:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._guard = threading.RLock()
        self._unread: list[Callable[[], object]] = []
        self._seen: set[Credential] = set()
        self._texts: dict[str, None] = {}
        """Longest first, as one may hold another."""
        self._words: set[tuple[str, str]] = set()
        """A key and a value that is hidden only where a line quotes it beside that key."""
        self._numbers: set[float] = set()

    def add(self, read: Callable[[], object]) -> None:
        """`read` returns values, Kubernetes objects, a list of either, or `Found`."""
        self._unread.append(read)

    def hide(self, text: str) -> str:
        with self._guard:
            while self._unread:
                self._learn(self._unread.pop()())
            for secret in self._texts:
                if secret in text:
                    # A word that merely starts or ends with it is another word.
                    whole = rf"(?<![a-z]){re.escape(secret)}(?![a-z])"
                    text = re.sub(whole if secret.isalpha() else re.escape(secret), "\0", text)
            for key, word in self._words:
                if key in text and word in text:
                    quoted = (
                        rf"""(?:(?<=['"])|(?<={re.escape(key)}: )){re.escape(word)}(?=['"]|$)"""
                    )
                    text = "\n".join(
                        re.sub(quoted, "\0", line) if key in line else line
                        for line in text.split("\n")
                    )
        if self._numbers:
            text = re.sub(_NUMBER, lambda m: "\0" if self._is_known(m[0]) else m[0], text)
        return text.replace("\0", HIDDEN)

    def _learn(self, data: object) -> None:
        new = set(data if isinstance(data, Found) else credentials_in(data)) - self._seen
        self._seen |= new
        texts = set(self._texts)
        for key, value in new:
            if not isinstance(value, str):
                # Helm holds every number as a float64. A small one could be a line or a port.
                with suppress(OverflowError):
                    self._numbers |= {float(value)} if abs(value) >= 1000 else set()
            elif not _is_a_name(key, value):
                texts |= spellings(value)
                if value != key and not spellings(value):
                    self._words.add((key, value))
        if len(texts) > len(self._texts):
            self._texts = dict.fromkeys(sorted(texts, key=lambda text: (-len(text), text)))

    def _is_known(self, number: str) -> bool:
        number = number.replace("_", "")
        is_octal = re.fullmatch(r"[0-7]{1,30}", number)
        return float(number) in self._numbers or bool(is_octal and int(number, 8) in self._numbers)


def credentials_in(data: object) -> Iterator[Credential]:
    if isinstance(data, list):
        for item in data:
            yield from credentials_in(item)
    elif isinstance(data, dict) and data.get("kind") == "Secret":
        yield from _secret_values(data)
    else:
        yield from named_credentials(data)


def _secret_values(secret: dict[str, object]) -> Iterator[Credential]:
    """Every field counts, since a chart's values may say ``kind: Secret`` too."""
    for field, entries in secret.items():
        if field not in ("data", "stringData") or not isinstance(entries, dict):
            yield from named_credentials({field: entries})
            continue
        for key, value in entries.items():
            if isinstance(value, str) and len(value) < 1000:
                yield from _in_short_entry(key, value, is_coded=field == "data")
            else:
                yield from named_credentials({key: value})


# The Secrets of an application share most entries, and a diff renders each many times.
@lru_cache(maxsize=4096)
def _in_short_entry(key: str, value: str, *, is_coded: bool) -> list[Credential]:
    if is_coded:
        with suppress(ValueError):
            value = base64.b64decode(value, validate=True).decode()
    is_random = is_secret_word(key, value) and looks_random(value.strip())
    return [*[(key, value.strip())] * is_random, *named_credentials({key: value})]


def _is_a_name(key: str, value: str) -> bool:
    """``secret: nova-tls`` and ``passwordKey: db-password`` say where a credential is kept."""
    if "existing" not in key.lower() and not re.search(r"(?i)(secret|key)s?$", key):
        return False
    if re.search(r"(?i)(client|api|access|shared|private)[_-]?(secret|key)$", key):
        return False
    is_name = re.fullmatch(r"[a-z][a-z0-9]*([._/-][a-z0-9]+)*|[A-Z]+(_[A-Z]+)*|[A-Za-z]+", value)
    return is_name is not None and not looks_random(value)
