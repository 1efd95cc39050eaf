"""Run real kustomize on a tree of files, without the means to connect anywhere."""

from __future__ import annotations

from typing import Any

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.tools import binaries, process
from chartquilt.yaml import read as yamlread, scalars


def kustomize(files: Tree) -> list[dict[str, Any]]:
    """Return the objects that the kustomization at the root of `files` gives."""
    output = kustomize_output(files)
    return [doc.data for doc in yamlread.load_all(output, "kustomize", scalars.kustomize)]


def kustomize_output(files: Tree, folder: str = ".", *flags: str) -> str:
    """Return what ``kustomize build`` prints for `folder` of `files`."""
    with disk.scratch() as root:
        disk.write_tree(files, root)
        command = [str(binaries.kustomize().path), "build", *flags, f"./{folder}"]
        result = process.run(
            command, cwd=root, env=process.SHORT_LIVED, check=False, network=False, bounded=True
        )
        problem = result.stderr.replace(f"{root.resolve()}/", "").replace(f"{root}/", "")
    if result.status:
        raise KustomizeError(" ".join(problem.rpartition("Error: ")[2].split()))
    return result.text


class KustomizeError(ChartquiltError):
    """kustomize's verdict on its input, as against a failure to run it."""
