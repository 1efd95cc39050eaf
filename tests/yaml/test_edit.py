import pytest
from hypothesis import given, strategies as st

from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig
from chartquilt.yaml.edit import with_value


@pytest.mark.parametrize(
    ("before", "path", "value", "after"),
    [
        ("a: x  # c\n", "a", "1.10", 'a: "1.10"  # c\n'),
        ("# c\n", "a", "x", "# c\na: x\n"),
        ("a: x", "b", "no", 'a: x\nb: "no"\n'),
        ("---\na: x\n# end\n...\n", "b", 1, "---\na: x\nb: 1\n# end\n...\n"),
        (
            "a:\r\n    b: 1\r\n# c\r\nd: 2\r\n",
            "ac",
            2,
            "a:\r\n    b: 1\r\n    c: 2\r\n# c\r\nd: 2\r\n",
        ),
        ("a:\n  - x  # c\n# d\nb: 1\n", "a", ["x", "z"], "a:\n  - x  # c\n  - z\n# d\nb: 1\n"),
        ("a: {b: 1}\nc: 2  # c\n", "ad", 3, "a:\n  b: 1\n  d: 3\nc: 2  # c\n"),
        ("a:\nc: 2  # c\n", "ab", 1, "a:\n  b: 1\nc: 2  # c\n"),
        ("a: |\n  # text\n", "b", 1, "a: |\n  # text\nb: 1\n"),
        ("a:\n  b: 1\nc: 2  # c\n", "a", None, "c: 2  # c\n"),
        ("a: &x one\nb: *x\n", "a", "two", "a: two\nb: one\n"),
    ],
)
def test_a_value_is_set_and_the_rest_stays(before, path, value, after):
    assert with_value(before, "file", path, value, scalars.helm) == after


KEYS = st.sampled_from("abn")
LEAVES = st.sampled_from(["x", "on", "two\nlines\n\n", "# é", 1, [], ["x", {"a": 1}]])
MAPS = st.dictionaries(KEYS, st.recursive(LEAVES, lambda v: st.dictionaries(KEYS, v), max_leaves=5))


@given(MAPS, st.lists(KEYS, min_size=1, max_size=3), LEAVES)
def test_the_value_is_read_back_and_other_keys_keep_theirs(data, path, value):
    after = yamlread.load(with_value(yamlwrite.dump(data), "f", path, value, scalars.helm), "f")
    assert dig(after, *path) == value
    assert {**after, path[0]: None} == {**data, path[0]: None}
