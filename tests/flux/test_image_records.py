import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.flux.write.image_records import parse_records, rewrite_images

RECORD = """\
registry.example:5000/stx/nova:1.10
registry.example/bare
registry.example/pinned:2@sha256:abc
"""
NOVA = "registry.example:5000/stx/nova"


def rewrite(text):
    return rewrite_images(text, "values.yaml", parse_records([("a.lst", RECORD.encode())]))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("image: old/nova:1  # why", f"image: {NOVA}:1.10  # why"),
        ("image: old/nova\nimageTag: v1", f'image: {NOVA}\nimageTag: "1.10"'),
        ("a: {image: {repository: 'nova:1'}}", f"a: {{image: {{repository: '{NOVA}:1.10'}}}}"),
        ("image:\n  repository: nova\n  tag:\n", f'image:\n  repository: {NOVA}\n  tag: "1.10"\n'),
        (
            "images:\r\n  tags:\r\n    é: old:80/nova\r\n    b: old/nova-api:1\r\n    c:\r\n",
            f"images:\r\n  tags:\r\n    é: {NOVA}:1.10\r\n    b: old/nova-api:1\r\n    c:\r\n",
        ),
        ("image: nova:1\nimageTag: 1", f'image: {NOVA}:1.10\nimageTag: "1.10"'),
        ("image: bare\nimageTag: v1", "image: registry.example/bare\nimageTag: v1"),
        ("image: pinned\nimageTag: v1", "image: registry.example/pinned\nimageTag: 2@sha256:abc"),
        ("image: old/nova:1@sha256:def", f"image: {NOVA}:1.10"),
        ("a: 1\n---\nimage: nova\n", f"a: 1\n---\nimage: {NOVA}:1.10\n"),
        (
            "image: {registry: old, repository: nova, tag: v1}",
            'image: {registry: registry.example:5000, repository: stx/nova, tag: "1.10"}',
        ),
        (
            "images: {tags: {a: &i nova, b: *i}}",
            f"images: {{tags: {{a: &i {NOVA}:1.10, b: *i}}}}",
        ),
        (
            "a: {image: nova, imageTag: &t v1}\nb: {image: other, imageTag: *t}",
            f'a: {{image: {NOVA}, imageTag: &t "1.10"}}\nb: {{image: other, imageTag: v1}}',
        ),
        (
            "version: &t v1\nb: {image: nova, imageTag: *t}",
            f'version: &t v1\nb: {{image: {NOVA}, imageTag: "1.10"}}',
        ),
    ],
)
def test_a_reference_is_replaced_and_the_rest_stays(before, after):
    assert rewrite(before) == after


@pytest.mark.parametrize(
    "text",
    [
        "name: old/nova:1",
        "repository: old/nova",
        "# image: old/nova:1",
        "containers: [{image: old/nova}]",
        "images: {tags: {a: [nova], b: 5}}",
        "not: parsed: without a recorded name",
    ],
)
def test_other_text_is_left_alone(text):
    assert rewrite(text) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_last_record_of_a_name_wins(encoding):
    second = "# rebuilt\r\n\r\n  b/nova:3  \r\nb/nova:2".encode(encoding)
    record = parse_records([("1.lst", b"a/nova:1\na/heat:1\n"), ("2.lst", second)])
    assert record.references == ("a/heat:1", "b/nova:2")


def test_a_line_that_is_no_reference_is_refused():
    with pytest.raises(ChartquiltError, match=r"a\.lst:2: '<html>' is not an image reference"):
        parse_records([("a.lst", b"nova:1\n<html>\n")])


def test_an_empty_record_is_a_warning(capsys):
    assert parse_records([("a.lst", b"# none\n")]).references == ()
    assert "warning: a.lst: the image record lists no image" in capsys.readouterr().err
