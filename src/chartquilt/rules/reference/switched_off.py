"""Ports and labels that a patch removes, and that a template which is switched off refers to.

Such a template gives no object to check, so its text is read. Only what it spells out counts.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from chartquilt.charts.packaged import all_files
from chartquilt.checks.findings import Finding, Location
from chartquilt.gotemplate.lexer import is_template, text_of
from chartquilt.kube.workloads import containers, pod_labels, pod_spec
from chartquilt.patches.changes import FileChange
from chartquilt.render.installation import Installation, Rendered
from chartquilt.rules.shared.chart_changes import chart_changes
from chartquilt.yaml.data import dig_list, dig_map, dig_text

_ACTION = re.compile(r"\{\{.*?\}\}")
_TOKEN = re.compile(r"""([\w./-]+):(?:\s+["']?([\w./-]+)["']?(?=\s*(?:$|[,}\]#])))?|[{}\[\]]""")
_SELECTORS = "selector", "matchLabels"


class _Name(NamedTuple):
    """A port's name, or a label as ``key=value``, and the kind of object that has it."""

    holder: Literal["pod", "Service"]
    what: Literal["port", "label"]
    text: str


def stale_references(app: Installation, rendered: Rendered) -> Iterator[Finding]:
    """Yield a warning for each such reference in the chart of one release."""
    chart = rendered.release.chart
    if chart is None or rendered.error:
        return
    removed: dict[_Name, FileChange] = {}
    running = {resource.template for resource in rendered.resources}
    for path, changes in chart_changes(app.provenance, chart).items():
        for change in changes:
            # An object that is switched off too may still have the name, through an action.
            is_known = path in running or change.after is None
            if is_template(path) and is_known and _may_remove_name(change):
                names = _given(text_of(change.before or b"")) - _given(text_of(change.after or b""))
                removed |= dict.fromkeys(sorted(names), change)
    if removed:
        namespace = rendered.release.target_namespace
        beside = [one for one in app.renders if one.release.target_namespace == namespace]
        present = {name for one in beside for name in _in_objects(one)}
        removed = {name: change for name, change in removed.items() if name not in present}
    if not removed:
        return
    files = all_files(chart.loaded).items()
    idle = {p: text_of(file.data) for p, file in files if is_template(p) and p not in running}
    given = {name for text in idle.values() for name in _given(text)}
    for path, text in idle.items():
        for line, name in _wanted(text) if "/_" not in path else ():
            if name in removed and name not in given:
                yield Finding(
                    f"once this line is switched on, it refers to the {name.what} {name.text}, "
                    f"which no {name.holder} has since a patch removed it",
                    severity="warning",
                    release=rendered.release.name,
                    namespace=rendered.release.namespace,
                    locations=(Location(chart.member, line, path),),
                    cause=removed[name].blame("-", name.text.rpartition("=")[2]),
                )


def _may_remove_name(change: FileChange) -> bool:
    return change.after is None or any(":" in line.text for line in change.lines("-"))


def _in_objects(rendered: Rendered) -> Iterator[_Name]:
    for resource in rendered.resources:
        body = resource.body
        holder: Literal["pod", "Service"] = "pod"
        labels, owners = pod_labels(body), [one for _, one in containers(pod_spec(body))]
        if resource.kind == "Service":
            holder = "Service"
            labels, owners = dig_map(body, "metadata", "labels"), [dig_map(body, "spec")]
        for key in labels:
            yield _Name(holder, "label", f"{key}={dig_text(labels, key)}")
        for port in (port for owner in owners for port in dig_list(owner, "ports")):
            yield _Name(holder, "port", dig_text(port, "name"))


def _given(text: str) -> set[_Name]:
    """Return the ports and labels that a template gives to pods and Services."""
    names = set()
    for _, kind, path, value in _fields(text):
        in_pod = kind == "Pod" or "template" in path
        if not in_pod and kind != "Service":
            continue
        holder: Literal["pod", "Service"] = "pod" if in_pod else "Service"
        if path[-2:] == ("ports", "name"):
            names.add(_Name(holder, "port", value))
        elif path[-3:-1] == ("metadata", "labels"):
            names.add(_Name(holder, "label", f"{path[-1]}={value}"))
    return names


def _wanted(text: str) -> Iterator[tuple[int, _Name]]:
    """Yield each port and label that a template refers to, after its line."""
    for line, kind, path, value in _fields(text):
        holder: Literal["pod", "Service"] = "pod"
        if kind in ("Ingress", "ServiceMonitor") and path[-1] != "targetPort":
            holder = "Service"
        if len(path) > 1 and path[-2] in _SELECTORS:
            yield line, _Name(holder, "label", f"{path[-1]}={value}")
        elif path[-1] in ("port", "targetPort") or path[-2:] == ("port", "name"):
            yield line, _Name(holder, "port", value)


def _fields(text: str) -> Iterator[tuple[int, str, tuple[str, ...], str]]:
    """Yield the line, the object's kind, the keys and the value of each word that is spelt out."""
    kind = ""
    blocks: list[tuple[int, str]] = []
    for number, whole in enumerate(text.split("\n"), 1):
        line = _ACTION.sub("\0", whole).rstrip()
        code = line.lstrip(" -\0")
        if not code or code.startswith("#"):
            continue
        indent = len(line) - len(code)
        blocks = [block for block in blocks if block[0] < indent]
        above, last = [key for _, key in blocks], ""
        for token in _TOKEN.finditer(code):
            if token[0] in "{[":
                above.append(last)
                last = ""
            elif token[0] in "}]":
                above = above[:-1]
            elif token[2] is None:
                last = token[1]
            elif token[1] == "kind" and not above:
                kind = token[2]
            else:
                yield number, kind, (*filter(None, above), token[1]), token[2]
        if code.endswith(":"):
            blocks.append((indent, last))
