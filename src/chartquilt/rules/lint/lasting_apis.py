"""Spare ``helm lint`` the question whether an API is deprecated, where the answer is always no.

Helm builds a table of all APIs for it, for each object anew, which is half of its lint. It reads
``apiVersion`` for nothing else, unless a template does.
"""

from __future__ import annotations

import re
from functools import lru_cache

from chartquilt.base.tree import File, Tree
from chartquilt.gotemplate.lexer import is_template

# With fewer templates, packing the chart again takes longer than Helm saves.
_WORTHWHILE = 8
_HIDDEN_KEY = b"apiVersiom"
"""As long as the real one, so that no column moves."""
LASTING_APIS = {
    "v1": ("ConfigMap", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"),
    "apps/v1": ("DaemonSet", "Deployment", "StatefulSet"),
    "batch/v1": ("CronJob", "Job"),
    "networking.k8s.io/v1": ("Ingress", "NetworkPolicy"),
    "rbac.authorization.k8s.io/v1": ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
}
"""The kinds of each API of which Helm has nothing to say, for any version of Kubernetes."""
_LASTING = re.compile(
    rb"apiVersion(?<![^\n]apiVersion)(?=: (?:%s)\r?\n)"
    % "|".join(
        rf"{re.escape(api)}\r?\nkind: (?:{'|'.join(kinds)})" for api, kinds in LASTING_APIS.items()
    ).encode()
)
_API_IN_CODE = re.compile(rb"""apiVersion(?<=[."`]apiVersion)\b(?!\\?":)""")


def without_lasting_apis(files: Tree, values: bytes) -> Tree:
    """`files`, with another key in place of each ``apiVersion`` of `LASTING_APIS`."""
    templates = [path for path in files if is_template(path)]
    texts = [values, *(file.data for file in files.values())]
    if len(templates) < _WORTHWHILE or any(map(_may_read_api, texts)):
        return files
    return files.changed({path: _without_lasting(files[path].data) for path in templates})


@lru_cache(maxsize=1024)
def _may_read_api(text: bytes) -> bool:
    return b"{{" in text and _API_IN_CODE.search(text) is not None


@lru_cache(maxsize=1024)
def _without_lasting(template: bytes) -> File:
    return File(_LASTING.sub(_HIDDEN_KEY, template))
