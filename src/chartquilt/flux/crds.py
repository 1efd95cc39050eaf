"""Flux's own CustomResourceDefinitions."""

from __future__ import annotations

from chartquilt.base import cache, disk
from chartquilt.kube.apis import Object
from chartquilt.tools import binaries, process
from chartquilt.yaml import read as yamlread


def flux_crds(flux: str) -> list[Object]:
    """Return Flux's CustomResourceDefinitions, which its program prints without a cluster."""
    tool = binaries.flux(flux)

    def export() -> list[Object]:
        components = "--components=source-controller,kustomize-controller,helm-controller"
        with disk.scratch() as folder:
            command = [str(tool.path), "install", "--export", components]
            env = process.SHORT_LIVED | {"TMPDIR": str(folder)}
            output = process.run(command, env=env).stdout
        objects = [document.data for document in yamlread.load_all(output, "flux install")]
        return [found for found in objects if found["kind"] == "CustomResourceDefinition"]

    return cache.memo(cache.key("flux crds", tool.version), list[Object], export)
