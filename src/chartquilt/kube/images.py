"""Container image references: ``[registry/]path[:tag][@digest]``.

The grammar and the defaults are those of distribution/reference, which the kubelet and containerd
use.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.yaml.data import KeyPath, children, dig, dig_list

_DOCKER_HUB = "docker.io"
_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?")
_PATH_PART = re.compile(r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"(?a)\w[\w.-]{0,127}")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
_PATH_LENGTH = 255


@dataclass(frozen=True)
class ImageReference:
    """The parts of a reference as it is written. A part that is left out is None."""

    repository: str
    """All before the tag and the digest, with the registry if one is named."""
    tag: str | None = None
    digest: str | None = None

    @property
    def registry(self) -> str | None:
        """The first part of the repository, where that reads as a host."""
        first, slash, _ = self.repository.partition("/")
        is_host = "." in first or ":" in first or first == "localhost" or first != first.lower()
        return first if slash and is_host else None

    @property
    def path(self) -> str:
        """The repository without its registry."""
        return self.repository.partition("/")[2] if self.registry else self.repository

    @property
    def name(self) -> str:
        """The last part of the repository."""
        return self.repository.rpartition("/")[2]

    def __str__(self) -> str:
        tag = "" if self.tag is None else f":{self.tag}"
        return f"{self.repository}{tag}{'' if self.digest is None else f'@{self.digest}'}"


def split_image(reference: str) -> ImageReference:
    """Return the parts of any text, valid or not. A colon before a slash starts a port."""
    named, at, digest = reference.partition("@")
    folder, slash, last = named.rpartition("/")
    name, colon, tag = last.partition(":")
    return ImageReference(folder + slash + name, tag if colon else None, digest if at else None)


def canonical_image(reference: str) -> ImageReference:
    """Return the reference with its defaults filled in: ``nginx`` is
    docker.io/library/nginx:latest.
    """
    parts = split_image(reference)
    registry = _DOCKER_HUB if parts.registry in (None, "index.docker.io") else parts.registry
    library = "library/" if registry == _DOCKER_HUB and "/" not in parts.path else ""
    tag = "latest" if parts.tag is None and parts.digest is None else parts.tag
    return ImageReference(f"{registry}/{library}{parts.path}", tag, parts.digest)


def image_problem(reference: str) -> str | None:
    """Return why the kubelet answers InvalidImageName to `reference`, or None if it is valid."""
    parts = split_image(reference)
    if re.fullmatch(r"[0-9a-f]{64}", reference):
        return "64 hex digits are an image's id, not its name"
    if "://" in reference:
        return "it starts with a URL's scheme"
    if not parts.path:
        return "it names no repository"
    # The grammar reads a first part that is no host, such as a_b.c, as part of the path.
    is_host = parts.registry is not None and _REGISTRY.fullmatch(parts.registry)
    path = parts.path if is_host else parts.repository
    for part in path.split("/"):
        if not part:
            return "a part of its repository is empty"
        if not _PATH_PART.fullmatch(part):
            if _PATH_PART.fullmatch(part.lower()):
                return "its repository must be in lower case"
            return f"{part!r} cannot be part of a repository's name"
    if len(path) > _PATH_LENGTH:
        return f"its repository is longer than {_PATH_LENGTH} characters"
    if parts.tag is not None and not _TAG.fullmatch(parts.tag):
        allowed = "up to 128 letters, digits and _ . -, and does not start with . or -"
        return f"{parts.tag!r} is no tag, which has {allowed}" if parts.tag else "its tag is empty"
    if parts.digest is not None and not _DIGEST.fullmatch(parts.digest):
        return "its digest must be sha256: and 64 hex digits in lower case"
    return None


def container_images(body: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and text of each container's `image`, init containers first.

    It looks at any depth, since custom resources keep their pods where they like.
    """
    if isinstance(body, dict):
        for key in ("initContainers", "containers"):
            for index, container in enumerate(dig_list(body, key)):
                image = dig(container, "image")
                if image and isinstance(image, str):
                    yield (*path, key, index, "image"), image
    for step, value in children(body):
        if isinstance(value, dict | list):
            yield from container_images(value, (*path, step))
