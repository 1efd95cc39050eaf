"""What the API server says of an object, read from its answer into fields and messages."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chartquilt.base.text import shorten
from chartquilt.kube.apis import Object
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text, spell_path

_UNDECODABLE = re.compile(r"(?s)typed patch object(?: \(.*?\))?: (?:errors:\n)?(.*)")
_GO_FIELD = re.compile(r"into Go struct field [\w.]*?\.([a-z][\w.]*) of type")
_UNKNOWN = re.compile(r'unknown field \\?"(.*?)\\?"')
_GO_VALUE = re.compile(r"&(?:value\.valueUnstructured)?\{(?:Value:)?(.*)\}")
_VALUE = re.compile(r"(?s)^(Invalid value|Unsupported value|Duplicate value): (.*)")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_STEP = re.compile(r'\[((?:"(?:[^"\\]|\\.)*"|[^\]])*)\]|\.?([^.\[]+)')
# Which ports and addresses are free is no property of the object.
_ALLOCATION = re.compile("already allocated|failed to allocate|range is full")
# The target may have turned on what is off by default, such as scaling to zero.
_FEATURE_GATE = re.compile(r"(?i)feature[- ]?gate|^spec\.minReplicas: Invalid value: 0:")
_LONGEST_VALUE = 80


@dataclass(frozen=True)
class Objection:
    """One thing that the server holds against an object."""

    path: KeyPath
    """The field, as far as the server names one."""
    message: str
    is_refusal: bool = True
    """False where the server drops the field, or where the target may well accept it."""
    of_schema: bool = False
    """Whether a field is unknown or of the wrong type."""
    of_pod: bool = False
    """Whether the server accepts the workload, and refuses the pods that it makes."""

    @property
    def sentence(self) -> str:
        """The objection as a finding words it."""
        if self.of_pod:
            return f"the API server will refuse its pods: {self.message}"
        return f"the API server refuses it: {self.message}" if self.is_refusal else self.message

    def concerns(self, path: KeyPath) -> bool:
        """Return whether `path` is this field, lies within it, or holds it."""
        shared = min(len(path), len(self.path))
        return path[:shared] == self.path[:shared]


@dataclass(frozen=True)
class ServerVerdict:
    """A verdict is all that the server holds against one object."""

    objections: tuple[Objection, ...] = ()
    is_complete: bool = True
    """False where the server could not read the object, and so checked no further."""
    is_update: bool = False
    """Whether the object was judged as a change to its old version."""

    def clears(self, *paths: KeyPath) -> bool:
        """Return whether the server has checked these fields, and has nothing against them."""
        return self.is_complete and not any(o.concerns(p) for o in self.objections for p in paths)


def read_verdict(
    body: Object, code: int, status: Object, warnings: Sequence[str]
) -> ServerVerdict | None:
    """Read the verdict from the answer to a request that sent `body`.

    None where it says nothing about `body`.
    """
    message, reason = dig_text(status, "message"), dig_text(status, "reason")
    if code == 404 or _ALLOCATION.search(message):
        return None
    dropped = [
        Objection(path, f"{spell_path(path)} is unknown, and is dropped", False, True)
        for warning in warnings
        for name in _UNKNOWN.findall(warning)
        for path in [field_path(body, name)]
    ]
    # The server looks for an object of that name only once it has found no fault.
    if code < 300 or reason == "AlreadyExists":
        return ServerVerdict(tuple(dropped))
    causes = [c for c in dig_list(status, "details", "causes") if dig_text(c, "message")]
    if reason == "Invalid" and causes:
        found = {one.path: one for one in reversed([*_invalid(body, causes)])}
        complete = "were not checked" not in message
        return ServerVerdict((*reversed(found.values()), *dropped), complete)
    if undecodable := _UNDECODABLE.search(message):
        lines = undecodable[1].strip().splitlines()
        return ServerVerdict(tuple(_undecodable(body, line.strip()) for line in lines), False)
    field = _GO_FIELD.search(message)
    message = re.sub(r'^\S+ (".*?" )?is forbidden: ', "", message) or f"it answers {code}"
    path = field_path(body, field[1]) if field else ()
    return ServerVerdict((Objection(path, _cut(message), of_schema=bool(field)),), False)


def field_path(body: Object, text: str) -> KeyPath:
    """Return the path that the server spells as ``spec.ports[0]``, ``data[a.b]`` or
    ``.env[name="A"]``.

    It ends at the first step that `body` lacks.
    """
    path: list[str | int] = []
    value: Any = body
    while text and (step := _STEP.match(text)):
        key: str | int | None = step[2] if step[1] is None else step[1]
        end = step.end()
        if isinstance(value, list):
            key = _index(value, step[1] or "")
        elif not isinstance(value, dict):
            break
        elif step[1] is None:
            # A key may hold dots, and a pod template's labels are named without `metadata`.
            rest = text.removeprefix(".")
            fitting = [k for k in value if rest == k or rest.startswith((f"{k}.", f"{k}["))]
            if fitting:
                key = max(fitting, key=len)
                end = len(text) - len(rest) + len(key)
            elif key in ("labels", "annotations") and "metadata" in value:
                key, end = "metadata", 0
        if key is None:
            break
        path.append(key)
        value, text = dig(value, key), text[end:]
    return tuple(path)


def _index(items: list[Any], selector: str) -> int | None:
    if selector.isdecimal():
        return int(selector)
    wanted = re.findall(rf"(\w+)=({_QUOTED.pattern}|[^,]*)", selector)
    if not wanted:
        return None
    for index, item in enumerate(items):
        # A key that the item leaves out has its default in the selector.
        if all(dig(item, k) is None or dig_text(item, k) == v.strip('"') for k, v in wanted):
            return index
    return None


def _invalid(body: Object, causes: list[Object]) -> Iterator[Objection]:
    for cause in causes:
        field, message = dig_text(cause, "field").removeprefix("<nil>"), cause["message"]
        if "were not checked" in message and len(causes) > 1:
            continue
        path = field_path(body, field)
        if message.startswith("Not found") and _mounts_own_volume(body, path):
            continue  # The server has refused that volume, and then forgets it.
        if given := _VALUE.match(message):
            value, rest = _split_value(given[2])
            path += _key_of(dig(body, *path), value)
            hidden = len(value) > _LONGEST_VALUE or value[:1] in "{[" or "{" in value
            hidden |= body.get("kind") == "Secret" and path[:1] in [("data",), ("stringData",)]
            message = ": ".join(filter(None, [given[1], "" if hidden else value, rest]))
        # A refused change to a pod ends with a diff of its whole spec.
        message = _cut(message.partition("\n")[0])
        message = f"{field}: {message}" if field else message
        if _FEATURE_GATE.search(message):
            yield Objection(
                path, f"without a feature gate, the server refuses it: {message}", False
            )
        else:
            yield Objection(path, message)


def _mounts_own_volume(body: Object, path: KeyPath) -> bool:
    """Return whether `path` is the name in a container's mount of a volume that the pod has."""
    if path[-3:-2] not in [("volumeMounts",), ("volumeDevices",)]:
        return False
    volumes = dig_list(body, *path[:-5], "volumes")
    return any(dig(volume, "name") == dig(body, *path) for volume in volumes)


