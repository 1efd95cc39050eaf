"""post-render: node selectors, pod labels and config hashes for plain Helm."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from chartquilt.base.errors import UsageError
from chartquilt.tasks.command import command, emit, pairs


@command(
    "post-render",
    {
        "node_selector": "KEY=VALUE to add to every pod's nodeSelector. May be repeated.",
        "pod_label": "KEY=VALUE to add to every pod's labels. May be repeated.",
        "config_hash": "Annotate each pod with a hash of the ConfigMaps and Secrets it uses.",
        "skip_jobs": "Leave Jobs and Pods that are not hooks alone: they cannot change.",
        "helm_plugin": "Print the folder to give to Helm 4's `helm plugin install`, and stop.",
    },
    builds=False,
)
def post_render(
    node_selector: Sequence[str] = (),
    pod_label: Sequence[str] = (),
    config_hash: bool = False,
    skip_jobs: bool = False,
    helm_plugin: bool = False,
) -> None:
    """Act as a Helm post-renderer, from standard input to standard output."""
    from chartquilt.flux.postrender import filter

    if helm_plugin:
        from chartquilt.flux.postrender.plugin import plugin_folder

        emit(f"{plugin_folder()}\n")
        return
    additions = filter.Additions(
        pairs("--node-selector", node_selector),
        pairs("--pod-label", pod_label),
        config_hash,
        skip_jobs,
    )
    if sys.stdin.isatty():
        raise UsageError(
            "post-render reads rendered objects from standard input",
            next="helm template CHART | chartquilt post-render --pod-label team=compute",
        )
    emit(filter.post_render(sys.stdin.buffer.read(), additions))
