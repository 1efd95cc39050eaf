"""Write YAML that Helm, kustomize and StarlingX all read back as the same data."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import yaml

from chartquilt.yaml import scalars

_SAFE_ANYWHERE = re.compile(r"[A-Za-z0-9_/][\w./+@-]*(:[\w./+@-]+)*", re.ASCII)
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ].*)?|[-+]?[\d_]+(:[\d_.]+)+")
_UNLIMITED = 2**30


@lru_cache(maxsize=4096)
def is_ambiguous(text: str) -> bool:
    """Return whether some reader would take `text`, unquoted, for anything but that string."""
    return (
        text in ("=", "<<")
        or any(dialect(text) != text for dialect in (scalars.helm, scalars.python))
        or _DATE_OR_TIME.fullmatch(text) is not None
    )


def quote(text: str, style: str = "") -> str:
    """Return `text` as a one-line scalar that is safe as a key or value; in `style` where that can
    be.
    """
    if style == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    if style != '"' and _SAFE_ANYWHERE.fullmatch(text) and not is_ambiguous(text):
        return text
    return yaml.dump(text, default_style='"', width=_UNLIMITED, allow_unicode=True).rstrip("\n")


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> Any:
    style = None
    if "\n" in text:
        style = "|"
    elif is_ambiguous(text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def dump(data: Any, *, sort_keys: bool = False) -> str:
    """Return one document in block style, without a leading ``---``."""
    text: str = yaml.dump(
        data, Dumper=_Dumper, sort_keys=sort_keys, width=_UNLIMITED, allow_unicode=True
    )
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text
