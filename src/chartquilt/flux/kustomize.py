"""Run real kustomize on a tree of files, without the means to connect anywhere."""

from __future__ import annotations

import shutil
from functools import cache
from typing import Any

from chartquilt.base import disk, process, tools
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.yaml import read as yamlread, scalars

# git may use no protocol, and a proxy on a port that cannot exist fails every request.
_NO_CONNECTIONS: dict[str, str | None] = {
    "GIT_ALLOW_PROTOCOL": "none",
    **dict.fromkeys(("NO_PROXY", "no_proxy")),
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), "127.0.0.1:99999"),
}


def kustomize(files: Tree) -> list[dict[str, Any]]:
    """The objects that the kustomization at the root of `files` gives."""
    output = kustomize_output(files)
    return [doc.data for doc in yamlread.load_all(output, "kustomize", scalars.kustomize)]


def kustomize_output(files: Tree, folder: str = ".", *flags: str) -> str:
    """What ``kustomize build`` prints for `folder` of `files`."""
    program = str(tools.kustomize().path)
    with disk.scratch() as root:
        disk.write_tree(files, root)
        command = [*_without_network(program), program, "build", *flags, f"./{folder}"]
        result = process.run(command, cwd=root, env=_NO_CONNECTIONS, check=False)
        problem = result.stderr.replace(f"{root.resolve()}/", "").replace(f"{root}/", "")
    if result.status:
        raise KustomizeError(" ".join(problem.rpartition("Error: ")[2].split()))
    return result.text


@cache
def _without_network(program: str) -> tuple[str, ...]:
    """A command prefix that gives `program` an empty network, where the machine allows that."""
    unshare = shutil.which("unshare")
    prefix = (unshare, "--user", "--net") if unshare else ()
    works = prefix and process.run([*prefix, program, "version"], check=False).status == 0
    return prefix if works else ()


class KustomizeError(ChartquiltError):
    """kustomize's verdict on its input, as against a failure to run it."""
