import itertools
import json

import pytest

from chartquilt.base.semver import Version, best, is_constraint, satisfies
from chartquilt.tools import binaries, process
from support.cli import write

VERSIONS = [
    *("0.0.0", "0.0.3", "0.0.4", "0.1.0", "0.2.3", "0.2.9", "0.3.0", "1", "v1.0.0", "1.2"),
    *("1.2.3", "1.2.3+STX.3", "1.2.4", "1.3.0", "2.0.0", "25.09-1", "0.0.0-0", "1.2.0-rc.1"),
    *("1.2.3-rc.1", "1.2.3-rc.2", "1.2.3-rc.10", "1.2.3-1", "1.2.5-rc.1", "2.0.0-alpha"),
]
BOUNDS = [
    *("*", "x", "0", "0.0", "0.0.0", "0.0.3", "0.2", "0.2.3", "0.x", "1", "1.x", "1.2", "1.2.X"),
    *("1.x.3", "v1.2.3", "1.2.3+other", "1.2.3-rc.2", "1.2-rc.1", "1-0", "*-0", "25.09-1"),
]
OPERATORS = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^", ">= "]
CONSTRAINTS = [
    *map("".join, itertools.product(OPERATORS, BOUNDS)),
    *(">=1.2, <2", ">= 1.2 < 2", " >1 ,<3 ", "<1 || >=2", "1 - 1.2", "0.2.3 - 1.2.3 || 2"),
    *(">=1.2.3-0 <2", ">=1.2.3-0 || <1", ">=1.2.3,!=1.2.4", "1.2.3-1 - 2"),
]


def in_helm(folder, major, expression, values):
    template = f"answer: {{{{ {expression} }}}}"
    chart = {
        "Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
        "templates/a.yaml": template,
    }
    write(folder, {**chart, "values.yaml": json.dumps(values)})
    return process.run([binaries.helm(major).path, "template", folder], check=False)


@pytest.mark.parametrize("major", [3, 4])
def test_every_constraint_takes_the_versions_that_it_takes_in_helm(tmp_path, major):
    loops = (
        '"x" }}{{ range $c := .Values.constraints }}{{ range $.Values.versions }}'
        "{{ semverCompare $c . | ternary 1 0 }}{{ end }}{{ end"
    )
    result = in_helm(tmp_path, major, loops, {"constraints": CONSTRAINTS, "versions": VERSIONS})
    answers = result.text.partition("answer: x")[2].strip()
    pairs = zip(itertools.product(CONSTRAINTS, VERSIONS), answers, strict=True)
    assert [(c, v, helm) for (c, v), helm in pairs if satisfies(v, c) != (helm == "1")] == []


@pytest.mark.parametrize("text", ["latest", ">", "1.2.3.4", "1 ||", ">=1,", "1-01", ">1<2", " "])
def test_a_constraint_that_helm_cannot_read_takes_nothing(tmp_path, text):
    assert in_helm(tmp_path, 4, 'semverCompare .Values.text "1.0.0"', {"text": text}).status
    assert not is_constraint(text)
    assert not satisfies("1.0.0", text)


@pytest.mark.parametrize(
    "text", ["", "1.0.0.0", "1.0.0-01", "1.0.0+a_b", "1.0.0\n", "\u0661", "1.x", "9" * 5000]
)
def test_a_version_that_helm_refuses_is_none(text):
    assert Version.parse(text) is None
    assert not satisfies(text, "*")


def test_versions_order_by_precedence():
    texts = ["0.9", "1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "1.0.0-a.b", "1", "1.10"]
    assert sorted(set(texts), key=Version.parse) == texts
    assert Version.parse("v1.0+STX.3") == Version.parse("1.0.0")


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("", "1.10.0"),
        ("~1.2", "1.2.0+STX.10"),
        ("1.2.0+STX.2", "1.2.0+STX.2"),
        ("1.2.0+STX.3", "1.2.0+STX.10"),
        (">=1.0.0-0", "2.0.0-rc.1"),
        ("^3", None),
    ],
)
def test_the_best_version_is_the_exact_one_else_the_highest(constraint, expected):
    versions = ["1.2.0+STX.10", "1.10.0", "2.0.0-rc.1", "1.2.0+STX.2", "1.9.0", "broken"]
    assert best(versions, constraint) == best(reversed(versions), constraint) == expected
