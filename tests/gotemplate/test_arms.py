"""Which arm each line of a template belongs to."""

import pytest

from chartquilt.gotemplate.arms import arms_of
from chartquilt.gotemplate.lexer import names_after


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n{{ if .x }}\nb\n{{ else }}\nc\n{{ end }}", [(0,), (0,), (1,), (0,), (2,), (0,)]),
        ("a: {{ if .x }}b{{ else if .y }}c{{ end }}", [(0, 1, 2)]),
        ('{{ define "a" }}\nb\n{{ end }}\nc', [(1,), (1,), (1,), (0,)]),
        ("{{- with.Values.a }}\nb\n{{- end }}", [(0,), (1,), (0,)]),
        ('{{/* {{ if }}\n*/}}\n{{ "{{ end }}" }}', [(0,), (0,), (0,)]),
    ],
)
def test_the_arms_on_each_line(text, expected):
    lines = arms_of(text).by_line
    assert [lines[number] for number in sorted(lines)] == expected


def test_names_in_comments_and_strings_are_no_names():
    text = '{{/* include "a" */}} include "b" {{ print "include \\"c\\"" | include `d` }}'
    assert [name for _, name in names_after(text, "include")] == ["d"]
