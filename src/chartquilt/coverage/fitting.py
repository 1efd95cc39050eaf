"""Turn the invented values of a scenario into those that a user would write.

`numbered` makes each invented word unique, so that a render shows where it lands. `Fitter` then
gives it the type of that field, and `doubled` gives each invented map and list a second entry.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from chartquilt.coverage.landings import Misfit
from chartquilt.coverage.scenario import INVENTED, PLACEHOLDER
from chartquilt.coverage.shapes import ValuesSchemas
from chartquilt.render.chart_uses import chart_uses, values_with_defaults
from chartquilt.render.release import Release
from chartquilt.yaml.data import KeyPath, dig, scalars_in, texts_in

Values = dict[str, Any]

_ENCODED = re.compile(r"(?i)b64|base64|encoded|crt|cert|bundle|data|json|keytab|keyring")
_SWITCHES = "enabled", "enable", "create"


def numbered(values: Values) -> Values:
    """Return `values` with a number of its own after each invented word."""
    numbers = count(1)

    def renamed(data: Any) -> Any:
        if isinstance(data, dict):
            return {renamed(key): renamed(item) for key, item in data.items()}
        if isinstance(data, list):
            return [renamed(item) for item in data]
        return f"{PLACEHOLDER}{next(numbers)}" if data == PLACEHOLDER else data

    result: Values = renamed(values)
    return result


def path_of(word: Any, values: Values) -> KeyPath | None:
    """Return the path of the one value that is `word`."""
    paths = [path for path, held in scalars_in(values) if held == word]
    return paths[0] if len(paths) == 1 else None


def is_plain_text(path: KeyPath) -> bool:
    """Return whether the name of the value at `path` gives no reason to write it in base64."""
    key = path[-1]
    is_named = isinstance(key, str) and not INVENTED.search(key)
    return is_named and not any(_ENCODED.search(str(step)) for step in path)


class Fitter:
    """Gives the invented values of one release the types of the fields where they land."""

    def __init__(self, release: Release) -> None:
        assert release.chart is not None
        self.known = values_with_defaults(release)
        """The values that the release has without exploring."""
        self._schemas = ValuesSchemas(chart_uses(release.chart.loaded))

    def fitted(self, values: Values, misfits: Iterable[Misfit]) -> Values:
        """Return the numbered `values`, changed to suit the `misfits` that they gave."""
        result = copy.deepcopy(values)
        done: list[KeyPath] = []
        for misfit in misfits:
            path = _source(misfit.held, values)
            if not path or any(path[: len(top)] == top[: len(path)] for top in done):
                continue
            if (sample := self._sample(misfit, path)) is not None:
                dig(result, *path[:-1])[path[-1]] = sample
                done.append(path)
        return result

    def _sample(self, misfit: Misfit, path: KeyPath) -> Any:
        """Return what a user would write at `path`; None where the invented value is to stay."""
        word = INVENTED.search(str(misfit.held))
        if misfit.wanted is None or word is None:
            return None
        if misfit.wanted.schema.get("format") == "byte" and is_plain_text(path):
            return None
        sample, declared = misfit.wanted.sample(word[0].lower()), self._schemas.at(path)
        if isinstance(sample, dict | list):
            # A value whose default is a text is meant to hold YAML as text.
            is_text = isinstance(dig(self.known, *path), str)
            return sample if declared.allows_type_of(sample) and not is_text else None
        if declared.allows_type_of(sample):
            return sample
        return str(sample).lower() if "string" in declared.types else None


def _source(held: Any, values: Values) -> KeyPath | None:
    """Return the path of the invented value that was printed as `held`."""
    for inner, word in scalars_in(held):
        if isinstance(word, str) and INVENTED.fullmatch(word) and (path := path_of(word, values)):
            top = path[: max(len(path) - len(inner), 0)]
            return top if dig(values, *top) == held else None
    return None


def doubled(data: Any, depth: int = 0) -> Any:
    """Return numbered values with a second entry in each map and list that has an invented one."""
    if isinstance(data, list):
        items = [doubled(item, depth + 1) for item in data]
        if items and _is_free(items[-1]) and _varied(items[-1], depth) != items[-1]:
            items.append(_varied(items[-1], depth))
        return items
    if not isinstance(data, dict):
        return data
    entries = {}
    for key, item in data.items():
        is_invented = bool(INVENTED.fullmatch(key))
        entries[key] = doubled(item, depth + is_invented)
        if is_invented and _is_free(item):
            entries[_varied(key, depth)] = _varied(entries[key], depth)
    return entries


def of_first_entries(misfits: list[Misfit], once: Values, twice: Values) -> list[Misfit]:
    """Return the misfits that only a list's second entry in `twice` gave, as those of its first.

    `once` is the same values without second entries.
    """
    sources = [(_source(one.held, twice), one) for one in misfits]
    landed = {path for path, _ in sources}
    found = []
    for path, one in sources:
        if path and path[-1] == 1 and (first := (*path[:-1], 0)) not in landed:
            found.append(replace(one, held=dig(once, *first)))
    return found


def _is_free(entry: Any) -> bool:
    """Return whether an entry has no text that a condition asked for, such as one certain name."""
    texts = texts_in(entry)
    return all(INVENTED.fullmatch(text) for text in texts)


def _varied(data: Any, depth: int, key: str = "") -> Any:
    """Return another entry like `data`, for a map or list that lies within `depth` others."""
    if isinstance(data, dict):
        return {_varied(name, depth): _varied(item, depth, name) for name, item in data.items()}
    if isinstance(data, list):
        return [_varied(item, depth) for item in data]
    if isinstance(data, bool):
        # A flag such as `default` may be meant for one entry only.
        return data and key in _SWITCHES
    if isinstance(data, int):
        return data + 2**depth
    if isinstance(data, str) and INVENTED.fullmatch(data):
        return data + "bcdef"[depth % 5]
    return data


def part_of(whole: Values, outline: Values) -> Values:
    """Return the part of the changed values `whole` that stands for the unchanged `outline`."""
    part: Values = {}
    for key, item in outline.items():
        is_outline = isinstance(item, dict) and item and PLACEHOLDER not in item
        if is_outline and isinstance(whole.get(key), dict):
            part[key] = part_of(whole[key], item)
        else:
            part[key] = whole.get(key, item)
    return part
