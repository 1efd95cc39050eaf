"""What Flux builds from: the manifests that lie in a folder, or an ArtifactGenerator's copies."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from chartquilt.flux.read.files import ArtifactFiles, Files, glob_matches
from chartquilt.flux.read.kustomization import kustomization_in
from chartquilt.yaml.data import dig_list, dig_text


def manifests_below(files: Files, folder: str) -> list[str]:
    """Return the resources of a folder without a kustomization: YAML files, and folders that have
    one.
    """
    found: dict[str, None] = {}
    for path in files.below(folder):
        parts = posixpath.relpath(path, folder).split("/")
        if path.endswith((".yaml", ".yml", "/Kustomization")):
            above = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            built = (one for one in above if kustomization_in(files, posixpath.join(folder, one)))
            found[f"./{next(built, '/'.join(parts))}"] = None
    return list(found)


def generated_artifact(files: Files, artifact: Any, prefix: str) -> Files:
    """Return one of an ArtifactGenerator's ``artifacts``, all of whose copies come from `files`."""
    copies = dig_list(artifact, "copy")
    pairs = (pair for copy in copies for pair in _copied(files, copy, prefix))
    return ArtifactFiles(files, dict(pairs))


def aliases_used(artifact: Any) -> set[str]:
    """Return the aliases of the sources from which an artifact copies."""
    origins = (dig_text(copy, "from") for copy in dig_list(artifact, "copy"))
    return {origin.removeprefix("@").partition("/")[0] for origin in origins}


def _copied(files: Files, copy: Any, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield each new path, with the old one. As with ``cp -r``, a folder keeps its name."""
    pattern = posixpath.normpath(dig_text(copy, "from").partition("/")[2])
    pattern = pattern.removeprefix(f"{prefix}/")
    goal = dig_text(copy, "to").partition("/")[2]
    fixed = re.split(r"[*?\[{]", pattern)[0]
    base = posixpath.dirname(fixed) or "."
    if fixed != pattern:
        paths = [path for path in files.below(base) if glob_matches(pattern, path)]
    elif files.read(pattern) is None:
        paths = files.below(pattern)
    elif goal and not goal.endswith("/"):
        yield posixpath.normpath(goal), pattern
        return
    else:
        paths = [pattern]
    excluded = [f"**/{one}" for one in dig_list(copy, "exclude")]
    for path in paths:
        if not any(glob_matches(one, path) for one in excluded):
            yield posixpath.normpath(posixpath.join(goal, posixpath.relpath(path, base))), path
