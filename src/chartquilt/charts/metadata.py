"""Chart.yaml and requirements.yaml, read, checked and written again as Helm does."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.semver import Version
from chartquilt.base.text import decode
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import KeyPath, spell_path

# The fields that Helm knows, each with its shape; it drops any other.
_DEPENDENCY = {
    **dict.fromkeys(["name", "version", "repository", "condition", "alias"], str),
    "tags": [str],
    "enabled": bool,
    "import-values": [object],
}
_CHART = {
    **dict.fromkeys(["apiVersion", "name", "version", "appVersion", "kubeVersion", "type"], str),
    **dict.fromkeys(["description", "home", "icon", "condition", "tags"], str),
    "sources": [str],
    "keywords": [str],
    "maintainers": [dict.fromkeys(["name", "email", "url"], str)],
    "deprecated": bool,
    "annotations": dict,
    "dependencies": [_DEPENDENCY],
}


@dataclass(frozen=True)
class Dependency:
    """This is one entry of a chart's ``dependencies``."""

    name: str
    constraint: str
    repository: str
    alias: str


@dataclass(frozen=True)
class Metadata:
    """This is a chart's Chart.yaml, read and checked."""

    fields: dict[str, Any]
    """What Helm keeps of Chart.yaml, with requirements.yaml folded in. Never changed."""
    name: str
    version: str
    dependencies: tuple[Dependency, ...]

    @property
    def is_v1(self) -> bool:
        """Whether the chart keeps its dependencies in requirements.yaml."""
        return bool(self.fields["apiVersion"] == "v1")

    def chart_yaml(self, version: str, app_version: str | None) -> bytes:
        """Return Chart.yaml as ``helm package --version --app-version`` writes it."""
        written = self._written
        if (version, app_version) not in written:
            fields = self.fields | {"version": version}
            if app_version:
                fields["appVersion"] = app_version
            if self.is_v1:
                fields.pop("dependencies", None)
            written[version, app_version] = _folded(yamlwrite.dump(fields, sort_keys=True))
        return written[version, app_version]

    @lazy
    def _written(self) -> dict[tuple[str, str | None], bytes]:
        """A diff assembles each chart again at every state of its series."""
        return {}


def _folded(text: str) -> bytes:
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    folded: str = yaml.emit(yaml.parse(text, loader), Dumper=dumper, width=80, allow_unicode=True)
    return folded.encode()


@lru_cache(maxsize=1024)
def read_metadata(chart_yaml: bytes, requirements: bytes | None, folder: str) -> Metadata:
    """Read and check Chart.yaml and requirements.yaml.

    `folder` is how errors name the chart's folder, with its final ``/``.
    """
    chart = declaring = _File(chart_yaml, f"{folder}Chart.yaml")
    fields = {"apiVersion": "v1", **chart.fields}
    if requirements is not None:
        extra = _File(requirements, f"{folder}requirements.yaml")
        fields |= extra.fields
        declaring = extra if "dependencies" in extra.fields else chart
    _check_identity(fields, chart)
    dependencies = _dependencies(fields, declaring)
    return Metadata(fields, fields["name"], fields["version"], dependencies)


def misread_versions(chart_yaml: bytes, label: str) -> dict[str, str]:
    """Return, by key, a message for each version that loses a digit for want of quotes.

    Helm reads ``appVersion: 1.20`` as a number, and packages it as ``"1.2"``.
    """
    file = _File(chart_yaml, label)
    found = {}
    for root in yamlnodes.compose(file.text, label)[:1]:
        for key in ("version", "appVersion"):
            node, read = root.find(key), file.fields.get(key)
            if node and read and not node.style and node.text != read:
                found[key] = f"{label}:{node.line}: Helm reads {key} {node.text} as {read}"
    return found


def _check_identity(fields: dict[str, Any], file: _File) -> None:
    for key in ("name", "version"):
        if key not in fields:
            raise file.error((key,), "is required")
    if re.search(r"[/\\]", fields["name"]) or fields["name"] in (".", ".."):
        raise file.error(("name",), f"cannot be {fields['name']!r}: it names a folder")
    if Version.parse(fields["version"]) is None:
        raise file.error(("version",), f"{fields['version']!r} is not a semantic version")
    if fields.get("type", "library") not in ("application", "library"):
        raise file.error(("type",), "must be application or library")


def _dependencies(fields: dict[str, Any], file: _File) -> tuple[Dependency, ...]:
    found: dict[str, Dependency] = {}
    for index, entry in enumerate(fields.get("dependencies", ())):
        entry.setdefault("repository", "")  # Helm writes this one even when it is empty.
        one = Dependency(*(entry.get(k, "") for k in ("name", "version", "repository", "alias")))
        path = "dependencies", index
        if not one.name:
            raise file.error(path, "needs a name")
        if not re.fullmatch(r"[A-Za-z0-9_-]*", one.alias):
            raise file.error((*path, "alias"), "may hold only letters, digits, - and _")
        if found.setdefault(one.alias or one.name, one) is not one:
            raise file.error(path, f"repeats the name or alias {one.alias or one.name!r}")
    return tuple(found.values())


class _File:
    def __init__(self, data: bytes, label: str) -> None:
        self.text = decode(data, label)
        self.label = label
        content = yamlread.load(self.text, label)
        self.fields: dict[str, Any] = {} if content is None else self.shaped(content, _CHART, ())

    def error(self, path: KeyPath, problem: str) -> ChartquiltError:
        roots = yamlnodes.compose(self.text, self.label)
        return ChartquiltError(
            f"{spell_path(path) or 'the file'} {problem}",
            file=self.label,
            line=roots[0].line_of(*path) if roots else None,
        )

    def shaped(self, value: Any, shape: Any, path: KeyPath) -> Any:
        if shape is object:
            return value
        if shape is str:
            return _sanitized(self.scalar(value, path))
        if shape is bool:
            return self.required(value, bool, path, "true or false")
        if isinstance(shape, list):
            items = enumerate(self.required(value, list, path, "a list"))
            return [self.shaped(item, shape[0], (*path, index)) for index, item in items]
        entries = self.required(value, dict, path, "a map")
        if shape is dict:
            return {key: self.scalar(item, (*path, key)) for key, item in entries.items()}
        # Go's JSON decoder matches field names in any case.
        known = {key.lower(): key for key in shape}
        fields = {
            name: self.shaped(item, shape[name], (*path, key))
            for key, item in sorted(entries.items())
            if item is not None and (name := known.get(key.lower()))
        }
        return {name: item for name, item in fields.items() if item}

    def required(self, value: Any, kind: type, path: KeyPath, words: str) -> Any:
        if not isinstance(value, kind):
            raise self.error(path, f"must be {words}")
        return value

    def scalar(self, value: Any, path: KeyPath) -> str:
        if isinstance(value, dict | list):
            raise self.error(path, "must be a single value")
        if isinstance(value, float) and abs(value) < 1e38:
            return _as_float32(value)
        return "" if value is None else scalars.spell(value)


def _as_float32(number: float) -> str:
    """Helm reads a bare ``1.10`` as a 32-bit number, and spells that: ``1.1``."""
    bits = struct.pack("f", number)
    spellings = (f"{number:.{digits}g}" for digits in range(6, 18))
    return next(text for text in spellings if struct.pack("f", float(text)) == bits)


def _sanitized(text: str) -> str:
    return "".join(filter(str.isprintable, re.sub(r"\s", " ", text)))
