"""Find the patches of a Flux repository whose target matches nothing."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.flux.kustomize import kustomize_output
from chartquilt.flux.probes import mark_of, probe_for, target_of
from chartquilt.flux.read.kustomization import KUSTOMIZATIONS, Failure, KustomizeInputs
from chartquilt.render.kustomize import FluxObject, settings_in
from chartquilt.tools import binaries
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig_list, dig_map, dig_text

_DELETES = re.compile(r"""(?m)^["']?\$patch["']?: *["']?delete""")


class TargetedPatches:
    """The patches with a target in all of a cluster's builds. Threads may share it.

    One patch may serve several builds, as when a Kustomization hands it to those that it applies.
    So it counts as matched if it is in any. A Component may also serve other clusters, and its
    patches are not judged.
    """

    def __init__(self) -> None:
        self._tried: list[tuple[str, bool, Failure]] = []

    def try_on(
        self,
        inputs: KustomizeInputs,
        folder: str,
        flags: Sequence[str],
        top: tuple[str, FluxObject | None],
    ) -> None:
        """Build `folder` again with probes. `top` is its kustomization, and what applies it."""
        files, probed = dict(inputs.files), list[tuple[str, Any]]()
        for path, data in inputs.files.items():
            settings = settings_in(data) if posixpath.basename(path) in KUSTOMIZATIONS else {}
            if settings.get("kind") == "Component" or not dig_list(settings, "patches"):
                continue
            patches = []
            for patch in dig_list(settings, "patches"):
                if dig_map(patch, "target"):
                    patches.append(probe_for(patch, len(probed)))
                    probed.append((path, patch))
                # A deleted object would take the marks along.
                if not _DELETES.search(_text_of(patch, path, inputs)):
                    patches.append(patch)
            files[path] = yamlwrite.dump(settings | {"patches": patches}).encode()
        identities = [repr((one["target"], _text_of(one, path, inputs))) for path, one in probed]
        if self._matched().issuperset(identities) or _awaits_bootstrap(inputs):
            return
        tree = Tree.of(files)
        key = cache.key("probed build", binaries.kustomize().version, tree, folder, flags)
        with suppress(ChartquiltError):  # It may need an object to be deleted.
            output = cache.memo(key, str, lambda: kustomize_output(tree, folder, *flags))
            for number, (path, patch) in enumerate(probed):
                failure = _failure(patch, path, inputs, top)
                self._tried.append((identities[number], mark_of(number) in output, failure))

    def _matched(self) -> set[str]:
        return {identity for identity, is_matched, _ in list(self._tried) if is_matched}

    def unmatched(self) -> tuple[Failure, ...]:
        """Return a warning for each patch that matched in no build."""
        matched = self._matched()
        tried = sorted(self._tried, key=lambda one: str(one[2]), reverse=True)
        dead = {identity: failure for identity, _, failure in tried if identity not in matched}
        return tuple(sorted(dead.values(), key=str))


def _awaits_bootstrap(inputs: KustomizeInputs) -> bool:
    """Return whether the file of Flux's controllers is still empty, as a template leaves it."""
    files = inputs.files.items()
    return any(p.endswith("gotk-components.yaml") and b"kind:" not in data for p, data in files)


def _text_of(patch: Any, path: str, inputs: KustomizeInputs) -> str:
    file = posixpath.normpath(posixpath.join(posixpath.dirname(path), dig_text(patch, "path")))
    return dig_text(patch, "patch") or inputs.files.get(file, b"").decode(errors="replace")


def _failure(
    patch: Any, path: str, inputs: KustomizeInputs, top: tuple[str, FluxObject | None]
) -> Failure:
    message = f"the patch for {target_of(patch)} matches no object, so it changes nothing"
    word = dig_text(patch, "target", "name") or "target"
    if path == top[0] and (by := top[1]) and patch in dig_list(by.body, "spec", "patches"):
        return Failure(f"Kustomization/{by.name}: {message}", by.member)
    return Failure(message, inputs.source.member(path), inputs.line(path, word))
