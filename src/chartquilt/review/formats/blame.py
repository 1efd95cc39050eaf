"""The origins of rendered fields as text, in the manner of ``git blame``, and as JSON."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator

import msgspec

from chartquilt.base.errors import place
from chartquilt.base.text import one_line, printable, printable_json
from chartquilt.review.blame import Blame, BlamedObject, Origin
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite

_KEYS = "source", "file", "line", "key", "patches", "edit"
_WIDEST = 56


def as_json(blame: Blame) -> str:
    """Return an entry for each scalar."""
    fields = [
        {
            "release": one.release,
            "namespace": one.namespace,
            "object": one.object,
            "path": field.path,
            "value": field.value,
            **{key: getattr(field.origin, key) for key in _KEYS},
        }
        for one in blame.objects
        for field in one.fields
    ]
    encoded = msgspec.json.encode({"format": 1, "fields": fields})
    return printable_json(msgspec.json.format(encoded, indent=2).decode()) + "\n"


def as_text(blame: Blame) -> str:
    """Return the objects as YAML, with a short origin before each line."""
    return "".join(f"{line}\n" for one in blame.objects for line in _lines(one))


def _lines(one: BlamedObject) -> Iterator[str]:
    text = yamlwrite.dump(one.body)
    (root,) = yamlnodes.compose(text, one.object)
    # Of the paths that start on one line, as in ``- name: a``, the innermost comes last.
    origins = {root.line_of(*path): origin for path, origin in one.origins.items()}
    labels = {line: one_line(_label(origin)) for line, origin in origins.items()}
    width = min(max(map(len, labels.values())), _WIDEST)
    yield one_line(f"# {one.release} {one.object}")
    for number, line in enumerate(text.rstrip("\n").split("\n"), 1):
        key = origins[number].key if number in origins else None
        note = f"  # .Values.{key}" if key else ""
        yield printable(f"{labels.get(number, ''):{width}} | {line}{one_line(note)}").rstrip()


def _label(origin: Origin) -> str:
    """Return the line to edit if that is a patch's or a value's, and else the template's line."""
    if origin.edit and (origin.patches or origin.key):
        return place(posixpath.basename(origin.edit.file), origin.edit.line)
    return place(posixpath.basename(origin.file or ""), origin.line)


FORMATS: dict[str, Callable[[Blame], str]] = {"text": as_text, "json": as_json}
