"""A review as JSON. Keys may be added; none is renamed or removed within a format."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import msgspec

from chartquilt.base.text import printable_json
from chartquilt.checks.formats.json import as_json
from chartquilt.review.formats import verdict
from chartquilt.review.formats.words import hunk_lines
from chartquilt.review.model import (
    Change,
    DiffHunk,
    Field,
    FileChange,
    PatchReview,
    Preview,
    Review,
)


def write(review: Review) -> str:
    disabled = review.disabled
    document = {
        "format": 1,
        "old": review.old,
        "new": review.new,
        "profile": review.profile,
        "totals": verdict.numbers(review),
        "findings": [
            _marked(as_json(finding), verdict.is_dormant(finding, review))
            for finding in review.findings
        ],
        "disabled": sorted(disabled),
        "changes": [_change(change) for change in review.changes],
        "restarts": [_marked(asdict(one), one.release in disabled) for one in review.restarts],
        "unrendered": [asdict(one) for one in review.unrendered],
        "unchecked": review.unchecked,
        "folded": [asdict(one) for one in review.folded],
        "charts": [{"name": one.name, "old": one.old, "new": one.new} for one in review.charts],
        "images": [asdict(one) for one in review.images],
        "patches": [_patch(patch) for patch in review.patches],
        "idle_sources": [_patch(source) for source in review.idle_sources],
        "files": [_file(file) for file in review.files],
    }
    # Unlike the json module, msgspec writes YAML's .inf and .nan as valid JSON.
    text = msgspec.json.format(msgspec.json.encode(document), indent=2).decode()
    return printable_json(text) + "\n"


def _marked(entry: dict[str, Any], disabled: bool) -> dict[str, Any]:
    return entry | {"disabled": True} if disabled else entry


def _change(change: Change) -> dict[str, Any]:
    keys = "release", "namespace", "object", "change", "origin", "source", "patches"
    fields = [_field(field) for field in change.fields]
    return {key: getattr(change, key) for key in keys} | {"fields": fields}


def _field(field: Field) -> dict[str, Any]:
    own = {key: getattr(field, key) for key in ("path", "old", "new", "origin", "patches")}
    if field.uncertain:
        own["uncertain"] = True
    return own | {"diff": _diff(field.hunks) if field.is_text else None}


def _patch(patch: PatchReview) -> dict[str, Any]:
    own = {key: getattr(patch, key) for key in ("source", "name", "change", "effect", "releases")}
    return own | {
        "note": patch.note or None,
        "coverage": patch.coverage,
        "reasons": patch.reasons,
        "previews": [_preview(one) for one in patch.previews],
    }


def _preview(preview: Preview) -> dict[str, Any]:
    own = {
        key: getattr(preview, key) for key in ("release", "settings", "values", "error", "repairs")
    }
    return own | {"changes": [_change(change) for change in preview.changes]}


def _file(file: FileChange) -> dict[str, Any]:
    own = {key: getattr(file, key) for key in ("file", "change", "patches")}
    return own | {"diff": _diff(file.hunks)}


def _diff(hunks: tuple[DiffHunk, ...]) -> list[str]:
    return [text if role == "@" else role + text for role, text in hunk_lines(hunks, numbered=True)]
