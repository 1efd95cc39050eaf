"""The import paths of version 0.1.0. The package's ``__init__`` asks here for what it cannot find.

`table` says where each module and name went, and which parameters and attributes were renamed.
`adapters` has what no longer exists in its old form. Nothing else imports this package.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

from chartquilt.compat import table

_TOP = "chartquilt."


def find_module(name: str) -> ModuleSpec | None:
    old = name.removeprefix(_TOP)
    if old not in table.MODULES:
        return None
    is_package = any(other.startswith(f"{old}.") for other in table.MODULES)
    return ModuleSpec(name, _OldModule(), is_package=is_package)  # type: ignore[arg-type]


def find_name(module: str, name: str) -> Any:
    old = module.removeprefix(_TOP)
    home = table.NAMES.get(old, {}).get(name)
    # The modules of a package that moved are found one by one.
    is_module = f"{old}.{name}" in table.MODULES
    if home is None and table.MODULES.get(old) and not is_module and not name.startswith("__"):
        home = f"{table.MODULES[old]}:{name}"
    if home is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    _restore_members()
    found = _load(home)
    renamed = table.RENAMED.get(home)
    return _with_old_parameters(found, renamed) if renamed and inspect.isfunction(found) else found


class _OldModule:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(find_name, module.__name__)


def _load(home: str) -> Any:
    module, _, name = home.partition(":")
    return getattr(importlib.import_module(_TOP + module), name)


@functools.cache
def _restore_members() -> None:
    """Give classes their old members in place, as our own code also makes and returns them."""
    for home, renamed in table.RENAMED.items():
        if inspect.isclass(kind := _load(home)):
            members = {"__init__": _with_old_parameters(kind.__init__, renamed)}
            for old, new in renamed.items():
                is_method = inspect.isfunction(getattr(kind, new, None))
                members[old] = getattr(kind, new) if is_method else property(attrgetter(new))
            for name, member in members.items():
                setattr(kind, name, member)
    importlib.import_module(f"{__name__}.adapters").restore_members()


def _with_old_parameters(function: Callable[..., Any], renamed: Mapping[str, str]) -> Any:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        # dataclasses.replace passes the new name too, with the value that is to be replaced.
        moved = {renamed[old]: keywords.pop(old) for old in renamed if old in keywords}
        return function(*arguments, **keywords | moved)

    signature, old_of = inspect.signature(function), {new: old for old, new in renamed.items()}
    parameters = [p.replace(name=old_of.get(p.name, p.name)) for p in signature.parameters.values()]
    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return call
