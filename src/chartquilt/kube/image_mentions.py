"""Images that an object names outside its containers, as for an operator to start.

No schema says which text is an image, and ``db:5432`` is a valid reference too. So a text counts
only if it has a tag or a digest, and either its name or its form says that it is one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from chartquilt.kube.images import ImageReference, container_images, image_problem, split_image
from chartquilt.yaml.data import KeyPath, children, dig_text

_OF_A_PROCESS = frozenset({"args", "command", "env"})
_ABOUT_THE_OBJECT = "metadata", "status"
_SEPARATOR = re.compile(r"""[\s,;"'\[\]]+""")
_NAMES_AN_IMAGE = re.compile(r"(?i)(image|img)s?[-_.]?(name|ref|reference)?$|related_image")
_REGISTRY = re.compile(r"registry|docker|harbor|quay|(^|\.)\w{0,3}cr\.|\.pkg\.dev$")
_VERSION = re.compile(r"v\d|\d+\.\d|latest$")
_LOWEST_PORT = 80


def mentioned_images(body: Any) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and text of each whole reference that is not a container's `image`.

    It looks in custom resources, ConfigMaps, image volumes, variables and arguments; never in a
    Secret.
    """
    kind, group = dig_text(body, "kind"), dig_text(body, "apiVersion").rpartition("/")[0]
    if kind in ("Secret", "CustomResourceDefinition"):
        return
    is_free_form = "." in group or kind == "ConfigMap"
    of_containers = {path for path, _ in container_images(body)}
    for path, name, text in _texts(body, (), ""):
        if ":" not in text or path in of_containers or path[0] in _ABOUT_THE_OBJECT:
            continue
        is_field = is_free_form or path[-2:] == ("image", "reference")
        # Elsewhere, a text of several words is prose or a file, where an image may be an example.
        if _OF_A_PROCESS.intersection(path) or (is_field and len(text.split()) == 1):
            for image in _images_in(name, text):
                yield path, image


def _images_in(name: str, text: str) -> Iterator[str]:
    """Yield the images in `text`, which is the value of the key, variable or flag `name`.

    ``--helper-image=busybox:1.36 --db=db:5432`` gives ``busybox:1.36``.
    """
    previous = ""
    for word in _SEPARATOR.split(text):
        key, _, value = word.rpartition("=")
        flag = previous if previous.startswith("-") and "=" not in previous else ""
        if "://" not in word and _is_image(key or flag or name, value):
            yield value
        previous = word


def _texts(data: Any, path: KeyPath, name: str) -> Iterator[tuple[KeyPath, str, str]]:
    """Yield each text below `data`, with its path and the name that says what it is."""
    if isinstance(data, str):
        yield path, name, data
    for step, value in children(data):
        own = name
        if isinstance(data, list):
            before = dig_text(data, step - 1) if step else ""
            if before.startswith("-") and "=" not in before:
                own = before
        elif step == "value":
            own = dig_text(data, "name") or name
        elif step not in ("name", "ref", "reference"):
            own = str(step)
        yield from _texts(value, (*path, step), own)


def _is_image(name: str, text: str) -> bool:
    parts = split_image(text)
    if not (parts.tag or parts.digest) or image_problem(text):
        return False
    if not re.search(r"[a-z]", parts.path):  # 16:9, or 10.0.0.0/8:80
        return False
    if parts.digest:
        return True
    if "/" not in parts.repository:
        return bool(_NAMES_AN_IMAGE.search(name)) and not _is_host_and_port(parts)
    if _NAMES_AN_IMAGE.search(name):
        return True
    has_version = bool(_VERSION.match(parts.tag or ""))
    if parts.registry is None:
        return has_version and "image" in name.lower()
    # A label or a taint has this form too, as in example.com/gpu:1.
    return has_version or "image" in name.lower() or bool(_REGISTRY.search(parts.registry))


def _is_host_and_port(parts: ImageReference) -> bool:
    """Return whether it reads as ``glance:9292`` does, and not as ``postgres:16``."""
    tag = parts.tag or ""
    return tag.isdigit() and ("." in parts.repository or _LOWEST_PORT <= int(tag) < 2**16)
