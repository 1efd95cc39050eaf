"""A review as text, Markdown, JSON or HTML."""

from __future__ import annotations

from chartquilt.base import cache
from chartquilt.review.formats import html, json, markdown, text
from chartquilt.review.model import Review

FORMATS = ("text", "markdown", "json", "html")


def write(review: Review, format: str, *, colour: bool = False) -> str:
    """The review in one of `FORMATS`. Only text takes `colour`."""
    if format == "html":
        return cache.memo(cache.key("report", review), str, lambda: html.write(review))
    if format == "text":
        return text.write(review, colour=colour)
    return markdown.write(review) if format == "markdown" else json.write(review)
