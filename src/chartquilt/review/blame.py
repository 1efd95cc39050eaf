"""Say why each field of a rendered object has its value: the line, the key and the patch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from chartquilt.base import parallel, settings
from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, Location, Place
from chartquilt.checks.provenance import home_of
from chartquilt.kube import workloads
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import FieldPath, Keyed, plain, shape_object, spell
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.sourcemap.traced import source_map
from chartquilt.review.mask import mask_value, names_in_pod
from chartquilt.yaml.data import KeyPath, dig, spell_path


@dataclass(frozen=True)
class Origin:
    """Where a field, or a key, came from. The place keys are those of a finding."""

    source: str | None = None
    file: str | None = None
    line: int | None = None
    """The template line that printed it, in the innermost helper."""
    key: str | None = None
    """The path in the values that it came from."""
    patches: tuple[str, ...] = ()
    """The patches that wrote that line or that default."""
    edit: Place | None = None
    patch_lines: tuple[tuple[str, Place], ...] = ()
    """Each of `patches`, with its line that wrote the template's line or the default."""


@dataclass(frozen=True)
class BlamedField:
    """A scalar, or an empty map or list, with its path spelt as in a diff."""

    path: str
    value: Any
    origin: Origin


@dataclass(frozen=True)
class BlamedObject:
    """One object, masked and with its Secret data decoded, as a diff shows it."""

    release: str
    namespace: str | None
    object: str
    body: dict[str, Any]
    fields: tuple[BlamedField, ...]
    origins: dict[KeyPath, Origin]
    """For each path in `body`: the origin of a scalar, or of the key of a map or list."""


@dataclass(frozen=True)
class Blame:
    """The objects that were asked for. `problems` says what could not be rendered."""

    objects: tuple[BlamedObject, ...]
    problems: tuple[str, ...] = ()


def blame_objects(app: Installation, labels: Sequence[str], problems: Iterable[str] = ()) -> Blame:
    """Return the origins in the rendered objects of `app`: those called `labels`, or all."""
    known = {resource.label for _, resource in app.resources()}
    for label in labels:
        if label not in known:
            raise UsageError(f"there is no object {label!r}{did_you_mean(label, known)}")
    names = {resource.name for _, resource in app.resources()}
    for _, resource in app.resources():
        names.update(names_in_pod(workloads.pod_spec(resource.body)))
    settings.run_state().masker.learn_object_names(names)
    found = parallel.in_processes(partial(_in_release, app, labels), app.renders, "tracing")
    return Blame(tuple(one for objects in found for one in objects), tuple(problems))


def _in_release(app: Installation, labels: Sequence[str], rendered: Rendered) -> list[BlamedObject]:
    tracer = _Tracer(app, rendered)
    return [tracer.blame(one) for one in rendered.resources if not labels or one.label in labels]


class _Tracer:
    def __init__(self, app: Installation, rendered: Rendered) -> None:
        self.rendered, self.release = rendered, rendered.release
        self.home = cache(lambda location: home_of(location, app.application, app.provenance))

    def blame(self, resource: Resource) -> BlamedObject:
        shaped = shape_object(resource.body)
        if namespace := dig(resource.body, "metadata", "namespace"):
            shaped["metadata"]["namespace"] = namespace
        if resource.kind == "Secret" and not resource.body.get("type"):
            del shaped["type"]
        body = mask_value(settings.run_state().masker, resource.kind, (), shaped)
        fields, origins = [], {}
        for field_path, path, held in _walk(shaped):
            written = _as_written(resource, path)
            origins[path] = self._origin(resource, written)
            if isinstance(held, dict | list) and held:
                continue
            value = dig(body, *path)
            # Shaping has turned a quantity into text.
            if value == plain(held) and isinstance(dig(resource.body, *written), int | float):
                value = dig(resource.body, *written)
            fields.append(BlamedField(spell(field_path), value, origins[path]))
        about = self.release.label, resource.namespace, resource.label
        return BlamedObject(*about, body, tuple(fields), origins)

    def _origin(self, resource: Resource, path: KeyPath) -> Origin:
        release, request = self.release, self.rendered.request
        assert release.chart is not None and request is not None  # noqa: PT018
        if resource.is_post_rendered(path):
            return _placed(self.home(locator.in_post_renderers(release, path)))
        found = source_map(release, request).origins(resource, path)
        if not found:
            file = locator.template_file(release, resource.template)
            return _placed(self.home(Location(release.chart.member, None, file)))
        first = found[0].lines[0]
        printed = _placed(self.home(Location(release.chart.member, first.line, first.file)))
        key = found[0].key
        setter = locator.in_values(release, key) if key else None
        if key is None or setter is None:
            return printed
        given = _placed(self.home(setter))
        patches = tuple(dict.fromkeys((*printed.patches, *given.patches)))
        lines = given.patch_lines + printed.patch_lines
        return Origin(
            printed.source, printed.file, printed.line, spell_path(key), patches, given.edit, lines
        )


def _placed(home: Finding) -> Origin:
    patches = home.patches or ()
    lines = tuple((patch, home.edit) for patch in patches if home.edit)
    return Origin(home.source, home.file, home.line, None, patches, home.edit, lines)


def _walk(
    shaped: Any, field_path: FieldPath = (), path: KeyPath = ()
) -> Iterator[tuple[FieldPath, KeyPath, Any]]:
    """Yield each part of a shaped object: its path in a diff, its plain path, and itself."""
    if path:
        yield field_path, path, shaped
    if isinstance(shaped, Keyed):
        for index, (pick, item) in enumerate(shaped.items()):
            yield from _walk(item, (*field_path, pick), (*path, index))
    elif isinstance(shaped, dict | list):
        for step, item in shaped.items() if isinstance(shaped, dict) else enumerate(shaped):
            yield from _walk(item, (*field_path, step), (*path, step))


def _as_written(resource: Resource, path: KeyPath) -> KeyPath:
    """Return the path in the object itself, where shaping has merged a Secret's two maps."""
    as_text = ("stringData", *path[1:])
    is_text = path[0] == "data" and dig(resource.body, *as_text) is not None
    return as_text if resource.kind == "Secret" and is_text else path
