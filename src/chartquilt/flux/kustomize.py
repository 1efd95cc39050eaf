"""Run real kustomize on a tree of files."""

from __future__ import annotations

from typing import Any

from chartquilt.base import disk, process, tools
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.yaml import read as yamlread, scalars


def kustomize(files: Tree) -> list[dict[str, Any]]:
    """The objects that the kustomization at the root of `files` gives."""
    with disk.scratch() as folder:
        disk.write_tree(files, folder)
        result = process.run([tools.kustomize().path, "build", "."], cwd=folder, check=False)
        problem = result.stderr.replace(f"{folder.resolve()}/", "").replace(f"{folder}/", "")
    if result.status:
        raise KustomizeError(" ".join(problem.rpartition("Error: ")[2].split()))
    return [doc.data for doc in yamlread.load_all(result.stdout, "kustomize", scalars.kustomize)]


class KustomizeError(ChartquiltError):
    """kustomize's verdict on its input, as against a failure to run it."""
