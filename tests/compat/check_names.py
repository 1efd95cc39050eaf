"""Print each line of a list of names that no longer holds. In it, `name=` has a default."""

import importlib
import inspect
import sys
from pathlib import Path


def problem(found, listed):
    """Why a call in the `listed` form would fail or mean something else."""
    now = [p for p in inspect.signature(found).parameters.values() if p.name != "self"]
    by_name = {p.name: p for p in now}
    old, positional = [], True
    for index, word in enumerate(filter(None, listed.split(", "))):
        name = word.strip("*=")
        positional = positional and not word.startswith("*")
        if word == "*":
            continue
        old.append(name)
        if name not in by_name:
            return f"lacks {name}"
        if positional and (now[index].name != name or now[index].kind is now[index].KEYWORD_ONLY):
            return f"has moved {name}"
        if word.endswith("=") and by_name[name].default is inspect.Parameter.empty:
            return f"requires {name}"
    named = [p for p in now if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    added = [p.name for p in named if p.name not in old and p.default is p.empty]
    return f"requires {added[0]}" if added else None


def main(file):
    for line in Path(file).read_text().splitlines():
        if not line.startswith(" "):
            module = line
            continue
        name, bracket, parameters = line.strip().partition("(")
        try:
            found = importlib.import_module(module)
            for step in name.split("."):
                found = getattr(found, step)
            why = problem(found, parameters[:-1]) if bracket else None
        except (ImportError, AttributeError):
            why = "is gone"
        if why:
            print(f"{module}:{line.strip()} {why}")


if __name__ == "__main__":
    main(sys.argv[1])
