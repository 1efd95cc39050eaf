"""Each quick way through a common case gives what the general one does."""

import gzip
import io

import pytest
from hypothesis import given, strategies as st

from chartquilt.base.archive import read_archive, write_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.patches.model import split_lines
from chartquilt.starlingx.rules.bundle import python_yaml

TAR = gzip.decompress(write_archive([("a", b"1" * 600), ("b", b"2" * 600)]))
WHOLE = gzip.compress(TAR, mtime=0)


@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\x0c", b"\x1c", b"\x85"])).map(b"".join))
def test_only_a_line_feed_ends_a_line(data):
    assert split_lines(data) == [line.decode("latin-1") for line in io.BytesIO(data)]


@pytest.mark.parametrize(
    "data",
    [WHOLE, gzip.compress(TAR[:2048]) + gzip.compress(TAR[2048:]), WHOLE + bytes(16)],
    ids=["one part", "two parts of one size", "padded"],
)
def test_every_form_of_gzip_is_read_whole(data):
    assert [file.data[:1] for file in read_archive(data, "a.tgz").tree.values()] == [b"1", b"2"]


@pytest.mark.parametrize(
    "data",
    [WHOLE[:-8] + bytes(4) + WHOLE[-4:], WHOLE[:20] + WHOLE[-8:]],
    ids=["wrong checksum", "cut short"],
)
def test_a_damaged_gzip_is_refused(data):
    with pytest.raises(ChartquiltError, match="not a readable tar archive"):
        read_archive(data, "a.tgz")


PLACES = "a: %s\n", "a: %s # b\n", "a:\n  %s", "- %s\r\n", "a: [b,%s]", "a: {b: %s}", "a: &b %s\n"


@pytest.mark.parametrize("value", ["=", "<<", "!odd b", "2024-02-30"])
@pytest.mark.parametrize("place", PLACES)
def test_what_starlingx_cannot_read_is_found_in_any_place(place, value):
    assert len(python_yaml.python_yaml_problems((place % value).encode())) == 1
