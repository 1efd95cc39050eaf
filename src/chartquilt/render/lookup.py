"""Answer a template's ``lookup`` from the objects that the cluster is said to have.

``helm template`` finds nothing, so the copy of the chart that is rendered calls a helper instead.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from importlib import resources
from itertools import takewhile
from typing import Any

from chartquilt.base.tree import File, Tree
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import LoadedChart
from chartquilt.gotemplate.lexer import command_end, is_template, rewrite, scan, text_of, tokenize
from chartquilt.kube.apis import CLUSTER_KINDS, Object
from chartquilt.yaml.data import dig_map, dig_text, texts_in

_CALL = re.compile(r"(?<![\w.$])lookup\b")
_MAY_CALL = re.compile(rb"lookup(?<![\w.$]lookup)\b")
_ANY = "*"


def kinds_looked_up(chart: LoadedChart) -> list[str]:
    """Return the kinds that the chart's templates look up; ``*`` for one that is not spelt out."""
    texts = (file.data for path, file in all_files(chart).items() if is_template(path))
    return sorted({kind for text in texts for kind in _kinds_in(text)})


# A library's templates come again in every chart, and at every state of a series.
@lru_cache(maxsize=1024)
def _kinds_in(template: bytes) -> frozenset[str]:
    if not _MAY_CALL.search(template):
        return frozenset()
    given = (arguments[1:2] for arguments in _calls_in(text_of(template)))
    return frozenset(kind[0] if kind and kind[0].isascii() else _ANY for kind in given)


def may_look_up(values: object, objects: Sequence[Object]) -> bool:
    """Return whether a text among `values`, run with ``tpl``, may look up one of `objects`."""
    calls = (call for text in texts_in(values) if "lookup" in text for call in _calls_in(text))
    return any(_may_ask_for(call, one) for call in calls for one in objects)


def _calls_in(template: str) -> Iterator[list[str]]:
    """Yield the arguments of each ``lookup``, up to the first that is not spelt out."""
    for action in scan(template):
        tokens = tokenize(action.code)
        for index in (i for i, token in enumerate(tokens) if token == "lookup"):
            spelt = takewhile(lambda token: token[0] in '"`', tokens[index + 1 : index + 5])
            yield [token[1:-1] for token in spelt]


def _may_ask_for(arguments: list[str], body: Object) -> bool:
    """Return whether a ``lookup`` with `arguments` may find `body`. An empty name fits any."""
    names = (dig_text(body, "metadata", key) for key in ("namespace", "name"))
    pairs = zip(arguments[1:], (dig_text(body, "kind"), *names), strict=False)
    return all(asked == own or not asked or not own for asked, own in pairs)


def lookup_answers(kinds: list[str], objects: Iterable[Object], names: Iterable[str] = ()) -> bytes:
    """Return, as JSON, those of `objects` that have one of `kinds`, and an empty one for each
    Kind/name.
    """
    pairs = (name.split("/", 1) for name in sorted(names))
    empty = [{"kind": kind, "metadata": {"name": name}} for kind, name in pairs]
    wanted = [one for one in (*objects, *empty) if _ANY in kinds or dig_text(one, "kind") in kinds]
    return json.dumps(list(map(_as_stored, wanted)), sort_keys=True).encode() if wanted else b""


def with_lookups(files: Tree, answers: bytes) -> Tree:
    """Return `files`, with each ``lookup`` answered from `answers`. Line numbers stay."""
    changed = {
        path: File(rewrite(file.data.decode("latin-1"), _CALL, _call_helper).encode("latin-1"))
        for path, file in files.items()
        if is_template(path) and b"lookup" in file.data
    }
    helper = resources.files(__package__).joinpath("lookup.tpl").read_bytes()
    # In base64, no object's text can end the action.
    data = b'{{ define "chartquilt.objects" }}{{ b64dec "%s" }}{{ end }}' % base64.b64encode(
        answers
    )
    return files.changed(changed | {"templates/_chartquilt-lookup.tpl": File(helper + data)})


def _call_helper(tokens: list[str]) -> None:
    written = list(tokens)
    for index in (i for i, token in enumerate(written) if token == "lookup"):
        tokens[index] = tokens[index].replace("lookup", "list", 1)
        tokens[command_end(written, index)] += ' | include "chartquilt.lookup" | fromJson '


def _as_stored(body: Object) -> Object:
    """As the API server returns it, but for a CRD's schemas, which are large."""
    stored: dict[str, Any] = {**body, "metadata": dict(dig_map(body, "metadata"))}
    if body["kind"] not in CLUSTER_KINDS:
        stored["metadata"].setdefault("namespace", "")
    if body["kind"] in ("Secret", "ConfigMap"):
        plain = dig_map(stored.pop("stringData", None))
        coded = {key: base64.b64encode(dig_text(plain, key).encode()).decode() for key in plain}
        stored["data"] = dig_map(body, "data") | coded
    versions = dig_map(body, "spec").get("versions")
    if body["kind"] == "CustomResourceDefinition" and isinstance(versions, list):
        lean = [{k: v for k, v in dig_map(one).items() if k != "schema"} for one in versions]
        stored["spec"] = body["spec"] | {"versions": lean}
    return stored
