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
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from chartquilt.gotemplate import lexer
from chartquilt.patches.model import readable

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}", re.DOTALL)
_LINE_BREAK = re.compile(r"\n")
_ONLY_ACTIONS = re.compile(r"(?:\{\{(?:(?!\}\}).)*+\}\}\s*)+")
_DASH = re.compile(r"-(?: +|$)")
_NAME = re.compile(r"""["']?name["']?:\s*(.*?),?$""")
_KIND = re.compile(r"kind:\s*(.*)")
_SECTION = re.compile(r"\[[\w.:/ -]+\]")
_FLAG = re.compile(r"""["']?--?\w[^=\s]*""")
_OPENERS = ("if", "range", "with", "define", "block")
_ITEM, _DOCUMENT = "-", "---"


@dataclass(eq=False)
class _OutlineNode:
    """A line, the dash of a list item, or a document."""

    text: str
    depth: int
    """Twice its column. A dash counts one more, as a list may be as indented as its key."""
    conditions: tuple[str, ...]
    parents: tuple[_OutlineNode, ...]
    """Several, where a condition decides which line stands above it."""
    children: list[_OutlineNode] = field(default_factory=list)

    @property
    def own_conditions(self) -> tuple[str, ...]:
        """Its conditions without those that its parents share.

        An ``end`` stands for each condition of a parent that it is not under. For a document's
        lines, the line with its ``kind`` counts as the parent.
        """
        outer = [parent.conditions for parent in self.parents]
        if self.parents and self.parents[0].text == _DOCUMENT:
            kinds = (one for one in self.parents[0].children if _KIND.match(one.text))
            outer = [kind.conditions for kind in kinds if kind is not self][:1]
        if not outer:
            return self.conditions
        shared = 0
        for level in zip(self.conditions, *outer, strict=False):
            if len(set(level)) > 1:
                break
            shared += 1
        ended = min(map(len, outer)) - shared
        return ("end",) * ended + self.conditions[shared:]

    def child_text(self, pattern: re.Pattern[str]) -> str:
        """Return what `pattern` captures in the node's children, such as their ``name``."""
        matches = (pattern.match(child.text) for child in self.children)
        return ", ".join(match[1].strip("\"'") for match in matches if match)


@dataclass
class _OpenBlock:
    """A condition that has not ended, with the last lines before it and of its ended branches."""

    label: str
    before: tuple[_OutlineNode, ...]
    ends: tuple[_OutlineNode, ...] = ()
    has_else: bool = False


