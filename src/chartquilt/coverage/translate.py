"""Write the calls of a template as terms, with as few kinds of term as will do."""

from __future__ import annotations

from functools import reduce

from chartquilt.coverage.terms import Guard, Term, choice, const, get

_CONSTANTS = {"true": True, "false": False, "nil": None}
_SYNONYMS = {"tuple": "list", "push": "append", "coalesce": "or"}


def translate(name: str, arguments: list[Term], method: tuple[str, ...]) -> Term:
    """Return the term for a call. A method has no `name`; `method` holds the fields up to it."""
    if name.startswith("must") and name[4:5].isupper():
        name = name[4].lower() + name[5:]
    name, count = _SYNONYMS.get(name, name), len(arguments)
    if name in _CONSTANTS:
        return const(_CONSTANTS[name])
    if not name and method[-1:] == ("Has",) and count == 2:
        return get(Term("input", data=("apis",)), arguments[1])
    if name == "lookup" and count == 4:
        return get(Term("input", data=("lookups",)), arguments[1])
    if name in ("index", "get") and count:
        return reduce(get, arguments)
    if name == "hasKey" and count == 2:
        return Term("present", (get(*arguments),))
    if name == "dig" and count > 2:
        found = reduce(get, arguments[:-2], arguments[-1])
        return choice([Guard(Term("present", (found,)))], found, arguments[-2])
    if name == "ternary" and count == 3:
        return choice([Guard(arguments[2])], *arguments[:2])
    if name == "default" and count == 2:
        name, arguments = "or", arguments[::-1]
    if name in ("and", "or") and count:
        term = arguments[-1]
        for first in reversed(arguments[:-1]):
            if name == "or":
                term = choice([Guard(first)], first, term)
            else:
                term = choice([Guard(first)], term, first)
        return term
    if name in ("all", "any") and count:
        truth = Guard(translate("and" if name == "all" else "or", arguments, ()))
        return choice([truth], const(True), const(False))
    return Term(name, tuple(arguments))
