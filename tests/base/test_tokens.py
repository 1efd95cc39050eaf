import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tokens import replace_tokens


@pytest.mark.parametrize(
    ("data", "tokens", "expected"),
    [
        (b"@OS@-@OS@", {"@OS@": "debian"}, b"debian-debian"),
        (b"OS OS_ARCH", {"OS": "debian", "OS_ARCH": "amd64"}, b"debian amd64"),
        (b"@A@ @B@", {"@A@": "@B@", "@B@": "@A@"}, b"@B@ @A@"),
        (b"a.c abc", {"a.c": r"\1 & $0"}, rb"\1 & $0 abc"),
        (b"\xef\xbb\xbf# \xe9 \r\n@A@ ", {"@A@": ""}, b"\xef\xbb\xbf# \xe9 \r\n "),
        (b"@A@", {}, b"@A@"),
    ],
)
def test_tokens_are_replaced_literally_in_one_pass(data, tokens, expected):
    assert replace_tokens(data, tokens, "values.yaml") == expected


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_a_utf16_file_stays_utf16(encoding, mark):
    data = f"{mark}os: @OS@\r\n".encode(encoding)
    assert replace_tokens(data, {"@OS@": "é"}, "f") == f"{mark}os: é\r\n".encode(encoding)


def test_broken_utf16_is_refused_by_name():
    with pytest.raises(ChartquiltError, match=r"values\.yaml:1: .* not valid UTF-16"):
        replace_tokens("os: @OS@".encode("utf-16") + b"x", {"@OS@": "a"}, "values.yaml")
