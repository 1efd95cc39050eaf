"""What StarlingX asks of metadata.yaml. Keys that it does not know pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from chartquilt.application import METADATA, Application
from chartquilt.base.errors import ChartquiltError
from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, Location
from chartquilt.starlingx.rules.bundle.python_yaml import python_yaml_problems
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import KeyPath, dig, spell_path

Problems = Iterator[tuple[KeyPath, str]]
Shape = Callable[[Any, KeyPath], Problems]


def _scalar(wanted: str, fits: Callable[[Any], object]) -> Shape:
    def check(value: Any, path: KeyPath) -> Problems:
        if not fits(value):
            yield path, f"must be {wanted}, not {value!r}"

    return check


def _matching(wanted: str, pattern: str) -> Shape:
    return _scalar(wanted, lambda value: isinstance(value, str) and re.fullmatch(pattern, value))


def _one_of(*words: str) -> Shape:
    return _matching(f"one of {', '.join(words)}", "|".join(words))


def _compiles(value: Any) -> bool:
    try:
        re.compile(value)
    except (re.error, TypeError, OverflowError, RecursionError):
        return False
    return True


def _map(required: tuple[str, ...] = (), others: Shape | None = None, **keys: Shape) -> Shape:
    def check(value: Any, path: KeyPath) -> Problems:
        if not isinstance(value, dict):
            yield path, "must be a map"
            return
        yield from (((*path, key), "is required") for key in required if value.get(key) is None)
        for key, item in value.items():
            shape = keys.get(key, others)
            if shape and item is not None:
                yield from shape(item, (*path, key))
            elif shape and key not in required:
                yield (*path, key), "is empty; give it a value, or remove the key"

    return check


def _list(shape: Shape | None = None) -> Shape:
    def check(value: Any, path: KeyPath) -> Problems:
        if not isinstance(value, list):
            yield path, "must be a list"
        elif shape:
            for index, item in enumerate(value):
                yield from shape(item, (*path, index))

    return check


def _dependency(value: Any, path: KeyPath) -> Problems:
    if isinstance(value, list) and len(value) < 2:
        yield path, "must list at least two alternatives"
    yield from (_list(_APP) if isinstance(value, list) else _APP)(value, path)


def _k8s_upgrades(value: Any, path: KeyPath) -> Problems:
    needs = {"timing": "auto_update", "auto_update": "timing"}
    required = tuple(key for key, other in needs.items() if dig(value, other))
    yield from _map(required, auto_update=_BOOL, timing=_one_of("pre", "post"))(value, path)


_TEXT = _matching("text (quote a number)", r"(?s).*")
_NAME = _matching("text of 1 to 255 characters (quote a number)", r".{1,255}")
_BOOL = _scalar("true or false", lambda v: re.fullmatch("true|false|yes|no|[yn10]", str(v).lower()))
_REGEX = _scalar("a regular expression (quote a number)", _compiles)
_VERSION = _matching('a quoted version such as "1.32"', r"v?\d\.\d+(\.\d+)?")
_APP = _map(
    ("name", "version", "action"),
    name=_TEXT,
    version=_REGEX,
    action=_one_of("warn", "ignore", "error", "apply"),
)
_TRIGGER = _map(type=_TEXT, filter_field=_TEXT, filters=_list())
_METADATA = _map(
    ("app_name", "app_version", "supported_k8s_version"),
    app_name=_NAME,
    app_version=_NAME,
    supported_k8s_version=_map(("minimum",), minimum=_VERSION, maximum=_VERSION),
    behavior=_map(
        platform_managed_app=_BOOL,
        desired_state=_TEXT,
        evaluate_reapply=_map(triggers=_list(_TRIGGER)),
    ),
    upgrades=_map(auto_update=_BOOL, update_failure_no_rollback=_BOOL, from_versions=_list(_REGEX)),
    downgrades=_map(auto_downgrade=_BOOL),
    k8s_upgrades=_k8s_upgrades,
    helm_repo=_TEXT,
    supported_releases=_map(others=_list(_TEXT)),
    dependent_apps=_list(_dependency),
    dependent_parent_exceptions=_list(_map(("version",), name=_TEXT, version=_REGEX)),
    **{"class": _one_of("critical", "storage", "discovery", "optional", "reporting")},
)


def metadata_findings(application: Application) -> Iterator[Finding]:
    if METADATA not in application.files:
        yield Finding(
            f"{METADATA} is missing\n"
            "StarlingX refuses the upload unless it is given --app-name and --app-version",
            locations=(Location(METADATA),),
        )
        return
    try:
        data = yamlread.load(application.files[METADATA].data, METADATA, scalars.python)
    except ChartquiltError as error:
        yield Finding(f"{METADATA} is {error.message}", locations=(Location(METADATA, error.line),))
        return
    for path, problem in _METADATA(data, ()):
        message = f"{METADATA}: {spell_path(path) or 'the file'} {problem}"
        yield Finding(message, locations=(locator.in_member(application, METADATA, path),))
    for line, what, severity in python_yaml_problems(application.files[METADATA].data):
        message = f"StarlingX cannot read {METADATA}: it refuses {what}"
        yield Finding(message, severity=severity, locations=(Location(METADATA, line),))
    if application.plugins and application.metadata.get("disabled_charts", []) is None:
        location = locator.in_member(application, METADATA, ("disabled_charts",))
        yield Finding(f"{METADATA}: disabled_charts must be a list", locations=(location,))
    for root in locator.roots_of(application.files[METADATA].data)[:1]:
        releases = root.find("supported_releases")
        for key, _ in releases.pairs if releases else ():
            if not key.style and not isinstance(scalars.python(key.text), str):
                message = f"{METADATA}: the release {key.text} in supported_releases must be quoted"
                yield Finding(message, locations=(Location(METADATA, key.line),))
