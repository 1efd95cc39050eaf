import pytest

from chartquilt.base.errors import UsageError
from chartquilt.base.tree import Tree
from chartquilt.sources.arrange import arrangement
from support.cli import write

TREE = Tree.of({path: path for path in ("c/Chart.in", "c/t/a.yaml", "crds/x.yaml")})


@pytest.fixture
def steps(project):
    def make(**settings):
        mine = project(path=".", **settings)
        write(mine.root, {"own/b.yaml": "own/b.yaml"})
        return arrangement(mine, "up")

    return make


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ({}, {}),
        ({"copy": {"c/t/new.yaml": "own/b.yaml"}}, {"c/t/new.yaml": "own/b.yaml"}),
        ({"copy": {"c/t/a.yaml": "own/b.yaml"}}, {"c/t/a.yaml": "own/b.yaml"}),
        ({"copy": {"c/t": "own/b.yaml"}}, {"c/t/b.yaml": "own/b.yaml"}),
        ({"copy": {"c/new/": "own/b.yaml"}}, {"c/new/b.yaml": "own/b.yaml"}),
        ({"copy": {"c/t": "own"}}, {"c/t/b.yaml": "own/b.yaml"}),
        ({"copy": {".": "own/"}}, {"b.yaml": "own/b.yaml"}),
        ({"copy": {"c/t": "source:crds"}}, {"c/t/x.yaml": "crds/x.yaml"}),
        ({"copy": {"c/t": "source:crds/*.yaml"}}, {"c/t/x.yaml": "crds/x.yaml"}),
        ({"copy": {"d": "source:c/*.in"}}, {"d/Chart.in": "c/Chart.in"}),
        ({"rename": {"c/Chart.in": "c/Chart"}}, {"c/Chart.in": None, "c/Chart": "c/Chart.in"}),
        ({"rename": {"./crds/": "c/crds"}}, {"crds/x.yaml": None, "c/crds/x.yaml": "crds/x.yaml"}),
        ({"exclude": ["c/t/", "c/t/a.yaml"]}, {"c/t/a.yaml": None}),
        ({"exclude": ["*/*.yaml"]}, {"crds/x.yaml": None}),
        ({"exclude": ["**/*.yaml"]}, {"crds/x.yaml": None, "c/t/a.yaml": None}),
        (
            {"exclude": ["d/x.yaml"], "rename": {"crds": "d"}, "copy": {"crds": "own"}},
            {"crds/x.yaml": None, "d/b.yaml": "own/b.yaml"},
        ),
    ],
)
def test_files_move_and_remember_where_they_came_from(steps, settings, changes):
    expected = {path: old for path, old in ({p: p for p in TREE} | changes).items() if old}
    arranged = steps(**settings).apply(TREE)
    assert arranged.tree == Tree.of(expected)
    assert {path: arranged.origin(path) for path in arranged.tree} == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"copy": {"a": "absent"}}, "does not exist"),
        ({"copy": {"a": "source:crd"}}, "did you mean 'crds'"),
        ({"copy": {"a": "source:crds/*.md"}}, "does not have"),
        ({"copy": {"../a": "own"}}, "outside the source"),
        ({"copy": {"a": "source:/c"}}, "outside the source"),
        ({"copy": {"c/Chart.in": "own"}}, "both a file and a folder"),
        ({"rename": {"absent": "a"}}, "does not have"),
        ({"rename": {"c": "../c"}}, "outside the source"),
        ({"exclude": ["*.yaml"]}, "matches nothing"),
    ],
)
def test_a_step_that_cannot_be_done_is_refused_at_its_line(steps, settings, words):
    with pytest.raises(UsageError, match=f"chartquilt.yaml:6: .*{words}"):
        steps(**settings).apply(TREE)


def test_the_digest_follows_the_steps_and_the_copied_files(steps):
    copying = steps(copy={"c": "own"})
    assert copying.digest == steps(copy={"c": "own"}).digest
    others = [steps(), steps(copy={"d": "own"}), steps(rename={"c": "own"}), steps(exclude=["c"])]
    write(copying.project.root, {"own/b.yaml": "edited"})
    others.append(arrangement(copying.project, "up"))
    assert len({one.digest for one in (copying, *others)}) == 6
