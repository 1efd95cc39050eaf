"""Render the built-in templates, the user's versions of them, and hand-written *.j2 files."""

from __future__ import annotations

import posixpath
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.text import decode
from chartquilt.base.tree import Tree
from chartquilt.yaml import scalars, write as yamlwrite

SUFFIX = ".j2"

_SHARED = Path(__file__).with_name("templates")
_DEFAULT_OUTPUT = Path(__file__).parents[2] / "starlingx" / "templates"


class Templates:
    """Templates by name: the shared ones, an output's in `built_in`, and the user's in `folder`."""

    def __init__(self, own: Tree, folder: str, built_in: Path = _DEFAULT_OUTPUT) -> None:
        paths = [*_SHARED.glob("*.j2"), *built_in.glob("*.j2")]
        self._sources = {path.name: (path.read_bytes(), path.name) for path in paths}
        for name, file in own.items():
            label = posixpath.join(folder, name)
            if name in self._sources or name.startswith("_"):
                self._sources[name] = file.data, label
            elif not name.startswith(".") and name.endswith((SUFFIX, ".yaml")):
                raise _unknown(name, label, sorted({path.name for path in paths}))
        self._environment = ImmutableSandboxedEnvironment(
            loader=jinja2.FunctionLoader(self._load),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters["quote"] = _quote
        # The same inputs must give the same bytes.
        del self._environment.filters["random"], self._environment.globals["lipsum"]

    def label(self, name: str) -> str:
        """Return the file name by which errors refer to the template `name`."""
        return self._sources[name][1]

    def render(self, name: str, variables: Mapping[str, Any]) -> str:
        """Render the template `name`. Any failure becomes an error with its line."""
        try:
            return self._environment.get_template(name).render(variables)
        except ChartquiltError:
            raise
        except Exception as error:  # A template's expressions can raise whatever Python's can.
            raise self._error(error, name) from None

    def render_file(self, data: bytes, label: str, variables: Mapping[str, Any]) -> str:
        """Render a hand-written file, which errors call `label`."""
        name = f"./{label}"
        self._sources[name] = data, label
        return self.render(name, variables)

    def _load(self, name: str) -> tuple[str, str, None] | None:
        if name not in self._sources:
            return None
        data, label = self._sources[name]
        return decode(data, label), label, None

    def _error(self, error: Exception, name: str) -> ChartquiltError:
        labels = {label for _, label in self._sources.values()}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in labels]
        file, line = (frames[-1].filename, frames[-1].lineno) if frames else (self.label(name), 0)
        if isinstance(error, jinja2.TemplateNotFound):
            cause = f"there is no template {error.name!r}"
        else:
            cause = getattr(error, "message", None) or str(error) or type(error).__name__
        return ChartquiltError(f"the template does not render: {cause}", file=file, line=line)


def _quote(value: Any) -> str:
    if isinstance(value, bool | None):
        return yamlwrite.quote(scalars.spell(value))
    return yamlwrite.quote(str(value))


def _unknown(name: str, label: str, known: list[str]) -> UsageError:
    return UsageError(
        f"no built-in template has this name{did_you_mean(name, known)}",
        file=label,
        details=[f"the templates are {', '.join(known)}"],
        next="rename the file; one that is only included starts with _",
    )
