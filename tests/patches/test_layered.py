"""A layered tree answers as a plain one with the same files does."""

from hypothesis import given, strategies as st

from chartquilt.base.tree import File, Tree
from chartquilt.patches.layered import Layered

PATHS = ("a", "a.b", "a/b", "a/b/c", "a0", "a0/b", "ab/c", "b")
paths, files = st.sampled_from(PATHS), st.builds(File, st.binary(max_size=1))


@given(st.dictionaries(paths, files), st.lists(st.dictionaries(paths, st.none() | files)))
def test_layers_give_what_copies_give(upstream, patches):
    tree, expected, states = Tree(upstream), upstream, []
    for written in patches:
        tree = Layered(tree, written)
        expected = {path: file for path, file in (expected | written).items() if file}
        states.append((tree, Tree(expected)))
    for tree, plain in states:
        for path in PATHS:
            assert (path in tree, tree.get(path)) == (path in plain, plain.get(path))
            assert tree.has_folder(path) == any(one.startswith(f"{path}/") for one in plain)
        assert list(tree.items()) == list(plain.items())
        assert tree.digest == plain.digest
