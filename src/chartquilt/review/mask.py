"""Mask the objects and files that a review shows. `base.mask` does the work on text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from chartquilt.base.mask import file_text, mask_error as mask_error
from chartquilt.kube.shape import FieldPath, Keyed, Pick, Truth, plain
from chartquilt.masking.credentials import (
    CONFIG_FILE,
    HIDDEN,
    is_credential,
    is_credential_at,
    is_harmless,
    is_secret_word,
    mask_words,
    named_credentials,
)
from chartquilt.masking.known import spellings
from chartquilt.yaml.data import dig_map

CHANGED = "(masked, changed)"

_STRUCTURE = re.compile(r"(?m)^\s*(\[.+\]|[#<{].*|[\w.\"-]+\s*(=[^=\n]|:\s).*|\S+ \S+.*)\s*$")


class Masker:
    """`known` are credentials to hide wherever they stand. One that is not `active` hides none."""

    def __init__(self, known: Iterable[str] = (), *, active: bool = True) -> None:
        self.active = active
        forms = {form for secret in known for form in spellings(secret)}
        self._known = sorted(forms, key=lambda form: (-len(form), form))

    def text(self, text: str) -> str:
        """`text` with its credentials hidden, and as many lines as before."""
        if not self.active:
            return text
        for secret in self._known:
            text = text.replace(secret, "\0")
        return file_text(text.replace("\0", HIDDEN))

    def value(self, kind: str, path: FieldPath, value: Any) -> Any:
        """The shaped `value` at `path` in an object of `kind`, as plain data."""
        if not self.active or value is None or isinstance(value, Truth):
            return plain(value)
        if isinstance(value, dict):
            name = value.get("name")
            masked = {
                key: self.value(kind, (*path, *_named(key, name)), item)
                for key, item in value.items()
            }
            return list(masked.values()) if isinstance(value, Keyed) else masked
        if isinstance(value, list):
            if all(isinstance(item, str) for item in value):
                value = mask_words(value)
            flags = (_flag(item) for item in (None, *value))
            pairs = enumerate(zip(flags, value, strict=False))
            return [self.value(kind, (*path, flag or i), item) for i, (flag, item) in pairs]
        if _is_secret(kind, path, str(value)):
            return "\n".join(HIDDEN if line else "" for line in str(value).split("\n"))
        return self.text(value) if isinstance(value, str) else value


def credentials_in(value: Any, path: FieldPath = ()) -> Iterator[str]:
    """The one-line values that stand under the name of a credential."""
    return (text for _, text in named_credentials(value, _names(path)) if isinstance(text, str))


def credentials_of(secret: Any) -> Iterator[str]:
    """The one-line values of a shaped Secret, but for addresses and the names of things."""
    for key, text in dig_map(secret, "data").items():
        if is_secret_word(key, text):
            yield text.strip()


def _named(key: Any, name: Any) -> FieldPath:
    """In a pair of name and value, the value stands under that name."""
    return (name, key) if key == "value" and isinstance(name, str) else (key,)


def _flag(item: Any) -> str | None:
    return item if isinstance(item, str) and re.fullmatch(r"--?[\w-]+", item) else None


def _names(path: FieldPath) -> tuple[str, ...]:
    return tuple(s.value if isinstance(s, Pick) else s for s in path if not isinstance(s, int))


def _is_secret(kind: str, path: FieldPath, value: str) -> bool:
    names = _names(path)
    if kind == "Secret" and len(names) == 2 and names[0] == "data":
        return _is_opaque(names[1], value)
    return is_credential_at(names, value)


def _is_opaque(key: str, text: str) -> bool:
    """Whether a Secret's key holds a credential as a whole, and no file of settings."""
    if is_harmless(key, text):
        return False
    if CONFIG_FILE.search(key):
        return not _STRUCTURE.search(text)
    several = "\n" in text.strip()
    return not several or is_credential(key, text) or not _STRUCTURE.search(text)
