"""Our own rules against the real server, on seeded variations of valid objects."""

import random
from pathlib import Path

import pytest

from chartquilt.install.upgrade import ReleaseUpgrade
from chartquilt.kube import apis
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import Key, shape_object
from chartquilt.rules.immutable_field import immutable_changes
from chartquilt.rules.object import invalid_fields
from chartquilt.rules.schema import violations
from chartquilt.server.session import judge_on
from chartquilt.server.submission import Submission
from chartquilt.server.surroundings import Surroundings
from chartquilt.yaml import read as yamlread
from chartquilt.yaml.data import merge, spell_path
from support.clusters import crd
from support.objects import ACCEPTED, REFUSED

SAMPLES = [
    document.data
    for document in yamlread.load_all(Path(__file__).with_name("samples.yaml").read_bytes(), "")
]
TEXT = {"type": "string"}
SLOT = {"name": TEXT, "side": TEXT | {"default": "left"}, "note": TEXT}
SHELF = crd(
    {
        "size": {"x-kubernetes-int-or-string": True},
        "colour": TEXT | {"default": "red", "enum": ["red", "blue"]},
        "tags": {"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
        "slots": {
            "type": "array",
            "items": {"type": "object", "required": ["name"], "properties": SLOT},
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name", "side"],
        },
        "notes": {"type": "object", "additionalProperties": TEXT},
    },
    required=["size", "colour"],
    status={"type": "object", "required": ["phase"], "properties": {"phase": TEXT}},
)
CUSTOM = dict(apis.defined_by([SHELF]))
AROUND = Surroundings((Submission(SHELF, ""),))
SAME_AMOUNT = {"1Gi": "1024Mi", "500m": 0.5, "1m": "0.001"}
GONE = object()


def variations(value, path=()):
    """Each way to change one field of `value`: what was done, and the result."""
    if path:
        others = [GONE, None, type(value)(), "Not valid!", "b", 7]
        others += [SAME_AMOUNT[value]] if isinstance(value, str) and value in SAME_AMOUNT else []
        others += [[*value, value[0]]] if isinstance(value, list) and value else []
        others += [value | {"unheardOf": "a"}] if isinstance(value, dict) else []
        for other in others:
            yield f"{spell_path(path)}: {'gone' if other is GONE else other!r}"[:200], other
    if isinstance(value, dict):
        for key in value.keys() - ({"apiVersion", "kind"} if not path else set()):
            for what, new in variations(value[key], (*path, key)):
                yield what, {k: v for k, v in (value | {key: new}).items() if v is not GONE}
    elif isinstance(value, list):
        for index, item in enumerate(value):
            for what, new in variations(item, (*path, index)):
                yield what, [v for v in (*value[:index], new, *value[index + 1 :]) if v is not GONE]


def chosen(samples, number, seed):
    cases = [(f"{b['kind']} {what}", b, new) for b in samples for what, new in variations(b)]
    cases.sort(key=lambda case: case[0])
    return random.Random(seed).sample(cases, min(number, len(cases)))


def our_errors(body, server_side):
    resource, kubernetes = Resource(body, "default", ""), apis.DEFAULT_KUBERNETES
    found = violations(resource, kubernetes, CUSTOM) or []
    invalid = invalid_fields(resource, kubernetes, CUSTOM, server_side=server_side)
    return [one.message for one in found if server_side or not one.is_unknown] + [
        f"{spell_path(one.path)} {one.problem}" for one in invalid if not one.is_admitted
    ]


def refuses(verdict):
    return any(one.is_refusal for one in verdict.objections)


def compare_objects(plane, cases, server_side):
    """Our false errors, and the share of the server's refusals that we find too."""
    sent = [Submission(new, "default", server_side) for *_, new in cases]
    verdicts = judge_on(plane, AROUND, sent)
    rows = [
        (what, our_errors(new, server_side), refuses(verdict))
        for (what, _, new), verdict in zip(cases, verdicts, strict=True)
        if verdict
    ]
    refused = [bool(ours) for _, ours, theirs in rows if theirs]
    false = [(what, ours) for what, ours, theirs in rows if ours and not theirs]
    return false, sum(refused) / len(refused)


def compare_updates(plane, cases, server_side):
    """Our false errors, and the changes that the server refuses for a field that we know."""
    pairs = []
    for number, (what, *sides) in enumerate(cases):
        name = {"metadata": {"name": f"n{number}-{int(server_side)}"}}
        if all(isinstance(side.get("metadata"), dict) for side in sides):
            old, new = (merge(side, name) for side in sides[:: 1 if number % 2 else -1])
            pairs += [(f"{'to' if number % 2 else 'from'} {what}", old, new)]
    pairs = [pair for pair in pairs if not any(our_errors(b, server_side) for b in pair[1:])]
    sent = [
        Submission(new, "default", server_side, Submission(old, "default", server_side))
        for _, old, new in pairs
    ]
    false, agreed, missed = [], 0, []
    for (what, *sides), verdict in zip(pairs, judge_on(plane, AROUND, sent), strict=True):
        key = Key(sides[0]["kind"], "default", "a")
        one = ReleaseUpgrade("r", *({key: shape_object(s)} for s in sides))
        ours = [
            f
            for *_, f in immutable_changes(one, apis.DEFAULT_KUBERNETES)
            if f.finding.severity == "error"
        ]
        if verdict and verdict.is_update:
            false += [what] if ours and not refuses(verdict) else []
            missed += [what] if refuses(verdict) and not ours else []
            agreed += bool(ours) and refuses(verdict)
    return false, agreed, missed


def test_the_samples_are_valid(plane):
    verdicts = judge_on(plane, AROUND, [Submission(body, "default") for body in SAMPLES])
    assert [verdict.objections for verdict in verdicts] == [()] * len(SAMPLES)
    assert [error for body in SAMPLES for error in our_errors(body, True)] == []


@pytest.mark.parametrize("server_side", [True, False], ids=["server-side", "client-side"])
def test_no_object_that_the_server_accepts_is_an_error(plane, server_side):
    false, share = compare_objects(plane, chosen(SAMPLES, 700, server_side), server_side)
    assert false == []
    assert share > 0.7


@pytest.mark.parametrize("server_side", [True, False], ids=["server-side", "client-side"])
def test_no_update_that_the_server_accepts_is_an_error(plane, server_side):
    kinds = "Job Deployment StatefulSet PersistentVolumeClaim Secret ConfigMap RoleBinding"
    samples = [body for body in SAMPLES if body["kind"] in f"{kinds} StorageClass".split()]
    false, agreed, _ = compare_updates(plane, chosen(samples, 400, server_side), server_side)
    assert false == []
    assert agreed > 40


def test_the_server_agrees_with_the_tables_of_the_object_rule(plane):
    bodies = [*(body for _, body in REFUSED), *ACCEPTED]
    sent = [Submission(body, "tables") for body in bodies]
    verdicts = [refuses(verdict) for verdict in judge_on(plane, Surroundings(), sent)]
    assert verdicts == [True] * len(REFUSED) + [False] * len(ACCEPTED)
