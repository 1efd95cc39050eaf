"""Find a misspelt kind among ``target.objects``, where it would match nothing, unnoticed."""

from __future__ import annotations

from collections.abc import Sequence

from chartquilt.base import progress
from chartquilt.base.errors import UsageError, did_you_mean, place
from chartquilt.flux.crds import flux_crds
from chartquilt.kube import apis
from chartquilt.yaml.data import dig_text

Placed = tuple[apis.Object, str, int]
"""An object, with its file and line."""


def check_kinds(objects: Sequence[Placed], kubernetes: str, flux: str) -> None:
    """Refuse a kind that a group of Kubernetes lacks, and warn of one close to a CRD's kind."""
    crds = [body for body, _, _ in objects if body["kind"] == "CustomResourceDefinition"]
    if any(".toolkit.fluxcd.io/" in dig_text(body, "apiVersion") for body, _, _ in objects):
        crds += flux_crds(flux)
    custom = {api for api, _ in apis.defined_by(crds)}
    for body, file, line in objects:
        api = version, kind = dig_text(body, "apiVersion"), dig_text(body, "kind")
        if api in custom or api in apis.builtin(kubernetes) or version in apis.REMOVED:
            continue
        problem = f"target.objects has a {kind}, which is no kind of {version}"
        # The cluster may be newer than the target says, or have CRDs that are not listed.
        built_in = {other for its_version, other in apis.newest_builtin() if its_version == version}
        defined = {other for its_version, other in custom if its_version == version}
        if built_in and kind not in built_in:
            raise UsageError(problem + did_you_mean(kind, built_in), file=file, line=line)
        if hint := did_you_mean(kind, defined):
            progress.warn(f"{place(file, line)}: {problem} that a known CRD defines{hint}")
