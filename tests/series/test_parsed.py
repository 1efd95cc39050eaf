"""A merge of JSON or YAML holds both sides' changes to the data, or is a conflict."""

import copy
import json
import random
from collections import Counter
from functools import partial

import pytest

from chartquilt.base.tree import File
from chartquilt.series.merge import FileMerge, merge_file
from chartquilt.yaml import read as yamlread, write as yamlwrite

FORMATS = {
    "flat JSON": ("web/files/board.json", partial(json.dumps, indent=0)),
    "indented JSON": ("web/values.schema.json", partial(json.dumps, indent=2)),
    "values": ("web/values.yaml", yamlwrite.dump),
    "template": ("web/templates/pod.yaml", yamlwrite.dump),
}


def merge(path, *sides):
    return merge_file(FileMerge(path, *(File(side.encode()) for side in sides), None), "p.patch")


def data_of(merged):
    assert merged.conflict is None
    return yamlread.load(merged.result.data, "")


def numbered(**changed):
    return {"properties": {f"k{n}": {"type": changed.get(f"k{n}", "string")} for n in range(9)}}


@pytest.mark.parametrize("form", FORMATS)
def test_edits_to_different_keys_merge(form):
    path, dump = FORMATS[form]
    sides = numbered(), numbered(k1="integer"), numbered(k7="boolean")
    assert data_of(merge(path, *map(dump, sides))) == numbered(k1="integer", k7="boolean")


def test_json_in_a_block_of_text_is_judged_as_data():
    def values(data):
        return yamlwrite.dump({"board": json.dumps(data, indent=2) + "\n"})

    sides = numbered(), numbered(k1="integer"), numbered(k7="boolean")
    merged = data_of(merge("values.yaml", *map(values, sides)))
    assert json.loads(merged["board"]) == numbered(k1="integer", k7="boolean")


def test_a_json_key_that_both_add_at_different_places_is_a_conflict():
    base = numbered()["properties"]
    sides = base, {"new": 1} | base, base | {"new": 1}
    assert "repeated" in merge("a.json", *map(FORMATS["indented JSON"][1], sides)).conflict


def test_documents_are_known_by_kind_and_name():
    def stream(a, b):
        return "".join(
            f"---\nkind: Job\nmetadata:\n  name: {name}\nspec:\n  x: {x}\n"
            for name, x in (("a", a), ("b", b))
        )

    merged = merge("crds/all.yaml", stream(1, 1), stream(2, 1), stream(1, 3))
    assert (merged.conflict, merged.result.data.decode()) == (None, stream(2, 3))


def new_list(rng):
    """Return items by an id that the file does not show. They look alike, to mislead a diff."""
    shapes = rng.sample(range(8), rng.randint(3, 5))
    items = {id: {"mode": id & 1, "path": id >> 1 & 1, "port": id >> 2} for id in shapes}
    if rng.random() < 0.3:
        return {id: {"name": f"n{id}"} | item for id, item in items.items()}
    return items


def edit(rng, lists, own):
    key = rng.choice(list(lists))
    rows = list(lists[key].items())
    at = rng.randrange(len(rows))
    action = rng.choice(["add", "remove", "change", "move", "move and change"])
    if "change" in action:
        rows[at][1][rng.choice(["mode", "path", "port"])] = own
    if "move" in action.split():
        row = rows.pop(at)
        rows.insert(rng.randint(0, len(rows)), row)
    if action == "remove":
        del rows[at]
    if action == "add":
        rows.insert(at, (own, {"mode": 0, "path": 0, "port": own}))
    lists[key] = dict(rows)


def three_way(base, upstream, patch):
    """Return the right merge by ids, in no order. It fails where there is none."""
    if upstream in (base, patch):
        return patch
    if patch == base:
        return upstream
    assert all(isinstance(side, dict) for side in (base, upstream, patch)), "a true conflict"
    merged = {k: three_way(base.get(k), upstream.get(k), patch.get(k)) for k in upstream | patch}
    return {key: value for key, value in merged.items() if value is not None}


def assert_right(result, sides):
    for key, items in three_way(*sides).items():
        assert sorted(map(repr, result[key])) == sorted(map(repr, items.values()))
        order = [next(id for id in items if items[id] == item) for item in result[key]]
        kept = [id for id in order if id in sides[0][key]]
        was, theirs, ours = ([id for id in side[key] if id in kept] for side in sides)
        if was in (theirs, ours):
            assert kept == (ours if theirs == was else theirs)


@pytest.mark.parametrize("form", FORMATS)
def test_random_moves_removals_and_edits_merge_to_both_changes_or_stop(form):
    path, dump = FORMATS[form]
    counts, wrong = Counter(), []
    for seed in range(400):
        rng = random.Random(seed)
        base = {key: new_list(rng) for key in "ab"[: rng.randint(1, 2)]}
        sides = base, copy.deepcopy(base), copy.deepcopy(base)
        for side, own in zip(sides[1:], "up", strict=True):
            for number in range(rng.randint(1, 2)):
                edit(rng, side, f"{own}{number}")
        texts = [dump({key: [*side[key].values()] for key in side}) for side in sides]
        merged = merge(path, *texts)
        counts["conflicts" if merged.conflict else "merged"] += 1
        if not merged.conflict:
            try:
                assert_right(data_of(merged), sides)
            except AssertionError:
                wrong.append(seed)
    assert wrong == [], counts
    assert counts["merged"] > 150, counts
    assert counts["conflicts"] > 50, counts
