"""Check that a merge leaves every line in its place.

A line means something only in its *place*: under the keys, list items and document above it,
which indentation shows, and within the template's conditions (``if``, ``else``, ``range``,
``with``, ``define``). A merge by lines knows nothing of this, so it can put a patch's line under
a neighbour of the thing that it was written for.

Each version of a file is read as a multiset of (place, text). A merge is right when

    merged = upstream + patch - base

where a change that both sides made may count once. A place is spelt by content, not by line
number, so the check does not depend on how a diff aligned the lines:

- a key is its line's text;
- a list item is its ``name``, and a document its ``kind`` and name;
- where those are missing, or two siblings share them, it is all that it holds. Such an item can
  be changed by one side only, since nothing would show that both mean the same item.

One allowance is made. Where the patch puts a whole key, item or document under a condition, what
upstream changes inside it goes along, as the patch intends. So the equation counts only the
conditions between a line and its parent, and a second test holds the lines that the patch itself
adds or removes to all of their conditions.

An ``if`` that upstream rewrote is the same condition as long as it guards the same lines. That does
not hold for ``with`` and ``range``, which also give those lines another dot.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from chartquilt.patches.model import readable
from chartquilt.series.outline import DOCUMENT, ITEM, KIND, NAME, Outline, OutlineNode

# A key may print a value or the release's name. A variable or the dot differs from loop to loop.
_KEY = re.compile(r"""["']?((?:[\w./-]|\{\{ *\$?\.(?:Values|Release)[^{}]*\}\})+)["']?:(?:\s|$)""")
_STARTS_TEXT = re.compile(r"(?:^|\s)[|>][-+\d]*(?:\s+#.*)?$")


def _label(node: OutlineNode, with_name: bool) -> str:
    """Return what tells `node` from its siblings; empty for a list item that has no name."""
    if node.text == ITEM:
        return node.child_text(NAME)
    if node.text != DOCUMENT:
        return node.text
    names = [child.child_text(NAME) for child in node.children if child.text == "metadata:"]
    return " ".join([_kind(node), *(names if with_name else ())]).strip()


def _kind(node: OutlineNode) -> str:
    return node.child_text(KIND) if node.text == DOCUMENT else ""


def _identities(outlines: Sequence[Outline]) -> dict[OutlineNode, int]:
    """Number the nodes, so that those with one text and place in any version are equal."""
    numbers: dict[object, int] = {}
    with_name = any(sum(bool(_kind(node)) for node in one.nodes) > 1 for one in outlines)
    nodes = [node for outline in outlines for node in outline.nodes]
    conditions = {node: node.own_conditions for node in nodes}

    def number(*key: object) -> int:
        return numbers.setdefault(key, len(numbers))

    content: dict[OutlineNode, int] = {}
    for node in reversed(nodes):
        content[node] = number(node.text, conditions[node], *map(content.get, node.children))
    labels: dict[OutlineNode, object] = {node: _label(node, with_name) for node in nodes}
    preambles = {node for node in nodes if node.text == DOCUMENT and not labels[node]}
    labels |= {node: content[node] for node in nodes if node.text == ITEM and not labels[node]}

    def identify() -> dict[OutlineNode, int]:
        ids: dict[OutlineNode, int] = {}
        for node in nodes:
            ids[node] = number(frozenset(map(ids.get, node.parents)), node.text, labels[node])
        return ids

    # Siblings that look alike are told apart by their conditions, or else by what they hold.
    for mark in (conditions, content):
        ids = identify()
        counts = (Counter(ids[n] for n in outline.nodes if n.children) for outline in outlines)
        shared = {id for count in counts for id, times in count.items() if times > 1}
        alike = (node for node in nodes if ids[node] in shared and node not in preambles)
        labels |= {node: (labels[node], mark[node]) for node in alike}
    ids = identify()
    return {node: number(ids[node], conditions[node]) for node in nodes}


def _rewritten_conditions(base: Outline, upstream: Outline, patch: Outline) -> dict[str, str]:
    """Return the base's label for each ``if`` that only upstream has, and that guards its lines.

    Only the lines that upstream has as often as the base count, as it may change others too.
    """
    old, new = (Counter(node.text for node in one.nodes) for one in (base, upstream))

    def place(label: str, guarded: Counter[str]) -> tuple[int, frozenset[tuple[str, int]]]:
        lasting = frozenset(item for item in guarded.items() if old[item[0]] == new[item[0]])
        return label.count(", else"), lasting

    def is_plain(label: str) -> bool:
        return label.startswith("if ") and not re.search(r" :?= |else with", label)

    kept = {(label, place(label, guarded)) for label, guarded in upstream.branches}
    lost: dict[object, str] = {}
    for label, guarded in base.branches:
        at = place(label, guarded)
        if is_plain(label) and at[1] and (label, at) not in kept:
            lost[at] = label
    known = {label for label, _ in (*base.branches, *patch.branches)}
    found: dict[str, set[str]] = defaultdict(set)
    for label, guarded in upstream.branches:
        if is_plain(label) and label not in known:
            found[label].add(lost.get(place(label, guarded), label))
    return {label: min(earlier) for label, earlier in found.items() if len(earlier) == 1}


def misplaced(sides: Sequence[Sequence[str]], merged: Sequence[str]) -> str | None:
    """Return why `merged` may have a line out of place. `sides` are base, upstream and patch."""
    outlines = [Outline(lines) for lines in (*sides, merged)]
    earlier = _rewritten_conditions(*outlines[:3])
    for node in (*outlines[1].nodes, *outlines[3].nodes):
        node.conditions = tuple(earlier.get(label, label) for label in node.conditions)
    ids = _identities(outlines)
    lines = [[node for node in one.nodes if node.text != DOCUMENT] for one in outlines]
    in_base, in_upstream, in_patch, in_merge = lines
    old, theirs, ours, result = (Counter(map(ids.get, nodes)) for nodes in lines)

    def surplus(node: OutlineNode) -> int:
        """Return how many more such lines the merge has than it should; negative for fewer."""
        id = ids[node]
        by_upstream, by_patch = theirs[id] - old[id], ours[id] - old[id]
        allowed = [old[id] + by_upstream + by_patch]
        if by_upstream * by_patch > 0:
            # Both added such lines or both removed them, which may be one and the same change.
            allowed.append(old[id] + max(by_upstream, by_patch, key=abs))
        if result[id] < min(allowed):
            return result[id] - min(allowed)
        return max(result[id] - max(allowed), 0)

    lost = [node for node in (*in_patch, *in_upstream) if surplus(node) < 0]
    gained = [node for node in in_merge if surplus(node) > 0]
    # A line that one side added explains the most.
    wrong = sorted(lost or gained, key=lambda node: (node.text == ITEM, old[ids[node]] > 0))
    if wrong:
        return _describe_fault(wrong[0], next((n for n in gained if n.text == wrong[0].text), None))
    if item := _edited_or_removed(lines[:3], ids):
        return _describe_fault(item, None)
    # What the patch adds is looked for in the result, and what it removes in upstream.
    for own, other, sign in ((in_patch, in_merge, 1), (in_base, in_upstream, -1)):
        found = {(ids[node], node.conditions) for node in other}
        some = {ids[node]: node for node in other}
        for node in own:
            is_changed = sign * (ours[ids[node]] - old[ids[node]]) > 0
            if is_changed and ids[node] in some and (ids[node], node.conditions) not in found:
                return _describe_fault(node, some[ids[node]])
    return None


def key_set_twice(sides: Sequence[Sequence[str]], merged: Sequence[str]) -> str | None:
    """Return a key that the merge itself doubled in a map of the YAML template `merged`.

    `sides` are the old text and its two edits; a key that they double already does not count.
    A render would show the fault only if the values turn its lines on.
    """
    outlines = [Outline(lines) for lines in (*sides, merged)]
    old, theirs, ours, result = (Counter(_repeated_keys(outline)) for outline in outlines)
    return min(result - theirs - (ours - old), default=None)


def _repeated_keys(outline: Outline) -> Iterator[str]:
    """Yield a key once for each pair of siblings that have it and may be printed together."""
    in_text: set[OutlineNode] = set()
    for parent in outline.nodes:
        if _STARTS_TEXT.search(parent.text) or in_text.intersection(parent.parents):
            in_text.add(parent)
            continue
        by_key: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for child in parent.children:
            if key := _KEY.match(child.text):
                by_key[key[1]].append(child.conditions)
        for name, conditions in by_key.items():
            for first, second in combinations(conditions, 2):
                if not any(map(_exclude_each_other, first, second)):
                    yield name


def _exclude_each_other(first: str, second: str) -> bool:
    """Return whether one of two conditions is an ``else`` of the other, or its opposite."""
    short, long = sorted((first, second), key=len)
    return long.startswith(f"{short}, else") or long == f"if not {short.removeprefix('if ')}"


def _edited_or_removed(
    sides: Sequence[Sequence[OutlineNode]], ids: dict[OutlineNode, int]
) -> OutlineNode | None:
    """Return an item that both sides lack, where one side's new item in that list may be it.

    The equation would count the two losses once, and so drop a removal or keep two edits.
    """
    items = [[node for node in nodes if node.text == ITEM] for nodes in sides]
    old, theirs, ours = (Counter(ids[node] for node in nodes) for nodes in items)
    gone = (old - theirs) & (old - ours)
    new = ((theirs - old) - (ours - old)) + ((ours - old) - (theirs - old))
    added = [node for node in (*items[1], *items[2]) if ids[node] in new]
    for item in (node for node in items[0] if ids[node] in gone):
        for other in added:
            is_sibling = {ids[one] for one in item.parents} & {ids[one] for one in other.parents}
            if is_sibling and not _are_named_apart(item, other):
                return item
    return None


def _are_named_apart(first: OutlineNode, second: OutlineNode) -> bool:
    """Return whether two items have different names, and one is not just the other renamed."""
    names = {item.child_text(NAME) for item in (first, second)}
    rests = [[c.text for c in item.children if not NAME.match(c.text)] for item in (first, second)]
    return len(names) == 2 and all(names) and not (rests[0] and rests[0] == rests[1])


def _describe_fault(node: OutlineNode, moved: OutlineNode | None) -> str:
    """Say what is wrong with the line `node`. `moved` is where the merge has it, if anywhere."""
    shown = node.children[0] if node.text == ITEM and node.children else node
    line = repr(_short(shown.text, 40))
    if moved is None:
        return f"the line {line} is no longer where the other side changed or removed it"
    before, after = _spelt_place(node), _spelt_place(moved)
    came, went = [p for p in after if p not in before], [p for p in before if p not in after]
    if came:
        return f"the line {line} would come under {_short(came[0], 100)}"
    if went:
        return f"the line {line} would leave {_short(went[0], 100)}"
    return f"both changed the item or block that holds {line}, and no name shows it to be the same"


def _short(text: str, length: int) -> str:
    text = readable(text)
    return text if len(text) <= length else f"{text[: length - 3]}..."


def _spelt_place(node: OutlineNode) -> list[str]:
    """Return the keys and items above `node`, and then its conditions, innermost first."""
    above = [node]
    for one in above:
        above += [parent for parent in one.parents if parent not in above]
    labels = ((one, _label(one, with_name=True)) for one in above[1:])
    parts = [f"the item {x}" if one.text == ITEM else repr(x) for one, x in labels if x]
    return parts + [f"{{{{ {condition} }}}}" for condition in reversed(node.conditions)]
