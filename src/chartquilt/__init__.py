"""Patch upstream Helm charts and package them as a validated FluxCD application.

Python callers use `chartquilt.api`. A module or name of version 0.1.0 that is no longer where it
was is looked up in `chartquilt.compat`, which is loaded only then.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

__version__ = "0.1.0"

_COMPAT = f"{__name__}.compat"


class _OldNamesLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def old_name(name: str) -> object:
            if name.startswith("_"):
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return importlib.import_module(_COMPAT).find_name(self.name, name)

        super().exec_module(module)
        if not hasattr(module, "__path__"):
            vars(module).setdefault("__getattr__", old_name)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(f"{__name__}.") or name.startswith(_COMPAT):
            return None
        spec = PathFinder.find_spec(name, path)
        # A folder without a loader is what an upgrade of a checkout leaves: only __pycache__.
        if spec is None or spec.origin is None:
            old: ModuleSpec | None = importlib.import_module(_COMPAT).find_module(name)
            return old
        if type(spec.loader) is SourceFileLoader:
            spec.loader = _OldNamesLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder)
