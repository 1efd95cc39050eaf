"""The outline of a YAML file or template: which line stands under which, and in which conditions.

It goes by indentation alone, so it also reads a template that is no valid YAML.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from chartquilt.gotemplate import lexer

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}", re.DOTALL)
_LINE_BREAK = re.compile(r"\n")
_ONLY_ACTIONS = re.compile(r"(?:\{\{(?:(?!\}\}).)*+\}\}\s*)+")
_DASH = re.compile(r"-(?: +|$)")
NAME = re.compile(r"""["']?name["']?:\s*(.*?),?$""")
KIND = re.compile(r"kind:\s*(.*)")
_SECTION = re.compile(r"\[[\w.:/ -]+\]")
_FLAG = re.compile(r"""["']?--?\w[^=\s]*""")
_OPENERS = ("if", "range", "with", "define", "block")
ITEM, DOCUMENT = "-", "---"


@dataclass(eq=False)
class OutlineNode:
    """A line, the dash of a list item, or a document."""

    text: str
    depth: int
    """Twice its column. A dash counts one more, as a list may be as indented as its key."""
    conditions: tuple[str, ...]
    parents: tuple[OutlineNode, ...]
    """Several, where a condition decides which line stands above it."""
    children: list[OutlineNode] = field(default_factory=list)

    @property
    def own_conditions(self) -> tuple[str, ...]:
        """Its conditions without those that its parents share.

        An ``end`` stands for each condition of a parent that it is not under. For a document's
        lines, the line with its ``kind`` counts as the parent.
        """
        outer = [parent.conditions for parent in self.parents]
        if self.parents and self.parents[0].text == DOCUMENT:
            kinds = (one for one in self.parents[0].children if KIND.match(one.text))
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
    before: tuple[OutlineNode, ...]
    ends: tuple[OutlineNode, ...] = ()
    has_else: bool = False
    guarded: Counter[str] = field(default_factory=Counter)
    """The texts of the lines in its present branch."""


class Outline:
    """The nodes of one version of a file, each after its parents."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.nodes: list[OutlineNode] = []
        self.branches: list[tuple[str, Counter[str]]] = []
        """The label of each branch of each condition, with the texts of the lines in it."""
        self._blocks: list[_OpenBlock] = []
        self._begin_document(DOCUMENT)
        text = lexer.rewrite(_COMMENT.sub("", "".join(lines)), _LINE_BREAK, _on_one_line)
        for line in text.split("\n"):
            actions = [tokens for _, tokens in lexer.actions(line) if tokens]
            self._read_line(line.rstrip().expandtabs(), actions)
            for tokens in actions:
                self._follow_blocks(tokens)

    def _add(self, text: str, depth: int, parents: tuple[OutlineNode, ...]) -> OutlineNode:
        node = OutlineNode(text, depth, tuple(block.label for block in self._blocks), parents)
        for parent in parents:
            parent.children.append(node)
        for block in self._blocks:
            block.guarded[text] += 1
        self.nodes.append(node)
        return node

    def _begin_document(self, text: str) -> None:
        """Start a document, or a section of an INI file."""
        self._latest = self._add(text, -1, ())
        self._last: tuple[OutlineNode, ...] = (self._latest,)

    def _descend(self, text: str, depth: int) -> None:
        """Add a node below the nearest line above that is less deep."""
        self._last = (self._add(text, depth, _above(self._last, depth)),)
        self._latest = self._last[0]

    def _read_line(self, line: str, actions: list[list[str]]) -> None:
        text = line.lstrip()
        column = len(line) - len(text)
        if not text or text.startswith("#"):
            return
        if line.split()[0] == DOCUMENT and not column:
            self._begin_document(DOCUMENT)
        elif not column and _SECTION.fullmatch(text):
            self._begin_document(text)
        elif _SECTION.fullmatch(text):
            # In a block of text, a section holds the lines that are as indented as it is.
            self._descend(text, 2 * column - 1)
        elif _ONLY_ACTIONS.fullmatch(text):
            self._read_actions(text, column, actions)
        elif text == "{" and column:
            self._descend(ITEM, 2 * column)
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
            self._last = (self._add(ITEM, depth, tuple(flags)),)
        else:
            self._descend(ITEM, depth)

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
            self.branches.append((spelt, self._blocks[-1].guarded))
            if tokens[0] == "define":
                self._begin_document(DOCUMENT)
        elif tokens[0] == "else" and self._blocks:
            block = self._blocks[-1]
            block.label, block.has_else = f"{block.label}, {spelt}", tokens == ["else"]
            block.ends, self._last = (*block.ends, *self._last), block.before
            block.guarded = Counter()
            self.branches.append((block.label, block.guarded))
        elif tokens[0] == "end" and self._blocks:
            block = self._blocks.pop()
            branches = (*block.ends, *self._last, *(() if block.has_else else block.before))
            self._last = block.before if block.label.startswith("define") else _unique(branches)


def _on_one_line(tokens: list[str]) -> None:
    """Take the line breaks out of an action's tokens."""
    tokens[:] = [" " if token.isspace() else token.replace("\n", "\\n") for token in tokens]


def _unique(nodes: Iterable[OutlineNode]) -> tuple[OutlineNode, ...]:
    return tuple(dict.fromkeys(nodes))


def _above(last: Iterable[OutlineNode], depth: int) -> tuple[OutlineNode, ...]:
    """Return the nearest node that is less deep, from each line that may have come last."""
    queue = list(last)
    seen = set(queue)
    for node in queue:
        if node.depth >= depth:
            queue += [parent for parent in node.parents if parent not in seen]
            seen.update(node.parents)
    return tuple(node for node in queue if node.depth < depth)


def _takes_items(node: OutlineNode, depth: int) -> bool:
    """Return whether `node` is a key at `depth` with nothing but list items below it."""
    is_key = node.depth == depth and node.text.endswith(":")
    return is_key and all(child.depth == depth + 1 for child in node.children)
