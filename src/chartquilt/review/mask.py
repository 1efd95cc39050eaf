"""Hide credentials: by the name that they stand under, by their form, and wherever they recur."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from chartquilt.base.errors import ChartquiltError
from chartquilt.review.credentials import (
    HIDDEN,
    is_credential,
    looks_random,
    mask_line,
    mask_words,
    names_password,
)
from chartquilt.review.shape import FieldPath, Keyed, Pick, Truth, plain
from chartquilt.yaml.data import dig_map

CHANGED = "(masked, changed)"

_CONFIG_FILE = re.compile(r"(?i)\.(conf|cfg|cnf|ini|ya?ml|json|toml|xml|properties|sh|py|env)$")
_STRUCTURE = re.compile(r"(?m)^\s*(\[.+\]|[#<{].*|[\w.\"-]+\s*(=[^=\n]|:\s).*|\S+ \S+.*)\s*$")
_ENTRY = re.compile(r"""(?P<lead>[\s-]*)["']?(?P<name>[\w./-]+)["']?\s*[:=][ \t]*(?P<value>.*)""")
_NO_CREDENTIAL = re.compile(r"(?i)(user|name|region|domain|host|port|url|uri|type|interface)$")
_GROUPS = ("passwords", "credentials", "tokens")
_REFERENCES = ("secretKeyRef", "configMapKeyRef", "secretRef", "items")


class Masker:
    """`known` are credentials to hide wherever they stand. One that is not `active` hides none."""

    def __init__(self, known: Iterable[str] = (), *, active: bool = True) -> None:
        self.active = active
        # A default such as "password" or "keystone" would blank out ordinary words.
        telling = {s for s in known if len(s) >= 6 and not re.fullmatch(r"[a-z]{,8}|\d{,7}", s)}
        forms = {form for secret in telling for form in _forms(secret)}
        self._known = sorted(forms, key=lambda form: (-len(form), form))

    def text(self, text: str) -> str:
        """As many lines as `text` has."""
        if not self.active:
            return text
        for secret in self._known:
            text = text.replace(secret, "\0")
        return _mask_text(text.replace("\0", HIDDEN))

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


def mask_error(error: ChartquiltError) -> ChartquiltError:
    """An error about a hunk quotes lines of the patch (-) and of the file (+)."""

    def masked(text: str) -> str:
        return re.sub(r"(?m)^( *[-+] )(.*)", lambda line: line[1] + mask_line(line[2]), text)

    error.message, error.details = masked(error.message), tuple(map(masked, error.details))
    return error


def credentials_in(value: Any, path: FieldPath = ()) -> Iterator[str]:
    """The one-line values that stand under the name of a credential."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from credentials_in(item, (*path, *_named(key, value.get("name"))))
    elif isinstance(value, list):
        for item in value:
            yield from credentials_in(item, path)
    elif isinstance(value, str) and "\n" not in value.strip() and _is_secret("", path, value):
        yield value.strip()


def credentials_of(secret: Any) -> Iterator[str]:
    """The one-line values of a shaped Secret, but for addresses and the names of things."""
    for key, text in dig_map(secret, "data").items():
        word = text.strip()
        if word and not re.search(r"\s|://", word) and not _NO_CREDENTIAL.search(key):
            yield word


def _forms(secret: str) -> tuple[str, ...]:
    data = secret.encode(errors="replace")
    return secret, quote(data, safe=""), base64.b64encode(data).decode()


def _named(key: Any, name: Any) -> FieldPath:
    """In a pair of name and value, the value stands under that name."""
    return (name, key) if key == "value" and isinstance(name, str) else (key,)


def _flag(item: Any) -> str | None:
    return item if isinstance(item, str) and re.fullmatch(r"--?[\w-]+", item) else None


def _is_secret(kind: str, path: FieldPath, value: str) -> bool:
    names = [s.value if isinstance(s, Pick) else s for s in path if not isinstance(s, int)]
    if kind == "Secret" and len(names) == 2 and names[0] == "data":
        return _is_opaque(names[1], value)
    if names[-1:] == ["value"] and len(names) > 1:
        names.pop()
    if not names or (len(names) > 1 and names[-2] in _REFERENCES):
        return False
    if "\n" in value.strip() and _CONFIG_FILE.search(names[-1]):
        return False
    grouped = len(names) > 1 and names[-2].lower() in _GROUPS
    return is_credential("password" if grouped else names[-1], value)


def _is_opaque(key: str, text: str) -> bool:
    """Whether a Secret's key holds a credential as a whole, and no file of settings."""
    if _CONFIG_FILE.search(key):
        return not _STRUCTURE.search(text)
    several = "\n" in text.strip()
    return not several or is_credential(key, text) or not _STRUCTURE.search(text)


@lru_cache(maxsize=256)
def _mask_text(text: str) -> str:
    lines = text.split("\n")
    masked = [mask_line(line) for line in lines]
    for index, start in (*_key_lines(lines), *_nested_lines(lines)):
        if start < len(lines[index].rstrip()):
            masked[index] = mask_line(lines[index][:start]) + HIDDEN
    return "\n".join(masked)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _key_lines(lines: list[str]) -> Iterator[tuple[int, int]]:
    """The lines of a private key, and those that hold one random word and no checksum."""
    inside = False
    for index, line in enumerate(lines):
        inside = inside and "-----END" not in line
        word = line.strip()
        digest = len(lines) == 1 and re.fullmatch(r"[0-9a-f-]+", word)
        if inside or (len(word) >= 20 and looks_random(word) and not digest):
            yield index, _indent(line)
        inside = inside or re.search(r"-----BEGIN.* PRIVATE KEY[ A-Z]*-----\s*$", line) is not None


def _nested_lines(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Values that an earlier line shows to be credentials, each with the column that it starts."""
    has_secret = any(re.fullmatch(r"\s*kind: *[\"']?Secret\W*", line) for line in lines)
    for index, line in enumerate(lines):
        entry = _ENTRY.match(line)
        if entry is None:
            continue
        name, value, depth = entry["name"], entry["value"].strip(), len(entry["lead"])
        if name == "name" and is_credential(value.strip("\"',"), "x"):
            for near in (index + 1, index - 1):
                other = _ENTRY.match(lines[near]) if 0 <= near < len(lines) else None
                in_item = "-" not in (lines[max(near, index)] if other else "")[:depth]
                if other and in_item and other["name"] == "value":
                    yield from _value_lines(lines, near, other)
        elif (has_secret and name in ("data", "stringData")) or name.lower() in _GROUPS:
            yield from _members(lines, index, depth)
        elif names_password(name) or (
            value[:1] in ("|", ">", "[", "") and is_credential(name, "x")
        ):
            yield from _continued(lines, index, entry)


def _members(lines: list[str], index: int, depth: int) -> Iterator[tuple[int, int]]:
    """Each value of a map or list of credentials. A file of settings keeps its ordinary lines."""
    below = list(_below(lines, index, depth))
    level = min((_indent(lines[i]) for i in below if lines[i].lstrip()[:1] not in "{#"), default=0)
    for member in (i for i in below if _indent(lines[i]) == level):
        entry = _ENTRY.match(lines[member])
        if entry and not _CONFIG_FILE.search(entry["name"]):
            yield from _value_lines(lines, member, entry)
        elif not entry and lines[member].lstrip().startswith("- "):
            yield member, level + 2


def _value_lines(lines: list[str], index: int, entry: re.Match[str]) -> Iterator[tuple[int, int]]:
    if is_credential("password", entry["value"]):
        yield index, entry.start("value")
    yield from _continued(lines, index, entry)


def _continued(lines: list[str], index: int, entry: re.Match[str]) -> Iterator[tuple[int, int]]:
    """The further lines of a value. Entries of a map below it have names of their own."""
    block = entry["value"][:1] in ("|", ">")
    for below in _below(lines, index, len(entry["lead"])):
        line = lines[below]
        if not block and re.match(r"""[\s-]*["']?[\w./-]+["']?\s*(:(\s|$)| = )""", line):
            return
        if is_credential("password", line):
            yield below, _indent(line)


def _below(lines: list[str], index: int, depth: int) -> Iterator[int]:
    for below in range(index + 1, len(lines)):
        text, indent = lines[below].strip(), _indent(lines[below])
        if not text or (text.startswith("{{") and indent <= depth):
            continue
        if indent < depth or (indent == depth and not text.startswith("- ")):
            return
        yield below
