"""Give each changed field the line of the patch that wrote it, for the HTML report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from chartquilt.masking.masker import Masker
from chartquilt.render.installation import Installation, render_app
from chartquilt.review.blame import BlamedObject, blame_objects
from chartquilt.review.model import Change, Field, PatchLine, Review


def with_patch_lines(review: Review, app: Installation, masker: Masker) -> Review:
    """Return `review` with those lines. `app` is its new side, with every patch applied.

    A field that a patch removes, or only turns on, has no such line.
    """
    assert app.provenance is not None
    changed = [one for one in review.changes if one.patches and one.change == "changed"]
    app = render_app(app, {one.release for one in changed if one.release})
    labels = {one.object for one in changed} & {one.label for _, one in app.resources()}
    if not labels:
        return review
    objects = blame_objects(app, sorted(labels)).objects
    lines = _Lines(objects, _patch_texts(app, masker))
    patches = tuple(replace(one, changes=lines.added_to(one.changes)) for one in review.patches)
    return replace(review, changes=lines.added_to(review.changes), patches=patches)


def _patch_texts(app: Installation, masker: Masker) -> dict[str, list[str]]:
    """Return the masked lines of each patch by its file, without their signs."""
    assert app.provenance is not None
    texts = {}
    for patched in app.provenance.patched.values():
        for step in patched.steps:
            lines = step.entry.data.decode(errors="replace").split("\n")
            texts[step.entry.file] = masker.text("\n".join(one[1:] for one in lines)).split("\n")
    return texts


class _Lines:
    def __init__(self, objects: Iterable[BlamedObject], texts: Mapping[str, list[str]]) -> None:
        self.objects = {(one.release, one.object): one for one in objects}
        self.texts = texts

    def added_to(self, changes: Iterable[Change]) -> tuple[Change, ...]:
        return tuple(
            replace(one, fields=tuple(self._with_line(one, field) for field in one.fields))
            for one in changes
        )

    def _with_line(self, change: Change, field: Field) -> Field:
        blamed = self.objects.get((change.release or "", change.object))
        if blamed is None or field.new is None or field.is_text:
            return field
        for one in blamed.fields:
            if not f"{one.path}.".startswith((f"{field.path}.", f"{field.path}[")):
                continue
            for patch, at in one.origin.patch_lines:
                if patch in field.patches and at.line:
                    text = "".join(self.texts[at.file][at.line - 1 : at.line]).strip()
                    return replace(field, written=PatchLine(at.file, at.line, text))
        return field
