"""The entry point of ``chartquilt`` and ``python -m chartquilt``."""

import gc
import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

_PUT_OFF = {
    "unittest.mock": "Mock",
    "invoke.vendor.yaml": "safe_load",
    "importlib.metadata": "version",
}
"""What Invoke imports for one function each. Together they take a quarter of a cached build."""


def main() -> None:
    gc.disable()  # Importing makes no garbage.
    import_invoke()
    from chartquilt.tasks import ns, program

    gc.enable()
    program.run(ns, "chartquilt")


def import_invoke() -> None:
    """Import Invoke with a stand-in for each module of `_PUT_OFF`, which loads it when called."""
    names = [name for name in _PUT_OFF if name not in sys.modules and "invoke" not in sys.modules]
    for name in names:
        sys.modules[name] = stand_in = ModuleType(name)
        setattr(stand_in, _PUT_OFF[name], partial(_call, name))
    try:
        importlib.import_module("invoke")
    except (ImportError, AttributeError):
        pass  # An Invoke that wants more of them is imported as usual.
    finally:
        for name in names:
            del sys.modules[name]


def _call(name: str, *arguments: Any, **keywords: Any) -> Any:
    if name == "importlib.metadata" and not hasattr(sys.modules["invoke"], "__version__"):
        return "3"  # Invoke asks for its own version at once; our program never shows it.
    return getattr(importlib.import_module(name), _PUT_OFF[name])(*arguments, **keywords)


if __name__ == "__main__":
    main()
