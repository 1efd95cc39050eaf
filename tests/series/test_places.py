"""A merge never moves a change under another key, list item or condition."""

import copy
import random

import pytest

from chartquilt.base.tree import File
from chartquilt.series.merge import FileMerge, merge_file

VALUES, TEMPLATE = "web/values.yaml", "web/templates/pod.yaml"


def merge(path, *sides):
    files = (File(side.replace("¦", "\n").encode() + b"\n") for side in sides)
    return merge_file(FileMerge(path, *files, None), "p.patch")


def edited(base, upstream, patch):
    return base, base.replace(*upstream), base.replace(*patch)


MOUNTS = "m:¦- name: a¦  path: /a¦- name: b¦  path: /b¦  x: 1¦  y: 1¦  z: 1¦end: 1"
READ_ONLY = "  z: 1", "  z: 1¦  ro: true"
TWO = "kind: Job¦metadata:¦  name: a¦---¦kind: Job¦metadata:¦  name: b¦spec:¦  x: 1¦  y: 1"
WRONG = {
    "wrapped": (
        "m:¦- name: a¦- name: b¦  path: /b",
        "m:¦- name: a¦{{- if .b }}¦- name: b¦  path: /bb¦{{- end }}",
        "m:¦- name: a¦- name: b¦  path: /b¦  ro: true",
    ),
    "another name": edited(MOUNTS, ("name: b", "name: c"), READ_ONLY),
    "another key": edited(MOUNTS, ("m:", "n:"), READ_ONLY),
    "an item split": edited(MOUNTS, ("  x: 1", "  x: 1¦- name: c"), READ_ONLY),
    "a removal from another item": edited(MOUNTS, ("name: b", "name: c"), ("  z: 1¦", "")),
    "an item without a name": edited(MOUNTS.replace("name", "host"), ("/b", "/c"), READ_ONLY),
    "one name twice": edited(MOUNTS.replace("name: a", "name: b"), ("/b", "/c"), READ_ONLY),
    "a removed item that upstream moved and edited": (
        "t:¦- key: a¦  x: 1¦- key: b¦  x: 2",
        "t:¦- key: b¦  x: 3¦- key: a¦  x: 1",
        "t:¦- key: a¦  x: 1",
    ),
    "a removed item that upstream moved and renamed": (
        "t:¦- name: a¦  x: 1¦- name: b¦  x: 2",
        "t:¦- name: c¦  x: 2¦- name: a¦  x: 1",
        "t:¦- name: a¦  x: 1",
    ),
    "a removed argument that upstream moved and edited": (
        "t:¦- --a¦- --b¦- --c=1",
        "t:¦- --c=2¦- --a¦- --b",
        "t:¦- --a¦- --b",
    ),
    "another dot": edited("{{ with .a }}¦" + MOUNTS + "¦{{ end }}", (".a ", ".b "), READ_ONLY),
    "a condition that guards other lines": (
        "{{ if .a }}¦a: 1¦b: 1¦c: 1¦{{ end }}¦d: 1¦e: 1",
        "{{ if and .a .b }}¦a: 1¦b: 1¦c: 1¦d: 1¦{{ end }}¦e: 1",
        "{{ if .a }}¦a: 1¦b: 2¦c: 1¦{{ end }}¦d: 1¦e: 1",
    ),
    "a second condition around it": (
        "{{ if .a }}¦a: 1¦b: 1¦c: 1¦{{ end }}",
        "{{ if .b }}¦{{ if .a }}¦a: 1¦b: 1¦c: 1¦{{ end }}¦{{ end }}",
        "{{ if .a }}¦a: 1¦b: 2¦c: 1¦{{ end }}",
    ),
    "the patch's else of a rewritten condition": edited(
        "{{ if .a }}¦a: 1¦b: 1¦c: 1¦{{ end }}", (".a ", ".b "), ("c: 1", "c: 1¦{{ else }}¦d: 1")
    ),
    "a new else": edited(
        "{{ if .a }}¦a: 1¦b: 1¦c: 1¦{{ end }}", ("a: 1", "a: 1¦{{ else }}"), ("c: 1", "c: 2")
    ),
    "a new dot": edited(
        "a: 1¦b: 1¦c: 1¦d: 1",
        ("a: 1¦b: 1¦c: 1¦d: 1", "{{ with¦ .x }}¦a: 1¦b: 1¦c: 1¦d: 1¦{{ end }}"),
        ("b: 1", "b: {{ .Values.b }}"),
    ),
    "another document": edited(TWO, ("name: b", "name: c"), ("y: 1", "y: 2")),
    "another flag": edited("args:¦- --low¦- 1", ("low", "high"), ("1", "2")),
    "another section": edited("[a]¦x = 1¦y = 1", ("[a]", "[b]"), ("y = 1", "y = 2")),
    "another section of a text": edited(
        "conf: |¦  [a]¦  x = 1¦  y = 1", ("[a]", "[a]¦  [b]"), ("y = 1", "y = 2")
    ),
    "an included line": edited(
        "a:¦  x: 1¦  y: 1", ("a:", "b:"), ("y: 1", 'y: 1¦{{ include "z" . | indent 2 }}')
    ),
}
RIGHT = {
    "a further term in a condition": edited(
        "{{ if .a }}¦" + MOUNTS + "¦{{ end }}", (".a ", "and .a (not .b) "), READ_ONLY
    ),
    "a rewritten condition with other changes in it": (
        "{{ if .a }}¦a: 1¦b: 1¦c: 1¦d: 1¦{{ else }}¦e: 1¦{{ end }}¦{{ if .a }}¦f: 1¦{{ end }}",
        "{{ if .b }}¦a: 2¦b: 1¦c: 1¦d: 1¦{{ else }}¦e: 1¦{{ end }}¦{{ if .a }}¦f: 1¦{{ end }}",
        "{{ if .a }}¦a: 1¦b: 1¦c: 2¦d: 1¦{{ else }}¦e: 2¦{{ end }}¦{{ if .a }}¦f: 2¦{{ end }}",
    ),
    "another field of a named item": edited(MOUNTS, ("/b", "/c"), READ_ONLY),
    "two keys of templated JSON": edited(
        '{¦  "a": 1,¦  "b": {{ .b }},¦  "c": 1¦}', ('"a": 1', '"a": 2'), ('"c": 1', '"c": 2')
    ),
    "a new item before it": edited(MOUNTS, ("m:", "m:¦- name: c"), READ_ONLY),
    "a condition around a neighbour": edited(
        MOUNTS, ("- name: a¦  path: /a", "{{ if .a }}¦- name: a¦  path: /a¦{{ end }}"), READ_ONLY
    ),
    "the patch's condition around the object": (
        "kind: Job¦spec:¦  a: 1¦  b: 1¦  c: 1",
        "kind: Job¦spec:¦  a: 1¦  b: 2¦  c: 1",
        "{{- if .on }}¦kind: Job¦spec:¦  a: 1¦  b: 1¦  c: 1¦{{- end }}",
    ),
    "trim marks and comments": edited(
        "{{ if .a }}¦" + MOUNTS + "¦{{ end }}",
        ("{{ if .a }}", "{{/* {{ if .b }}¦*/}}¦{{- if  .a -}}"),
        READ_ONLY,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_change_that_would_move_is_a_conflict(name):
    for path in [TEMPLATE] if "{{" in "".join(WRONG[name]) else [TEMPLATE, VALUES]:
        assert merge(path, *WRONG[name]).conflict, path


@pytest.mark.parametrize("name", RIGHT)
def test_change_that_keeps_its_place_merges(name):
    assert merge(TEMPLATE, *RIGHT[name]).conflict is None


def test_conflict_says_where_the_line_would_go_and_has_gits_markers():
    merged = merge(TEMPLATE, *WRONG["wrapped"])
    assert "the line 'ro: true' would come under the item a" in merged.conflict
    assert b"<<<<<<< upstream" in merged.marked.data


class Model:
    """A document as a tree whose nodes keep an id through edits, so a right merge is known.

    A node is a dict with an id, a `kind` (leaf, key, item or if), a `text` and `children`.
    """

    def __init__(self, rng, templated):
        self.rng, self.templated, self.made = rng, templated, 0

    def node(self, kind, text, children=()):
        self.made += 1
        return {"id": self.made, "kind": kind, "text": text, "children": list(children)}

    def fresh(self, prefix):
        return f"{prefix}{self.made + 1}"

    def leaves(self):
        # The same few lines in each item, so that a diff may align one item with another.
        names = self.rng.sample(["path", "mode", "port"], self.rng.randint(1, 3))
        return [self.node("leaf", f"{name}: {self.rng.randint(0, 1)}") for name in sorted(names)]

    def item(self):
        return self.node("item", self.fresh(self.rng.choice(["name: n", "host: h"])), self.leaves())

    def key(self, depth=0):
        if depth < 2 and self.rng.random() < 0.5:
            children = [*self.leaves(), self.key(depth + 1)]
        else:
            children = [self.item() for _ in range(self.rng.randint(1, 3))]
        return self.node("key", self.fresh("k") + ":", children)

    def edit(self, root, own):
        parent, at = self.rng.choice(list(positions(root)))
        siblings, node = parent["children"], parent["children"][at]
        action = self.rng.choice(["add", "add", "change", "remove", "replace", "wrap"])
        new = self.item() if is_item(node) else self.node("leaf", self.fresh(own) + ": 1")
        if action == "add":
            siblings.insert(at + self.rng.randint(0, 1), new)
        elif action == "change" and node["kind"] == "leaf":
            node["text"] = f"{node['text'].split(':')[0]}: {self.fresh(own)}"
        elif action == "remove" and len(siblings) > 1:
            del siblings[at]
        elif action == "wrap" and self.templated:
            end = at + self.rng.randint(1, 2)
            siblings[at:end] = [self.node("if", self.fresh(".c"), siblings[at:end])]
        elif node["kind"] == "key":
            siblings[at] = self.node("key", self.fresh(own) + ":", node["children"])
        elif node["kind"] == "item":
            siblings[at] = self.node("item", new["text"], node["children"])


def is_item(node):
    return node["kind"] == "item" or (node["kind"] == "if" and is_item(node["children"][0]))


def positions(node):
    for at, child in enumerate(node["children"]):
        yield node, at
        yield from positions(child)


def spell(node, indent=""):
    for child in node["children"]:
        if child["kind"] == "if":
            yield from (f"{{{{- if {child['text']} }}}}", *spell(child, indent), "{{- end }}")
        else:
            yield indent + "- " * (child["kind"] == "item") + child["text"]
            yield from spell(child, indent + "  ")


def facts(node, above=()):
    """Each line with the keys and items above it, from the model."""
    for child in node["children"]:
        if child["kind"] == "if":
            yield from facts(child, above)
        else:
            yield (*above, child["text"])
            yield from facts(child, (*above, child["text"]))


def read(lines, on):
    """The same from text, with only the conditions `on` true."""
    stack, running = [], [True]
    for line in lines:
        if line.startswith("{{- if"):
            running.append(running[-1] and line.split()[2] in on)
        elif line.startswith("{{- end"):
            running.pop()
        elif running[-1]:
            depth = len(line) - len(line.lstrip())
            stack = [*(one for one in stack if one[0] < depth), (depth, line.lstrip(" -"))]
            yield tuple(text for _, text in stack)


@pytest.mark.parametrize("path", [TEMPLATE, VALUES])
def test_random_edits_merge_to_both_changes_or_stop(path):
    merged = stopped = 0
    for seed in range(400):
        rng = random.Random(seed)
        model = Model(rng, templated=path == TEMPLATE)
        base = model.node("key", "", [model.key() for _ in range(rng.randint(1, 2))])
        roots = base, copy.deepcopy(base), copy.deepcopy(base)
        for root, own in zip(roots[1:], "up", strict=True):
            for _ in range(rng.randint(1, 2)):
                model.edit(root, own)
        sides = [list(spell(root)) for root in roots]
        result = merge(path, *map("\n".join, sides))
        stopped += bool(result.conflict)
        if result.conflict or sides[0] in sides[1:]:
            continue
        merged += 1
        lines = result.result.data.decode().splitlines()
        theirs, ours = ({x.split()[2] for x in s if x.startswith("{{- if")} for s in sides[1:])
        old, upstream, patch = (set(facts(root)) for root in roots)
        wanted = (upstream & patch) | (upstream | patch) - old
        assert sorted(read(lines, theirs | ours)) == sorted(wanted), seed
        # With upstream's new conditions off, the patch's lines are all there, and none strays.
        assert patch - old <= set(read(lines, ours)) <= wanted, seed
        assert set(read(lines, theirs)) | set(read(lines, ())) <= wanted, seed
    assert (merged > 120, stopped > 60) == (True, True)


OFF = "{{ if .off }}¦data:¦  a: 1¦  b: 1¦  c: 1¦  d: 1¦more:¦  e: 1¦{{ end }}"


@pytest.mark.parametrize(
    "theirs", ["x: 2", "x: 1", "'x':¦    y: 1", "{{ if .x }}¦  x: 2¦{{ end }}"]
)
def test_a_key_that_both_add_to_one_map_is_a_conflict(theirs):
    sides = edited(OFF, ("d: 1", f"d: 1¦  {theirs}"), ("a: 1", "a: 1¦  x: 1"))
    assert "both set x" in merge(TEMPLATE, *sides).conflict


@pytest.mark.parametrize(
    ("base", "before"),
    [
        (OFF, "e: 1"),
        (OFF.replace("data:", "data: | # Text"), "d: 1"),
        (OFF.replace("  c: 1", "  c: 1¦{{ else }}¦data:"), "d: 1"),
    ],
    ids=["another map", "a block of text", "another branch"],
)
def test_a_key_that_both_add_in_different_places_merges(base, before):
    sides = edited(base, (before, f"{before}¦  x: 2"), ("a: 1", "a: 1¦  x: 1"))
    assert merge(TEMPLATE, *sides).conflict is None


@pytest.mark.parametrize("key", ["x", "{{ .Release.Name }}.conf"])
def test_a_key_that_both_add_under_their_own_conditions_is_a_conflict(key):
    def added(line, condition):
        return line, f"{line}¦{{{{ {condition} }}}}¦  {key}: 1¦{{{{ end }}}}"

    sides = edited(OFF, added("d: 1", "with .b"), added("a: 1", "if .c"))
    assert f"both set {key}" in merge(TEMPLATE, *sides).conflict


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [("if not .b", "if .b", "x"), ("range $k, $v := .a", "range $k, $v := .b", "{{ $k }}")],
)
def test_keys_that_only_look_alike_merge(first, second, key):
    theirs = "d: 1", f"d: 1¦{{{{ {first} }}}}¦  {key}: 1¦{{{{ end }}}}"
    ours = "a: 1", f"a: 1¦{{{{ {second} }}}}¦  {key}: 2¦{{{{ end }}}}"
    assert merge(TEMPLATE, *edited(OFF, theirs, ours)).conflict is None