class _Outline:
    """The nodes of one version of a file, each after its parents."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.nodes: list[_OutlineNode] = []
        self._blocks: list[_OpenBlock] = []
        self._begin_document(_DOCUMENT)
        text = lexer.rewrite(_COMMENT.sub("", "".join(lines)), _LINE_BREAK, _on_one_line)
        for line in text.split("\n"):
            actions = [tokens for _, tokens in lexer.actions(line) if tokens]
            self._read_line(line.rstrip().expandtabs(), actions)
            for tokens in actions:
                self._follow_blocks(tokens)

    def _add(self, text: str, depth: int, parents: tuple[_OutlineNode, ...]) -> _OutlineNode:
        node = _OutlineNode(text, depth, tuple(block.label for block in self._blocks), parents)
        for parent in parents:
            parent.children.append(node)
        self.nodes.append(node)
        return node

    def _begin_document(self, text: str) -> None:
        """Start a document, or a section of an INI file."""
        self._latest = self._add(text, -1, ())
        self._last: tuple[_OutlineNode, ...] = (self._latest,)

    def _descend(self, text: str, depth: int) -> None:
        """Add a node below the nearest line above that is less deep."""
        self._last = (self._add(text, depth, _above(self._last, depth)),)
        self._latest = self._last[0]

    def _read_line(self, line: str, actions: list[list[str]]) -> None:
        text = line.lstrip()
        column = len(line) - len(text)
        if not text or text.startswith("#"):
            return
        if line.split()[0] == _DOCUMENT and not column:
            self._begin_document(_DOCUMENT)
        elif not column and _SECTION.fullmatch(text):
            self._begin_document(text)
        elif _SECTION.fullmatch(text):
            # In a block of text, a section holds the lines that are as indented as it is.
            self._descend(text, 2 * column - 1)
        elif _ONLY_ACTIONS.fullmatch(text):
            self._read_actions(text, column, actions)
        elif text == "{" and column:
            self._descend(_ITEM, 2 * column)
        else:
            while dash := _DASH.match(text):
                text = text[dash.end() :]
                self._descend_item(text, 2 * column + 1)
                column += dash.end()
            if text:
                self._descend(text, 2 * column)

    def _descend_item(self, text: str, depth: int) -> None:
        """Add a list item. In a list of arguments, a value goes below the flag before it."""
        flags = [n for n in self._last if _FLAG.fullmatch(n.text) and n.depth > depth]
        if flags and not text.lstrip("\"'").startswith("-"):
            self._last = (self._add(_ITEM, depth, tuple(flags)),)
        else:
            self._descend(_ITEM, depth)

    def _read_actions(self, text: str, column: int, actions: list[list[str]]) -> None:
        """Add a line of nothing but template actions, as deep as what it prints will stand."""
        silent = (*_OPENERS, "else", "end", "break", "continue")
        printing = [t for t in actions if t[0] not in silent and t[1:2] not in ([":="], ["="])]
        if not printing:
            if actions and all(tokens[0] not in (*_OPENERS, "else", "end") for tokens in actions):
                self._add(text, 0, ())
        elif indent := re.search(r"\b(n?)indent (\d+)", text):
            own = 0 if indent[1] or text.startswith("{{-") else column
            self._descend_printed(text, 2 * (own + int(indent[2])))
        elif column and not text.startswith("{{-"):
            self._descend_printed(text, 2 * column)
        else:
            # Nothing shows how deep it prints, so it stands with the line before it.
            before = self._latest
            holds = before.text.endswith(":") or not before.parents
            self._add(text, 0, (before,) if holds else before.parents)

    def _descend_printed(self, text: str, depth: int) -> None:
        """Add an action that prints at `depth`, perhaps items that are as indented as their key."""
        listing = any(_takes_items(node, depth) for node in _above(self._last, depth + 1))
        self._descend(text, depth + 1 if listing else depth)
        self._latest.depth = depth + 1

    def _follow_blocks(self, tokens: list[str]) -> None:
        """Open, switch or close a condition, if the action with these `tokens` does so."""
        spelt = " ".join(tokens).replace("( ", "(").replace(" )", ")")
        if tokens[0] in _OPENERS:
            self._blocks.append(_OpenBlock(spelt, self._last))
            if tokens[0] == "define":
                self._begin_document(_DOCUMENT)
        elif tokens[0] == "else" and self._blocks:
            block = self._blocks[-1]
            block.label, block.has_else = f"{block.label}, {spelt}", tokens == ["else"]
            block.ends, self._last = (*block.ends, *self._last), block.before
        elif tokens[0] == "end" and self._blocks:
            block = self._blocks.pop()
            branches = (*block.ends, *self._last, *(() if block.has_else else block.before))
            self._last = block.before if block.label.startswith("define") else _unique(branches)


def _on_one_line(tokens: list[str]) -> None:
    """Take the line breaks out of an action's tokens."""
    tokens[:] = [" " if token.isspace() else token.replace("\n", "\\n") for token in tokens]


def _unique(nodes: Iterable[_OutlineNode]) -> tuple[_OutlineNode, ...]:
    return tuple(dict.fromkeys(nodes))


def _above(last: Iterable[_OutlineNode], depth: int) -> tuple[_OutlineNode, ...]:
    """Return the nearest node that is less deep, from each line that may have come last."""
    queue = list(last)
    seen = set(queue)
    for node in queue:
        if node.depth >= depth:
            queue += [parent for parent in node.parents if parent not in seen]
            seen.update(node.parents)
    return tuple(node for node in queue if node.depth < depth)


