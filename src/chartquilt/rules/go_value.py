"""A map or list is printed as Go prints it, such as `map[cpu:1]` or `[a b]`.

**Warning.** A template prints a map or list without `toYaml`, `toJson` or `join`. Go then writes
`map[cpu:1]` or `[a b]`, which no program reads as it was meant: YAML takes the list for one item,
`a b`. The rule looks at every text of an object, and into a Secret's data. Within a longer text,
only a map or list of the release's values counts, so a script's own `map[key]` passes.

```text
Deployment/web: spec.template.spec.containers[0].args holds the list extraArgs as Go prints it;
    pipe it through toYaml, toJson or join
```

Cure: pipe the value through `toYaml` and `nindent`, `toJson` or `join`.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.charts.packaged import all_files
from chartquilt.checks import locator
from chartquilt.checks.about import each_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rule import rule
from chartquilt.kube.resource import Resource
from chartquilt.render.chart_uses import values_with_defaults
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Release
from chartquilt.yaml import scalars
from chartquilt.yaml.data import KeyPath, children, dig, spell_path

_WHOLE_MAP = re.compile(r"\[?map\[([^\s\[\]:]+:.*)?\]")
_BRACKETS = re.compile(r"\[[^\[\]\n]* [^\[\]\n]*\]")
_JOINS = re.compile(r"\b(join|range|printf|cat|include|template|toYaml|toJson)\b")


@rule("go-value", __doc__, per_release=True)
def go_value(app: Installation) -> list[Finding]:
    return each_release(app, _in_release)


def _in_release(rendered: Rendered) -> Iterator[Finding]:
    return fold_repeats(_faults(rendered))


def _faults(rendered: Rendered) -> Iterator[tuple[str, Finding]]:
    prints = _Prints(rendered.release)
    for resource in rendered.resources:
        if not resource.is_templated:
            continue
        for path, text in _texts(resource):
            for printed, what in prints.found_in(text):
                location = _line(rendered, resource, path, printed)
                if "map[" not in printed and not _prints_as_it_is(rendered, location):
                    continue
                message = (
                    f"{spell_path(path)} holds {what} as Go prints it; "
                    "pipe it through toYaml, toJson or join"
                )
                finding = Finding(message, severity="warning", release=rendered.release.name)
                about = replace(finding, namespace=resource.namespace, object=resource.label)
                yield what, replace(about, locations=(location,), path=path)
                break


class _Prints:
    """The maps and lists in the values of a release, by how Go prints them."""

    def __init__(self, release: Release) -> None:
        self._release = release

    def found_in(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each printed map or list in `text`, with the words for it."""
        if "map[" in text:
            for printed, what in self._names.items():
                if "map[" in printed and printed in text:
                    yield printed, what
            if _WHOLE_MAP.fullmatch(text.strip()):
                yield text.strip(), "a map"
        for printed in _BRACKETS.findall(text):
            if printed in self._names:
                yield printed, self._names[printed]

    @lazy
    def _names(self) -> dict[str, str]:
        names: dict[str, str] = {}
        values = values_with_defaults(self._release)
        _print(values, (), names)
        # The outermost value that a text holds is the one that was printed.
        return dict(sorted(names.items(), key=lambda pair: -len(pair[0])))


def _print(data: Any, path: KeyPath, names: dict[str, str]) -> str:
    """Return `data` as Go's ``%v`` prints it, and note each map and list in `names`."""
    if not isinstance(data, dict | list):
        if data is None:
            return "<nil>"
        return data if isinstance(data, str) else scalars.spell(data)
    items = {key: _print(item, (*path, key), names) for key, item in children(data)}
    if isinstance(data, list):
        text, noun = f"[{' '.join(items.values())}]", "list"
    else:
        pairs = (f"{key}:{items[key]}" for key in sorted(items, key=str))
        text, noun = f"map[{' '.join(pairs)}]", "map"
    if path and (len(data) > 1 or (data and "map[" in text)):
        names.setdefault(text, f"the {noun} {spell_path(path)}")
    return text


def _texts(resource: Resource) -> Iterator[tuple[KeyPath, str]]:
    """Yield the texts of an object that may hold a printed value, a Secret's decoded."""
    todo: list[tuple[KeyPath, Any]] = [((), resource.body)]
    for path, held in todo:
        if not isinstance(held, str):
            todo += [((*path, key), item) for key, item in children(held)]
            # YAML has read Go's brackets as a list of one item.
            if isinstance(held, list) and len(held) == 1 and isinstance(held[0], str):
                yield path, f"[{held[0]}]"
        elif resource.kind == "Secret" and path[0] == "data":
            with suppress(ValueError):
                yield path, base64.b64decode(held).decode()
        elif "[" in held:
            yield path, held


def _line(rendered: Rendered, resource: Resource, path: KeyPath, printed: str) -> Location:
    """Return the template line that printed the value. The value itself is not at fault."""
    if isinstance(dig(resource.body, *path), list):
        path = (*path, 0)
    first = locator.in_templates(rendered.release, rendered.request, resource, path, word=printed)[
        0
    ]
    if first.callers and "templates/" not in (first.path or ""):
        return replace(first.callers[0], callers=first.callers[1:])
    return first


def _prints_as_it_is(rendered: Rendered, location: Location) -> bool:
    """Return whether a line prints a value without joining it, which gives the same text.

    A render without a source map serves only for comparing, and there every line may.
    """
    if rendered.request is None:
        return True
    assert rendered.release.chart is not None
    file = all_files(rendered.release.chart.loaded).get(location.path or "")
    if file is None or location.line is None:
        return False
    line = file.data.split(b"\n")[location.line - 1].decode(errors="replace")
    is_item = line.lstrip().startswith("- {{") and "[" not in line
    return "{{" in line and not is_item and not _JOINS.search(line) and "[{{" not in line
