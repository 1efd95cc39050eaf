"""Flux's postBuild variables, substituted in kustomize's output by the real ``flux envsubst``."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.tools import binaries, process

_EXPRESSION = re.compile(r"\$\$|\$\{(?:(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})?")
_NAME = re.compile(r"(\$\{#?)(\w+)(:?[-=])?")
# flux reads variables from its environment, where one such as LD_PRELOAD must have no effect.
_PREFIX = "CHARTQUILT_VARIABLE_"
_LINE_END = "\ue000"


@dataclass(frozen=True)
class PostBuildVariables:
    """The variables that one Kustomization substitutes."""

    known: Mapping[str, str]
    encrypted: Collection[str] = ()
    is_complete: bool = True
    """False where the cluster may hold further ones."""
    keep_unknown: bool = False
    """Leave what is not known as it is written, as it may be no variable of Flux's at all."""


@dataclass
class Substituted:
    """This is a text after substitution, with the variables that had no value."""

    text: str
    unknown: list[str] = field(default_factory=list)
    """The variables whose value only the cluster has."""
    unset: list[str] = field(default_factory=list)
    """The variables that are set nowhere, and so become empty."""
    error: str | None = None


def stand_in(name: str) -> str:
    """Return the text for a variable whose value is not known. It is valid as a name or a host."""
    return f"unknown-{name.lower().replace('_', '-').strip('-')}"


def substitute(texts: Iterable[str], variables: PostBuildVariables, flux: str) -> list[Substituted]:
    """Return each of `texts` with its variables replaced."""
    results = [Substituted(text) for text in texts]
    values = {name: stand_in(name) for name in variables.encrypted} | dict(variables.known)
    expressions: dict[str, None] = {}
    for result in results:
        for expression in _EXPRESSION.findall(result.text):
            needed = [name for _, name, default in _NAME.findall(expression) if not default]
            missing = [name for name in needed if name not in variables.known]
            for name in missing:
                if name in variables.encrypted or not variables.is_complete:
                    result.unknown.append(name)
                    values[name] = stand_in(name)
                else:
                    result.unset.append(name)
            if not (variables.keep_unknown and (missing or expression == "$$")):
                expressions[expression] = None
    evaluated = _evaluate(list(expressions), values, flux)
    for result in results:
        used = [one for one in _EXPRESSION.findall(result.text) if one in expressions]
        if not variables.keep_unknown and (bad := [one for one in used if one not in evaluated]):
            result.error = f"Flux cannot substitute {bad[0][:60]!r}"
        result.text = _EXPRESSION.sub(lambda one: evaluated.get(one[0], one[0]), result.text)
    return results


def _evaluate(expressions: list[str], values: Mapping[str, str], flux: str) -> dict[str, str]:
    """Return what each expression comes to; one that Flux refuses is left out."""
    values = {name: value.replace("\n", "").replace("\0", "") for name, value in values.items()}
    plain = {one: one[2:-1] for one in expressions if re.fullmatch(r"\$\{[A-Za-z_]\w*\}", one)}
    results = {one: values.get(name, "") for one, name in plain.items()}
    if others := [one for one in expressions if one not in plain]:
        names = {name for one in others for _, name, _ in _NAME.findall(one)}
        env = {_PREFIX + name: values[name] for name in sorted(names) if name in values}
        key = cache.key("envsubst", binaries.flux(flux).version, others, env)
        results |= cache.memo(key, dict[str, str], lambda: _envsubst(others, env, flux))
    return results


def _envsubst(expressions: list[str], env: Mapping[str, str], flux: str) -> dict[str, str]:
    # The program reads line by line, so each expression gets one.
    lines = (_NAME.sub(rf"\1{_PREFIX}\2\3", one).replace("\n", _LINE_END) for one in expressions)
    text = "".join(f"{line}\n" for line in lines).encode()
    result = process.run([binaries.flux(flux).path, "envsubst"], input=text, env=env, check=False)
    output = result.text.replace(_PREFIX, "").split("\n")[:-1]
    if not result.status and len(output) == len(expressions):
        return {a: b.replace(_LINE_END, "\n") for a, b in zip(expressions, output, strict=True)}
    if "unknown command" in result.stderr:
        raise ChartquiltError("this flux program has no envsubst", next="use flux 2.3 or later")
    # The program stops at the first expression that it refuses, so halving finds the others.
    half = len(expressions) // 2
    if half == 0:
        return {}
    return _envsubst(expressions[:half], env, flux) | _envsubst(expressions[half:], env, flux)