def _takes_items(node: _OutlineNode, depth: int) -> bool:
    """Return whether `node` is a key at `depth` with nothing but list items below it."""
    is_key = node.depth == depth and node.text.endswith(":")
    return is_key and all(child.depth == depth + 1 for child in node.children)


def _label(node: _OutlineNode, with_name: bool) -> str:
    """Return what tells `node` from its siblings; empty for a list item that has no name."""
    if node.text == _ITEM:
        return node.child_text(_NAME)
    if node.text != _DOCUMENT:
        return node.text
    names = [child.child_text(_NAME) for child in node.children if child.text == "metadata:"]
    return " ".join([_kind(node), *(names if with_name else ())]).strip()


def _kind(node: _OutlineNode) -> str:
    return node.child_text(_KIND) if node.text == _DOCUMENT else ""


def _identities(outlines: Sequence[_Outline]) -> dict[_OutlineNode, int]:
    """Number the nodes, so that those with one text and place in any version are equal."""
    numbers: dict[object, int] = {}
    with_name = any(sum(bool(_kind(node)) for node in one.nodes) > 1 for one in outlines)
    nodes = [node for outline in outlines for node in outline.nodes]
    conditions = {node: node.own_conditions for node in nodes}

    def number(*key: object) -> int:
        return numbers.setdefault(key, len(numbers))

    content: dict[_OutlineNode, int] = {}
    for node in reversed(nodes):
        content[node] = number(node.text, conditions[node], *map(content.get, node.children))
    labels: dict[_OutlineNode, object] = {node: _label(node, with_name) for node in nodes}
    preambles = {node for node in nodes if node.text == _DOCUMENT and not labels[node]}
    labels |= {node: content[node] for node in nodes if node.text == _ITEM and not labels[node]}

    def identify() -> dict[_OutlineNode, int]:
        ids: dict[_OutlineNode, int] = {}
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


def misplaced(sides: Sequence[Sequence[str]], merged: Sequence[str]) -> str | None:
    """Return why `merged` may have a line out of place. `sides` are base, upstream and patch."""
    outlines = [_Outline(lines) for lines in (*sides, merged)]
    ids = _identities(outlines)
    lines = [[node for node in one.nodes if node.text != _DOCUMENT] for one in outlines]
    in_base, in_upstream, in_patch, in_merge = lines
    old, theirs, ours, result = (Counter(map(ids.get, nodes)) for nodes in lines)

    def surplus(node: _OutlineNode) -> int:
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
    wrong = sorted(lost or gained, key=lambda node: (node.text == _ITEM, old[ids[node]] > 0))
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


def _edited_or_removed(
    sides: Sequence[Sequence[_OutlineNode]], ids: dict[_OutlineNode, int]
) -> _OutlineNode | None:
    """Return an item that both sides lack, where one side's new item in that list may be it.

    The equation would count the two losses once, and so drop a removal or keep two edits.
    """
    items = [[node for node in nodes if node.text == _ITEM] for nodes in sides]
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


def _are_named_apart(first: _OutlineNode, second: _OutlineNode) -> bool:
    """Return whether two items have different names, and one is not just the other renamed."""
    names = {item.child_text(_NAME) for item in (first, second)}
    rests = [[c.text for c in item.children if not _NAME.match(c.text)] for item in (first, second)]
    return len(names) == 2 and all(names) and not (rests[0] and rests[0] == rests[1])


def _describe_fault(node: _OutlineNode, moved: _OutlineNode | None) -> str:
    """Say what is wrong with the line `node`. `moved` is where the merge has it, if anywhere."""
    shown = node.children[0] if node.text == _ITEM and node.children else node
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


def _spelt_place(node: _OutlineNode) -> list[str]:
    """Return the keys and items above `node`, and then its conditions, innermost first."""
    above = [node]
    for one in above:
        above += [parent for parent in one.parents if parent not in above]
    labels = ((one, _label(one, with_name=True)) for one in above[1:])
    parts = [f"the item {x}" if one.text == _ITEM else repr(x) for one, x in labels if x]
    return parts + [f"{{{{ {condition} }}}}" for condition in reversed(node.conditions)]
