"""The program that Helm runs as its post-renderer when we install: its argument is a job file."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from chartquilt.base.errors import ChartquiltError
from chartquilt.flux.postrender.apply import changes_objects, post_render
from chartquilt.kube.resource import read_resources
from chartquilt.yaml import write as yamlwrite


@dataclass(frozen=True)
class PostRenderJob:
    """A job says what the post-renderer is to do with Helm's output."""

    namespace: str
    spec: dict[str, Any] = field(default_factory=dict)
    """The HelmRelease's, for its post-renderers."""
    hooks: bool = False
    """Whether they reach hooks. Only Helm 4 hands hooks to a post-renderer."""
    objects: list[dict[str, Any]] | None = None
    """What to put in place of all that is not a hook."""


def filtered(text: str, plan: PostRenderJob) -> str:
    """Return Helm's output `text` as `plan` changes it."""
    resources = tuple(read_resources(text, plan.namespace, hooks_post_rendered=plan.hooks))
    if changes_objects(plan.spec):
        resources = post_render(resources, plan.spec, plan.namespace, hooks=plan.hooks)
    bodies = [r.body for r in resources if plan.objects is None or r.hooks is not None]
    # Helm 4 takes no output at all for a failure.
    return "".join(f"---\n{yamlwrite.dump(b)}" for b in [*bodies, *(plan.objects or ())]) or "---\n"


def main(plan_file: str) -> None:
    """Filter standard input to standard output, by the job in `plan_file`."""
    plan = msgspec.json.decode(Path(plan_file).read_bytes(), type=PostRenderJob)
    try:
        sys.stdout.buffer.write(filtered(sys.stdin.buffer.read().decode(), plan).encode())
    except ChartquiltError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
