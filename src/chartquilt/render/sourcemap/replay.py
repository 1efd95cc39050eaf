"""Turn the events of a traced render back into each template's output, piece by piece."""

from __future__ import annotations

import base64
import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.gotemplate.probes import Site
from chartquilt.yaml.data import KeyPath

Event = tuple[str, str, str, str]
"""A file's tag, a site's number, and its reads and its value in base64."""


@dataclass(frozen=True, slots=True)
class ValueRead:
    """A place in the values that a printed text may have come from."""

    path: KeyPath
    is_key: bool = False
    """Whether the last key of `path` was read, and not what it holds."""
    is_item: bool = False
    """Whether one of the items at `path` was read, and it is not known which."""


@dataclass(slots=True)
class Inputs:
    """What a value may have been made from."""

    outputs: list[Output] = field(default_factory=list)
    values: list[ValueRead] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Piece:
    """Text that stands in a template or, with `inputs`, that one action printed."""

    text: str
    file: str
    line: int
    inputs: Inputs | None = None
    parsed: Sequence[Output] = ()
    """The outputs that had been turned into data by then, and that it may print again."""


@dataclass(eq=False)
class Output:
    """What one run of a file or a ``define`` printed."""

    name: str
    pieces: list[Piece] = field(default_factory=list)

    @classmethod
    def of_file(cls, path: str, text: str) -> Output:
        """Return the output of a file that is no template."""
        return cls("", [Piece(text, path, 1)])

    @lazy
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @lazy
    def starts(self) -> list[int]:
        return list(accumulate((len(piece.text) for piece in self.pieces), initial=0))

    def pieces_in(self, start: int, end: int) -> list[tuple[Piece, int, int]]:
        """Return each piece that has more than blanks in a range, with its own share of that."""
        found = []
        for index in range(bisect_right(self.starts, start) - 1, len(self.pieces)):
            piece, offset = self.pieces[index], self.starts[index]
            if offset >= end:
                break
            first, last = max(start - offset, 0), min(end - offset, len(piece.text))
            if piece.text[first:last].strip():
                found.append((piece, first, last))
        return found


@dataclass
class _Run:
    """A file or ``define`` that is running."""

    output: Output
    included: list[Output] = field(default_factory=list)
    """What it has included since its last event."""
    variables: dict[str, Inputs] = field(default_factory=dict)


def decoded(data: str) -> str:
    """Return the text of a part of an event."""
    return base64.b64decode(data).decode(errors="surrogateescape")


def replay(
    events: Iterable[Event],
    site_of: Callable[[str, int], tuple[str, Site]],
    addresses: Mapping[str, KeyPath],
) -> Output:
    """Return the output of the file that logged `events`.

    `site_of` gives the template's path and the site for a tag and a number. `addresses` has the
    path of each map and list in the values.
    """
    runs = [_Run(Output(""))]
    parsed: tuple[Output, ...] = ()
    for tag, number, reads, value in events:
        file, site = site_of(tag, int(number))
        if site.kind == "enter":
            runs.append(_Run(Output(site.name)))
        run = runs[-1]
        if site.kind == "leave":
            runs.pop()
            runs[-1].included.append(run.output)
        elif site.kind == "call" and run.included:
            called = run.included[-1]
            run.output.pieces.append(Piece(called.text, file, site.line, Inputs([called])))
        elif site.kind in ("print", "bind", "item"):
            inputs = _inputs(run, site, json.loads(decoded(reads)) if reads else [], addresses)
            if site.parses:
                parsed += tuple(inputs.outputs)
            if site.kind == "print":
                # Helm removes what Go prints for a missing value.
                text = decoded(value).replace("<no value>", "")
                run.output.pieces.append(Piece(text, file, site.line, inputs, parsed))
            else:
                _bind(run, site, inputs, json.loads(decoded(value)) if value else None)
        run.included = []
        run.output.pieces += [Piece(text, file, line) for line, text in site.texts]
    return runs[0].included[-1]


def _inputs(run: _Run, site: Site, logged: list[Any], addresses: Mapping[str, KeyPath]) -> Inputs:
    """Return what the action of `site` has included and read. `logged` has its reads' addresses."""
    names = site.includes
    inputs = Inputs([one for one in run.included if names is None or one.name in names])
    for read, address, key in zip(site.reads, logged[::2], logged[1::2], strict=True):
        if (path := addresses.get(address)) is not None:
            inputs.values.append(ValueRead((*path, key) if read.key else path))
        elif held := run.variables.get(read.variable):
            inputs.outputs[:0] = held.outputs
            inputs.values += held.values
    # A variable that a loop adds to would otherwise double its inputs in each round.
    return Inputs(list(dict.fromkeys(inputs.outputs)), list(dict.fromkeys(inputs.values)))


def _bind(run: _Run, site: Site, inputs: Inputs, key: str | int | None) -> None:
    """Note what the variables of an assignment, a ``with`` or a ``range`` now stand for."""
    if site.kind == "item":
        paths = [read.path for read in inputs.values if not (read.is_key or read.is_item)]
        if key is None:
            inputs = Inputs(values=[ValueRead(path, is_item=True) for path in paths])
        else:
            inputs = Inputs(values=[ValueRead((*path, key)) for path in paths])
            keys = [ValueRead((*path, key), is_key=True) for path in paths]
            run.variables[site.key_variable] = Inputs(values=keys)
    for variable in filter(None, site.variables):
        run.variables[variable] = inputs
