import pytest
import yaml
from hypothesis import given, strategies as st

from chartquilt.base import limits
from chartquilt.base.errors import ChartquiltError
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars, write as yamlwrite


@pytest.mark.parametrize(
    ("text", "helm", "kustomize", "python"),
    [
        ("y", True, "y", "y"),
        ("off", False, "off", False),
        ("True", True, True, True),
        ("0640", 416, 416, 416),
        ("0o640", 416, 416, "0o640"),
        ("089", 89.0, 89.0, "089"),
        ("1e3", 1000.0, 1000.0, "1e3"),
        ("1:30", "1:30", "1:30", 90),
        ("2024-01-02", "2024-01-02", "2024-01-02", "2024-01-02"),
        ("=", "=", "=", "="),
        ("1.2.3", "1.2.3", "1.2.3", "1.2.3"),
        ("~", None, None, None),
    ],
)
def test_a_plain_scalar_means_what_each_reader_takes_it_for(text, helm, kustomize, python):
    for dialect, wanted in (
        (scalars.helm, helm),
        (scalars.kustomize, kustomize),
        (scalars.python, python),
    ):
        value = yamlread.load(f"key: {text}", "f", dialect)["key"]
        assert (value, type(value)) == (wanted, type(wanted))


def test_duplicate_keys_are_noted_and_the_last_wins():
    (document,) = yamlread.load_all("a:\n- b: 1\n  c: 2\n  b: 3\n", "f")
    assert document.data == {"a": [{"b": 3, "c": 2}]}
    assert document.duplicates == (yamlread.Duplicate(("a", 0, "b"), 4),)


def test_a_late_merge_wins_for_helm_alone():
    text = "a: &a {k: merged}\nb: {k: own, <<: *a}\n"
    assert yamlread.load(text, "f")["b"] == {"k": "merged"}
    assert yamlread.load(text, "f", scalars.kustomize)["b"] == {"k": "own"}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(400))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "aliases expand to more than the limit"),
        (TOWER, "nests deeper than the limit"),
        ("[" * 100_000, "nest"),
        ("- " * 100_000, "nests deeper than the limit"),
        ("a: &a [*a]", "no anchor 'a'"),
        ("a: 1\n\tb: 2", "f:2: not valid YAML"),
        ("a: 1\n" + "<" * 7 + " ours\nb: 2\n", "f:2: not valid YAML: a merge left"),
        ("é: @OS@", "the token @OS@ was not replaced"),
        ("a:\n\tb: 2", "f:2: not valid YAML: a tab indents"),
        ("```yaml\na: 1\n```\n", "f:1: not valid YAML: a Markdown fence"),
        ("# c\na:\xa01\n\nb: 2", "f:2: not valid YAML: this line has a no-break space"),
        ("a: {{ x }}", "a key must be a scalar"),
        (b"a: caf\xe9", "f:1: byte 0xe9 is not valid UTF-8"),
        ("a: \x00", "not valid YAML"),
    ],
    ids=range(14),
)
def test_bad_yaml_is_refused_with_its_cause(text, message):
    for read in (yamlread.load, yamlnodes.compose):
        with pytest.raises(ChartquiltError, match=message):
            read(text, "f")


def test_nesting_up_to_the_limit_is_read_and_written():
    text = "[" * limits.YAML_DEPTH + "]" * limits.YAML_DEPTH
    data = yamlread.load(text, "f")
    assert yamlread.load(yamlwrite.dump(data), "f") == data


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_yaml_reads_the_same_in_each_encoding(encoding):
    assert yamlread.load("name: café\r\n".encode(encoding), "f") == {"name": "café"}


TRICKY = ["no", "y", "1e3", "089", "0o7", "1:30", "a: b", "#x", "", "null", "=", "2024-01-02", "<<"]


@given(st.sampled_from(TRICKY) | st.text())
def test_written_text_is_read_back_as_that_text_by_every_reader(text):
    quoted = yamlwrite.quote(text)
    for written in (f"{quoted}: [{quoted}]", yamlwrite.dump({text: [text]})):
        assert yaml.safe_load(written) == {text: [text]}
        for dialect in (scalars.helm, scalars.kustomize):
            assert yamlread.load(written, "f", dialect) == {text: [text]}


def test_replacing_a_scalar_keeps_the_rest_of_the_file():
    text = "é: '😀' # one\nb: &a x # two\nc:\nd: *a\n"
    (root,) = yamlnodes.compose(text, "f")
    edits = [(root.find("é"), "it's"), (root.find("b"), "no"), (root.find("c"), "a: b")]
    assert yamlnodes.replace_scalars(text, edits) == (
        "é: 'it''s' # one\nb: &a \"no\" # two\nc: \"a: b\"\nd: *a\n"
    )
