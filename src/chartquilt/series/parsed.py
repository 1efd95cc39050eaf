"""Judge a merge of JSON or YAML by its parsed data, whatever its layout.

The merged data must hold exactly upstream's changes and the patch's:

- a map is judged key by key;
- a list is judged item by item, and so is a stream of documents. An item is known by its name.
  Without one of its own it is known by all that it holds, so only one side may change it;
- two items keep their order, unless a side changed it;
- a block of text is judged as JSON if it is that, else by the places of its lines.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from chartquilt.series import places
from chartquilt.yaml.data import KeyPath, dig_text, spell_path

_ABSENT = object()
_FLAG = re.compile(r"--?\w[^=\s]*")

_Label = tuple[str, str, int]
"""An item's name, or else its content, and how many such items come before it."""
_Items = dict[_Label, Any]


def read_json(text: str | bytes) -> Any:
    """Return the map or list that `text` spells, or None if it is no such JSON."""
    try:
        data = json.loads(text, object_pairs_hook=_with_repeated_keys)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict | list) else None


def _with_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return the pairs as a map in which a key that comes twice does not hide the first."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        data[f"{key} (repeated)" if key in data else key] = value
    return data


def doubt(versions: Sequence[Any], path: KeyPath = ()) -> str | None:
    """Return why the merge may be wrong. `versions` are base, upstream, patch and merged."""
    try:
        return _judge(path, *map(_comparable, versions))
    except RecursionError:
        return "its data nests too deeply to be compared"


def _comparable(data: Any) -> Any:
    """Return `data` in a form that ``==`` can compare: for Python, true is 1 and NaN is not NaN."""
    if isinstance(data, dict):
        return {str(key): _comparable(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_comparable(item) for item in data]
    return data if isinstance(data, str) else (repr(data),)


def _judge(path: KeyPath, base: Any, upstream: Any, patch: Any, merged: Any) -> str | None:
    """Return why the value `merged` at `path` does not hold just both sides' changes."""
    versions = base, upstream, patch, merged
    if base == upstream == patch == merged:
        return None
    if all(isinstance(side, dict) for side in (upstream, patch, merged)):
        maps = (base if isinstance(base, dict) else {}, upstream, patch, merged)
        for key in upstream | patch | merged:
            if reason := _judge((*path, key), *(side.get(key, _ABSENT) for side in maps)):
                return reason
        return None
    if patch in (base, upstream):
        return None if merged == upstream else _both_changed(path)
    if upstream == base:
        return None if merged == patch else _both_changed(path)
    if all(isinstance(side, list) for side in versions):
        return _judge_lists(path, versions)
    if all(isinstance(side, str) and "\n" in side for side in versions):
        return _judge_texts(path, versions)
    return _both_changed(path)


def _both_changed(path: KeyPath) -> str:
    return f"both changed {_spelt(path)}"


def _spelt(path: KeyPath) -> str:
    return spell_path(path) or "the whole file"


def _judge_texts(path: KeyPath, texts: Sequence[str]) -> str | None:
    parsed = [read_json(text) for text in texts]
    if None not in parsed[:3]:
        return doubt(parsed, path)
    *sides, merged = (text.splitlines(keepends=True) for text in texts)
    return places.misplaced(sides, merged)


def _judge_lists(path: KeyPath, lists: Sequence[list[Any]]) -> str | None:
    shared = set()
    for items in lists:
        shared |= {name for name, times in Counter(map(_name, items)).items() if times > 1}
    versions = base, upstream, patch, merged = [_labelled(items, shared) for items in lists]
    if _may_hide_an_edit(base, upstream, patch):
        return f"both changed or removed an item of {_spelt(path)} that no name identifies"
    positions = [{label: at for at, label in enumerate(items)} for items in versions]
    for label in base | upstream | patch | merged:
        at = next(side[label] for side in positions if label in side)
        if reason := _judge((*path, at), *(side.get(label, _ABSENT) for side in versions)):
            return reason
    if not all(_is_in_order(*pair, positions[:3]) for pair in combinations(merged, 2)):
        return f"the items of {_spelt(path)} would be in an order that neither side gave them"
    return None


def _name(item: Any) -> str:
    """Return the name of a list item or of a Kubernetes object; it is empty if there is none."""
    if kind := dig_text(item, "kind"):
        place = (dig_text(item, "metadata", key) for key in ("namespace", "name"))
        return "/".join([kind, *place, dig_text(item, "name")])
    return dig_text(item, "name")


def _labelled(items: list[Any], shared: set[str]) -> _Items:
    """Return the items by their labels, in order. The names in `shared` tell no item apart."""
    labelled: _Items = {}
    seen = Counter[str]()
    flag = ""
    for item in items:
        name = _name(item)
        if name and name not in shared:
            labelled[name, "", 0] = item
            continue
        # In a list of arguments, a value belongs to the flag before it.
        is_flag = isinstance(item, str) and item.startswith("-")
        content = json.dumps(["" if is_flag else flag, item], sort_keys=True)
        labelled["", content, seen[content]] = item
        seen[content] += 1
        flag = item if is_flag and _FLAG.fullmatch(item) else ""
    return labelled


def _may_hide_an_edit(base: _Items, upstream: _Items, patch: _Items) -> bool:
    """Return whether an item that both sides lack may live on, edited, as one side's new item.

    From ``[a, b]``, the patch makes ``[a]`` and upstream ``[c, a]``: c may be b.
    """
    both = upstream | patch
    gone = base.keys() - both.keys()
    new = (upstream.keys() ^ patch.keys()) - base.keys()
    for old in gone:
        for label in new:
            if not (old[0] and label[0]):
                return True
            rest = base[old] | {"name": ""}
            if len(rest) > 1 and rest == both[label] | {"name": ""}:
                return True
    return False


def _is_in_order(first: _Label, second: _Label, sides: Sequence[dict[_Label, int]]) -> bool:
    """Return whether `first` may stand before `second`, given their positions on each side."""
    # True where a side has them in this order, False in the other, and None where it lacks one.
    in_base, in_upstream, in_patch = (
        side[first] < side[second] if first in side and second in side else None for side in sides
    )
    if False not in (in_upstream, in_patch):
        return True
    # Only a side that turned the two round outweighs the other.
    return in_base is False and True in (in_upstream, in_patch)
