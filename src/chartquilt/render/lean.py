"""Give Helm less to do: a chart without the library helpers that it never names.

The lean chart gives what the whole one gives, unless Helm fails on a block that it lacks or that
was moved. Then the caller asks again with the whole chart.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from chartquilt.base import cache, disk, settings, tools
from chartquilt.base.helm import run_helm
from chartquilt.base.tree import File, Tree
from chartquilt.charts.read import pack
from chartquilt.gotemplate.helpers import is_helper, movable_helpers, unused_helpers
from chartquilt.gotemplate.lexer import is_template, templates_folder

# With fewer, packing the chart again takes longer than Helm saves.
_WORTHWHILE = 8
_JOINED = "_chartquilt-helpers.tpl"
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


def lean_files(files: Tree, values: bytes, helm: int) -> Tree:
    """`files`, with the helpers that are needed of each library in one file, and no others."""
    movable = movable_helpers(files) if sum(map(is_helper, files)) >= _WORTHWHILE else {}
    if len(movable) < _WORTHWHILE or not _can_parse(files, helm):
        return files
    unused = unused_helpers(files, values)
    # A subchart that is turned off takes its helpers with it, so each keeps its own.
    texts: dict[str, list[bytes]] = {}
    for path in (path for path in movable if path not in unused):
        texts.setdefault(templates_folder(path) + _JOINED, []).append(files[path].data)
    joined = {path: File(b"\n".join(parts)) for path, parts in texts.items()}
    return files.changed(joined, removed=movable)


def without_lasting_apis(files: Tree, values: bytes) -> Tree:
    """For a lint: `files`, with another key in place of each ``apiVersion`` of `LASTING_APIS`.

    To see whether an object's API is deprecated, Helm builds a table of all APIs, for each object
    anew, which is half of its lint. It reads the key for nothing else, unless a template does.
    """
    templates = [path for path in files if is_template(path)]
    texts = [values, *(file.data for file in files.values())]
    if len(templates) < _WORTHWHILE or any(map(_may_read_api, texts)):
        return files
    return files.changed({path: _without_lasting(files[path].data) for path in templates})


def pack_for_helm(name: str, files: Tree) -> bytes:
    """An archive that Helm reads once, and that is therefore not compressed."""
    return pack(name, files, level=0)


def needs_whole_chart(error: str) -> bool:
    """Whether Helm's `error` may come from a helper that was left out, or points at a moved one."""
    return any(sign in error for sign in ("no template", "not defined", _JOINED))


@lru_cache(maxsize=1024)
def _may_read_api(text: bytes) -> bool:
    return b"{{" in text and _API_IN_CODE.search(text) is not None


@lru_cache(maxsize=1024)
def _without_lasting(template: bytes) -> File:
    return File(_LASTING.sub(_HIDDEN_KEY, template))


def needless_helpers(files: Tree, values: bytes, helm: int) -> Tree:
    """None, if Helm cannot read some helper: that fails a chart whether it is used or not."""
    unused = unused_helpers(files, values)
    return unused if unused and _can_parse(files, helm) else Tree()


def _can_parse(files: Tree, helm: int) -> bool:
    return can_parse({file.data for path, file in files.items() if is_helper(path)}, helm)


def can_parse(helpers: Iterable[bytes], helm: int) -> bool:
    """Whether Helm reads all these templates. It is not asked again about one that it has read."""
    version = tools.helm(helm).version
    known = settings.run_state().parsed_helpers.setdefault(version, set())
    if not (new := sorted(set(helpers) - known)):
        return True

    def run() -> bool:
        texts = {f"templates/_{number}.tpl": data for number, data in enumerate(new)}
        chart = Tree.of(texts | {"Chart.yaml": b"{apiVersion: v2, name: c, version: 1.0.0}"})
        with disk.scratch() as folder:
            (folder / "chart.tgz").write_bytes(pack_for_helm("c", chart))
            return run_helm(helm, ["template", "./chart.tgz"], folder).status == 0

    is_sound = cache.memo(cache.key("helpers parse", version, new), bool, run)
    known.update(new if is_sound else ())
    return is_sound