def _split_value(text: str) -> tuple[str, str]:
    """Return the value that a cause quotes, which may be a whole Go struct, and the reason after
    it.
    """
    depth = 0
    for token in re.finditer(rf"{_QUOTED.pattern}|[{{\[(]|[}}\])]|: ", text):
        if token[0] in "{[(":
            depth += 1
        elif token[0] in "}])":
            depth -= 1
        elif token[0] == ": " and depth <= 0:
            return text[: token.start()], text[token.end() :]
    return text, ""


def _key_of(pairs: Any, quoted: str) -> KeyPath:
    """For a bad label, the server names the map, and quotes the key or its value."""
    for key, value in dig_map(pairs).items():
        if quoted in (json.dumps(key), json.dumps(value)) and isinstance(value, str):
            return (key,)
    return ()


def _undecodable(body: Object, line: str) -> Objection:
    field, _, problem = line.partition(": ") if line.startswith(".") else ("", "", line)
    secret = body.get("kind") == "Secret"
    problem = _GO_VALUE.sub(lambda m: "another type" if secret else m[1][:_LONGEST_VALUE], problem)
    message = _cut(f"{field.removeprefix('.')}: {problem}" if field else problem)
    return Objection(field_path(body, field), message, of_schema="duplicate" not in problem)


def _cut(message: str) -> str:
    return shorten(" ".join(message.split()), 700)
