"""The entry point of ``chartquilt`` and ``python -m chartquilt``, and what makes it start soon."""

import dataclasses
import gc
import importlib
import sys
from collections.abc import Callable
from functools import cache, partial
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
    defer_dataclass_methods()
    from chartquilt.tasks import ns, program

    gc.freeze()
    gc.enable()
    program.run(ns, "chartquilt")


def defer_dataclass_methods() -> None:
    """Have the methods of our dataclasses compiled at their first call, which most never get.

    Before 3.13, Python compiles six for each class, one by one: a tenth of a cached build.
    """
    if create := getattr(dataclasses, "_create_fn", None):
        vars(dataclasses)["_create_fn"] = partial(_deferred, create)


def _deferred(create: Callable[..., Any], name: str, *source: Any, **context: Any) -> Any:
    compiled = partial(create, name, *source, **context)
    if not (context.get("globals") or {}).get("__name__", "").startswith("chartquilt."):
        return compiled()
    once = cache(compiled)

    def method(self: object, /, *arguments: Any, **keywords: Any) -> Any:
        for owner in type(self).__mro__:
            if vars(owner).get(name) is method:
                setattr(owner, name, once())
        return once()(self, *arguments, **keywords)

    method.__name__ = name
    return method


def import_invoke() -> None:
    """Import Invoke with a stand-in for each module of `_PUT_OFF`, which loads it when needed."""
    names = [name for name in _PUT_OFF if name not in sys.modules and "invoke" not in sys.modules]
    for name in names:
        sys.modules[name] = stand_in = ModuleType(name)
        setattr(stand_in, _PUT_OFF[name], partial(_call, name))
    try:
        own = vars(importlib.import_module("invoke"))
    except (ImportError, AttributeError):
        return  # An Invoke that wants more of them is imported as usual.
    finally:
        for name in names:
            del sys.modules[name]
    # It has asked for its own version, which is now looked up when somebody reads it.
    if "__version__" in own and own["__version__"] is None:
        del own["__version__"]
        own["__getattr__"] = _version


def _call(name: str, *arguments: Any, **keywords: Any) -> Any:
    function = getattr(importlib.import_module(name), _PUT_OFF[name])
    is_still_importing = isinstance(function, partial)
    return None if is_still_importing else function(*arguments, **keywords)


def _version(attribute: str) -> Any:
    if attribute != "__version__":
        raise AttributeError(f"module 'invoke' has no attribute {attribute!r}")
    return _call("importlib.metadata", "invoke")


if __name__ == "__main__":
    main()
