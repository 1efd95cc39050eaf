"""The fields in which two shaped objects differ."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from chartquilt.kube.shape import FieldPath, Key, Keyed, Objects, Pick, plain, value_at
from chartquilt.yaml import write as yamlwrite

ORDER = "(order)"
"""The last step of a path that stands for the order of a keyed list."""

_VERSION_LABELS = ("helm.sh/chart", "chart", "app.kubernetes.io/version")
_CHECKSUM_KEY = re.compile(r"(?i)checksum|hash|digest|sha\d")
_CHECKSUM = re.compile(r"(sha\d+:)?[0-9a-f]{8,}|[\w+/-]{27,}={0,2}")


def differences(old: Any, new: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the path of each field in which two shaped values differ.

    A map is entered even where one side lacks it, but an item of a list comes or goes whole.
    """
    # Equality passes over the order of a keyed list, which the spelling shows.
    if old is new or (old == new and repr(old) == repr(new)):
        return
    if old is None and isinstance(new, dict) and new and not _is_item(path):
        old = type(new)()
    elif new is None and isinstance(old, dict) and old and not _is_item(path):
        new = type(old)()
    if isinstance(old, dict) and type(old) is type(new):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), (*path, key))
        if isinstance(old, Keyed) and _is_reordered(old, new) and _order_matters(path, new):
            yield (*path, ORDER)
    elif _compare_by_index(old, new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, (*path, index))
    elif old != new:
        yield path


def changed_fields(old: Objects, new: Objects) -> Iterator[tuple[Key, FieldPath]]:
    """Yield the fields in which two sets of objects differ, less those that `folds` names."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        for path in differences(before, after):
            if not folds(path, field_at(before, path), field_at(after, path)):
                yield key, path


def field_at(body: Any, path: FieldPath) -> Any:
    """Return the value at a path that `differences` gave; None where `body` lacks it."""
    if path[-1:] == (ORDER,) and isinstance(items := value_at(body, path[:-1]), Keyed):
        return [pick.value for pick in items]
    return value_at(body, path)


def reordered(old: Any, new: Any) -> bool:
    """Return whether some keyed list within has its shared items in another order."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    if isinstance(old, Keyed) and _is_reordered(old, new):
        return True
    return any(reordered(item, new.get(key)) for key, item in old.items())


def folds(path: FieldPath, old: Any, new: Any) -> Literal["version", "checksum"] | None:
    """Return the kind of a change that only follows from others, and is counted but not shown.

    These are a new version in a label such as ``helm.sh/chart``, and a new digest in an annotation
    such as ``checksum/config``. A label or annotation that comes or goes is a change of its own.
    """
    if len(path) < 3 or path[-3] != "metadata" or None in (old, new):
        return None
    if "volumeClaimTemplates" in path:
        return None
    if path[-2] == "labels" and path[-1] in _VERSION_LABELS:
        return "version"
    digests = all(_CHECKSUM.fullmatch(str(value)) for value in (old, new))
    named = path[-2] == "annotations" and _CHECKSUM_KEY.search(str(path[-1]))
    return "checksum" if named and digests else None


def line_balance(old: Any, new: Any) -> Mapping[tuple[str, str], int]:
    """Count the lines that come and go between two values, wherever they stand.

    From the lines a and b to the lines b and c, that is ``{('-', 'a'): 1, ('+', 'c'): 1}``.
    """
    before, after = Counter(lines_of_value(plain(old))), Counter(lines_of_value(plain(new)))
    gone = {("-", line): number for line, number in (before - after).items()}
    return gone | {("+", line): number for line, number in (after - before).items()}


def lines_of_value(value: Any) -> list[str]:
    """Return the lines of a text, or of any other value as YAML."""
    if value is None:
        return []
    if isinstance(value, str) and "\n" in value:
        return value.removesuffix("\n").split("\n")
    if isinstance(value, str):
        unclear = value != value.strip() or not value or yamlwrite.is_ambiguous(value)
        return [yamlwrite.quote(value, '"') if unclear else value]
    return yamlwrite.dump(value).removesuffix("\n").split("\n")


def _is_reordered(old: Keyed, new: dict[Any, Any]) -> bool:
    return [key for key in old if key in new] != [key for key in new if key in old]


def _is_item(path: FieldPath) -> bool:
    return bool(path) and isinstance(path[-1], Pick | int)


def _compare_by_index(old: Any, new: Any) -> bool:
    """Return whether both are lists of one length, with maps or long texts as items."""
    lists = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    return lists and any(isinstance(i, dict) or "\n" in str(i) for i in (*old, *new))


def _order_matters(path: FieldPath, items: dict[Any, Any]) -> bool:
    """Return whether the order of the keyed list at `path` has a meaning.

    Init containers run in turn, and ``$(NAME)`` sees only the variables before it.
    """
    refers = any("$(" in str(value_at(item, ("value",))) for item in items.values())
    return path[-1] == "initContainers" or (path[-1] == "env" and refers)
