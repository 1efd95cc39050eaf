"""The forms that Kubernetes gives names, labels, ports and quantities."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.kube.quantities import amount
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map


@dataclass(frozen=True)
class Invalid:
    """This is one field that the API server refuses."""

    path: KeyPath
    problem: str
    """What is wrong, in words that continue a sentence which starts with the path."""
    of_value: bool = True
    """Whether the field's value is at fault, and not its key or its absence."""
    against: KeyPath = ()
    """The field that it disagrees with."""
    is_admitted: bool = False
    """Whether the server takes the object, and refuses only what its controller makes of it."""
    lacks_volume: bool = False
    """Whether it is a mount that names no volume of its pod."""


Invalids = Iterator[Invalid]


@dataclass(frozen=True)
class Form:
    """A form is a pattern and a length that a text must keep to, with the words for it."""

    pattern: re.Pattern[str]
    longest: int
    wanted: str

    def problem(self, text: Any) -> str | None:
        """Return why `text` lacks this form; None if it has it, or is no text."""
        if not isinstance(text, str):
            return None
        if len(text) > self.longest:
            return f"{text[:80]!r} has {len(text)} characters, and may have {self.longest}"
        return None if self.pattern.fullmatch(text) else f"{text!r} must be {self.wanted}"

    def check(self, body: Any, *path: str | int) -> Invalids:
        """Yield the field at `path` if it lacks this form."""
        if problem := self.problem(dig(body, *path)):
            yield Invalid(path, f"is not valid: {problem}")


_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "with a letter or digit at each end"

DNS_LABEL = Form(re.compile(_LABEL), 63, f"lower-case letters, digits and '-', {_ENDS}")
DNS_NAME = Form(re.compile(_DOMAIN), 253, f"lower-case letters, digits, '-' and '.', {_ENDS}")
LETTER_FIRST = Form(re.compile(f"(?=[a-z]){_LABEL}"), 63, f"{DNS_LABEL.wanted}, a letter first")
SEGMENT = Form(re.compile(r"(?!\.\.?$)[^/%]+"), 1 << 20, "free of '/' and '%'")
LABEL_VALUE = Form(re.compile(f"(?:{_WORD})?"), 63, f"letters, digits, '-', '_' and '.', {_ENDS}")
QUALIFIED = Form(
    re.compile(f"(?:{_DOMAIN}/)?{_WORD}"),
    317,
    f"a domain and '/' or neither, then up to 63 {LABEL_VALUE.wanted}",
)
DATA_KEY = Form(
    re.compile(r"(?!\.$|\.\.)[-._a-zA-Z0-9]+"), 253, "letters, digits, '-', '_' and '.'"
)
PORT_NAME = Form(
    re.compile(rf"(?:(?=.*[a-z])(?!.*--){_LABEL})?"),
    15,
    "lower-case letters, digits and single '-' between them, with at least one letter",
)
PROTOCOLS = "TCP", "UDP", "SCTP"


def quantity(body: Any, *path: str | int) -> Invalids:
    """Yield the field at `path` if it is no quantity, or is negative."""
    given = dig(body, *path)
    if isinstance(given, str | int | float) and not isinstance(given, bool):
        if (number := amount(given)) is None:
            yield Invalid(path, f"is {given!r}, which is no quantity such as 500m, 1.5 or 128Mi")
        elif number < 0:
            yield Invalid(path, f"is {given}, and may not be negative")


def quantities(body: Any, *path: str | int) -> Invalids:
    """Yield each value of the map at `path` that is no valid quantity."""
    for name in dig_map(body, *path):
        yield from quantity(body, *path, name)


def labels(body: Any, *path: str | int) -> Invalids:
    """Yield each label of the map at `path` whose key or value is not valid."""
    for key, value in dig_map(body, *path).items():
        if problem := QUALIFIED.problem(key):
            yield Invalid((*path, key), f"is no valid label key: {problem}", False)
        elif problem := LABEL_VALUE.problem(value):
            cure = '\nin the template, pipe it through: replace "+" "_"' if "+" in value else ""
            yield Invalid((*path, key), f"is no valid label value: {problem}{cure}")


def port(body: Any, *path: str | int) -> Invalids:
    """Yield the field at `path` if it is a number that no port has."""
    number = dig(body, *path)
    if type(number) is int and not 0 < number < 65536:
        yield Invalid(path, f"is {number}, and must be from 1 to 65535")


def port_or_name(body: Any, *path: str | int) -> Invalids:
    """Yield the field at `path` if it is neither a port's number nor a port's name."""
    given = dig(body, *path)
    if isinstance(given, str) and given.isdigit():
        yield Invalid(path, f"is the text {given!r}, which is taken for a name; drop the quotes")
    else:
        yield from port(body, *path)
        yield from PORT_NAME.check(body, *path)


def one_of(allowed: tuple[str, ...], body: Any, *path: str | int) -> Invalids:
    """Yield the field at `path` if it is a text that is not `allowed`."""
    given = dig(body, *path)
    if isinstance(given, str) and given and given not in allowed:
        hint = did_you_mean(given, allowed) if len(allowed) > 1 else ""
        yield Invalid(path, f"is {given!r}, and must be {' or '.join(allowed)}{hint}")


def items(body: Any, *path: str | int) -> list[KeyPath]:
    """Return the path of each map in a list."""
    return [(*path, n) for n, item in enumerate(dig_list(body, *path)) if isinstance(item, dict)]


def unique(body: Any, paths: Iterable[KeyPath], key: str, noun: str) -> Invalids:
    """Yield the `key` of each item at `paths` whose value an earlier item has too."""
    seen: dict[str, KeyPath] = {}
    for path in paths:
        value = dig(body, *path, key)
        if isinstance(value, str) and value:
            if value in seen:
                problem = f"is {value!r}, as is that of an earlier {noun}"
                yield Invalid((*path, key), problem, against=(*seen[value], key))
            seen.setdefault(value, path)
