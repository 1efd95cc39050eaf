"""What Flux takes from a source: all but the ignored files, or an ArtifactGenerator's copies."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pathspec import PathSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from chartquilt.base.text import decode_leniently
from chartquilt.flux.read.files import ArtifactFiles, Files, glob_matches
from chartquilt.flux.read.kustomization import kustomization_in
from chartquilt.yaml.data import dig_list, dig_text

# The YAML files among what source-controller leaves out unless told otherwise.
_IGNORED = """.github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml
codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml""".split()  # noqa: SIM905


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
            entry = f"./{next(built, '/'.join(parts))}"
            if entry not in found and not _is_ignored(files, path):
                found[entry] = None
    return list(found)


def _is_ignored(files: Files, path: str) -> bool:
    """By the ``.sourceignore`` files above `path`. The last pattern that matches decides."""
    parts, ignored = path.split("/"), False
    for depth in range(len(parts)):
        text = decode_leniently(files.read("/".join([*parts[:depth], ".sourceignore"])) or b"")
        built_in = _IGNORED if depth == 0 else []
        lines = (*built_in, *text.splitlines())
        verdict = _patterns(lines).check_file("/".join(parts[depth:])).include
        if verdict is not None:
            ignored = verdict
    return ignored


@lru_cache(maxsize=256)
def _patterns(lines: tuple[str, ...]) -> PathSpec[GitIgnoreSpecPattern]:
    """Like Flux, leave out a line that is no pattern."""
    patterns = []
    for line in lines:
        with suppress(ValueError):
            patterns.append(GitIgnoreSpecPattern(line))
    return PathSpec(patterns)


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
