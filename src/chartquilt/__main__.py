"""The entry point of ``chartquilt`` and ``python -m chartquilt``."""

import gc
import importlib
import sys
from types import ModuleType
from typing import Any


def main() -> None:
    gc.disable()  # Importing makes no garbage.
    _import_invoke()
    from chartquilt.tasks import ns, program

    gc.enable()
    program.run(ns, "chartquilt")


def _import_invoke() -> None:
    """For one test helper Invoke imports unittest.mock, and asyncio with it. Put that off."""
    name = "unittest.mock"

    def mock(*arguments: Any, **keywords: Any) -> Any:
        return importlib.import_module(name).Mock(*arguments, **keywords)

    stand_in = ModuleType(name)
    vars(stand_in)["Mock"] = mock
    if sys.modules.setdefault(name, stand_in) is stand_in:
        try:
            importlib.import_module("invoke")
        except ImportError:
            pass  # An Invoke that wants more of it is imported as usual.
        finally:
            del sys.modules[name]


if __name__ == "__main__":
    main()
