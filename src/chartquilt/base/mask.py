"""Hide credentials in all that we print, with the `Masker` of the current run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.masking.files import mask_file
from chartquilt.masking.known import Credential

_QUOTED_LINES = re.compile(r"(?m)(?:^ *[-+] .*\n?)+")


def learn(find: Callable[[], Iterable[Credential]]) -> None:
    """Hide the credentials that `find` gives from all that this run prints from now on."""
    settings.run_state().masker.learn(find)


def message(text: str) -> str:
    """Return a finding's message, an error or a line of the log, with its credentials hidden."""
    return settings.run_state().masker.message(text)


def mask_error(error: ChartquiltError) -> ChartquiltError:
    """Hide the credentials in `error` itself, and return it."""
    if error.masked:
        return error
    error.message = _mask_error_text(error.message)
    if error.details:
        error.details = tuple(_mask_error_text("\n".join(error.details)).split("\n"))
    if error.next:
        error.next = message(error.next)
    error.args = (error.message,)
    error.masked = True
    return error


def _mask_error_text(text: str) -> str:
    """Mask a message, whose lines that start with - or + quote a file."""
    return message(_QUOTED_LINES.sub(_mask_quoted_lines, text))


def _mask_quoted_lines(block: re.Match[str]) -> str:
    parts = re.findall(r"(?m)^( *[-+] )(.*)", block[0])
    lines = mask_file("\n".join(line for _, line in parts)).split("\n")
    masked = "\n".join(sign + line for (sign, _), line in zip(parts, lines, strict=True))
    return masked + "\n" if block[0].endswith("\n") else masked
