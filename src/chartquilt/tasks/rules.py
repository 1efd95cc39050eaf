"""The task that lists and explains the rules."""

from __future__ import annotations

from chartquilt.tasks.command import command, emit


@command("rules", {"rule": "Print the manual entry of the rule with this id."}, builds=False)
def rules(rule: str | None = None) -> None:
    """List every rule, or explain one: what it finds, why that matters, and the cure."""
    from chartquilt import manual

    emit(manual.listing() if rule is None else manual.entry(rule))
