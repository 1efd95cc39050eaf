"""A review as text, Markdown, JSON or HTML."""

from __future__ import annotations

from chartquilt.review.model import Review

FORMATS = ("text", "markdown", "json", "html")


def write(review: Review, format: str, *, colour: bool = False) -> str:
    from chartquilt.review.formats import json, markdown, text

    if format == "html":
        from chartquilt.review.formats import html

        return html.write(review)
    if format == "text":
        return text.write(review, colour=colour)
    return markdown.write(review) if format == "markdown" else json.write(review)
