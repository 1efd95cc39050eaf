"""A scalar in overrides changes its type or value on the way to Helm.

**Warning.** A scalar in overrides reaches the templates as something else. Three YAML libraries may
read it on the way: StarlingX rewrites static overrides, kustomize reads a HelmRelease's inline
`values`, and Helm reads the result.

- `no`, `on`, `y`, also as a key (files) arrives as a boolean. Write `true` or `false`; for text, as
  below.
- `"Off"`, `"yes"` (static overrides, which lose these quotes) arrives as a boolean. Set it in the
  HelmRelease's `values`, or patch the chart's default.
- `off`, for a boolean (inline) arrives as text, which counts as true. Write `false`.
- `0640` (static overrides) arrives as 640, not 416. Write `416`.
- `1.10`, `089`, `12e34` (anywhere) arrives as `1.1`, `89`, `1.2e+35`. Quote it.
- `10485760` (where a template prints it) arrives as `1.048576e+07`. Quote it.
- `2024-01-02` (inline) arrives as `2024-01-02T00:00:00Z`. Quote it.

The chart's default shows what is meant: `yes` passes where that is a boolean, and `0.50` where it
is a number.

```text
image.tag: Helm reads 1.10 as the number 1.1; quote it
```

Cure: write the scalar as the finding says, or quote it.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from chartquilt.base.text import decode
from chartquilt.charts.packaged import PackagedChart
from chartquilt.charts.reads import chart_reads
from chartquilt.checks import locator
from chartquilt.checks.about import about_release, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.gotemplate.reads.unread import unread
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.values import Layer
from chartquilt.yaml import scalars
from chartquilt.yaml.data import KeyPath, dig, dig_map, spell_path
from chartquilt.yaml.nodes import Node

_DATE = r"\d{4}-\d\d-\d\d"
# Most files have no such word, and then need not be parsed.
_SUSPECT = re.compile(
    rf"""(?<![\w./])(?:y|n|yes|no|on|off|0\d+|\d+\.\d*0|[\d.]+e[-+]?\d+|\d{{7,}}|{_DATE})
    ["']?\ *(?:$|[\r:,\]}}\#])""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


@rule("yaml-type", __doc__, per_release=True)
def yaml_type(app: Installation) -> list[Finding]:
    rewriter = app.platform.name if app.platform.rewrites_static_overrides else ""
    return each_release(app, lambda rendered: _changed_scalars(rendered, rewriter), rewriter)


def _changed_scalars(rendered: Rendered, rewriter: str) -> Iterator[Finding]:
    """Check the overrides of one release. `rewriter` names what rewrites the static ones."""
    release = rendered.release
    assert release.chart is not None
    defaults = release.chart.defaults
    for layer in release.values.layers:
        is_static = layer.kind == "file" and layer.file.endswith("static-overrides.yaml")
        rewrites = f"{rewriter} rewrites static overrides" if rewriter and is_static else ""
        for path, node, is_key in _scalars(layer):
            default = dig(defaults, *path)
            problem = (
                _key(node, layer, rewrites)
                if is_key
                else _value(node, layer, rewrites, default, rendered)
            )
            if problem and _is_read(release.chart, release.values.data, path):
                message = f"{spell_path(path)}: {problem}"
                yield about_release(release, locator.in_layer(layer, path), message, "warning")


def _is_read(chart: PackagedChart, values: dict[str, Any], path: KeyPath) -> bool:
    return not any(path[: len(top)] == top for top in unread(values, chart_reads(chart, values)))


def _scalars(layer: Layer) -> Iterator[tuple[KeyPath, Node, bool]]:
    """Each suspect key and value, once however many aliases it has."""
    text = decode(layer.text, layer.file)
    roots = locator.roots_of(layer.text) if _SUSPECT.search(text) else []
    root = (
        roots[0].find("spec", "values")
        if roots and layer.kind == "inline"
        else next(iter(roots), None)
    )
    seen = set()
    for path, node in root.walk() if root else ():
        keys = [((*path, key.text), key, True) for key, _ in node.pairs]
        for at, scalar, is_key in [(path, node, False)] if node.kind == "scalar" else keys:
            is_tagged = text[scalar.start : scalar.start + 1] == "!"
            if _SUSPECT.fullmatch(scalar.text) and scalar.start not in seen and not is_tagged:
                seen.add(scalar.start)
                yield at, scalar, is_key


def _key(node: Node, layer: Layer, rewrites: str) -> str | None:
    """Return the problem of a key that Helm reads as a boolean, if it is one."""
    read = scalars.helm(node.text)
    if not isinstance(read, bool) or layer.kind == "inline" or (node.style and not rewrites):
        return None
    return f"Helm reads this key as {scalars.spell(read)}; {_keep_as_text(rewrites)}"


def _keep_as_text(rewrites: str) -> str:
    if rewrites:
        return f"{rewrites} without the quotes, so set it in the HelmRelease's own values"
    return "quote it"


def _value(node: Node, layer: Layer, rewrites: str, default: Any, rendered: Rendered) -> str | None:
    """Return how a value changes on its way to a template; None if it arrives as it was meant."""
    text, read = node.text, scalars.helm(node.text)
    if isinstance(read, bool):
        return _word(node, layer, rewrites, default)
    if node.style:
        return None
    if isinstance(read, str):
        is_date = layer.kind == "inline" and re.fullmatch(_DATE, text)
        return f"kustomize turns {text} into {text}T00:00:00Z; quote it" if is_date else None
    if re.fullmatch(r"0[0-7]+", text):
        if rewrites and read != int(text):
            return (
                f"{rewrites} with {text} as {int(text)}, where Helm would read {read}; "
                f"write {read}, or quote it"
            )
        is_text = isinstance(default, str)
        return f"Helm reads {text} as the number {read}; quote it" if is_text else None
    assert read is not None
    printed = _as_go_prints(read)
    if text.isdigit() and text[0] != "0":
        if int(float(read)) != read:
            return f"Helm rounds {text} to {int(float(read))}; quote it"
        shows = printed.encode() in _output(rendered)
        return f"the chart prints {text} as {printed}; quote it" if shows else None
    # Nobody writes 1.0 for its zero, unless the chart has a version there.
    if re.fullmatch(r"\d+\.0", text) and not isinstance(default, str):
        return None
    if type(default) in (int, float):
        return None
    return f"Helm reads {text} as the number {printed}; quote it"


def _word(node: Node, layer: Layer, rewrites: str, default: Any) -> str | None:
    """Return the problem of a word such as ``yes`` or ``off``, which Helm reads as a boolean."""
    text, read = node.text, scalars.spell(scalars.helm(node.text))
    if layer.kind == "inline":
        is_switch = not node.style and isinstance(default, bool)
        return (
            f"kustomize makes {text} text, which counts as true; write {read}"
            if is_switch
            else None
        )
    if isinstance(default, bool) or (node.style and not rewrites):
        return None
    if node.style:
        return f'"{text}" reaches Helm as {read}: {_keep_as_text(rewrites)}'
    return f"Helm reads {text} as {read}; write {read}. If text is meant, {_keep_as_text(rewrites)}"


def _as_go_prints(number: float) -> str:
    """Return a number as a template prints it, such as ``1e+06``. Helm holds each as a float64."""
    exact = Decimal(repr(float(number))).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    return f"{exact.scaleb(-exact.adjusted()):f}e{exact.adjusted():+03d}"


def _output(rendered: Rendered) -> bytes:
    """Return all the text of a release's objects, with the data of Secrets decoded too."""
    parts = [msgspec.json.encode([resource.body for resource in rendered.resources])]
    for secret in (resource for resource in rendered.resources if resource.kind == "Secret"):
        for value in dig_map(secret.body, "data").values():
            with suppress(ValueError):
                parts.append(base64.b64decode(str(value)))
    return b"\n".join(parts)
