"""A plan as a tree, as JSON and as a Mermaid graph."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import msgspec

from chartquilt.base.text import count, printable
from chartquilt.install.plan import Link, Plan, PlannedObject, PlannedRelease, Stage, release_id

TreeNode = tuple[str, Sequence["TreeNode"]]

_STATES = {
    "deadlock": "DEADLOCK",
    "blocked": "never ready",
    "unrendered": "does not render",
    "unchecked": "not checked",
}
# Mermaid's default maxEdges and maxTextSize, beyond which it draws nothing.
_MOST_EDGES, _MOST_TEXT = 500, 50_000


def as_json(plan: Plan) -> str:
    data = {"format": 1, **msgspec.to_builtins(plan)}
    if not plan.problems:
        del data["problems"]
    return msgspec.json.format(msgspec.json.encode(data), indent=2).decode() + "\n"


def as_tree(plan: Plan) -> str:
    links: dict[str, list[Link]] = defaultdict(list)
    for link in plan.edges:
        links[link.source].append(link)
    profile = f", profile {plan.profile}" if plan.profile else ""
    lines = [f"Install order for Helm {plan.helm} on {count(plan.nodes, 'node')}{profile}"]
    labels = _labels(plan)
    for release in plan.releases:
        stages = [_stage(release, stage, links) for stage in release.stages]
        lines += ["", f"{release.wave}. {_title(release, labels[release.id])}", *_drawn(stages)]
    for deadlock in plan.deadlocks:
        lines += ["", f"deadlock in {deadlock.release}: {deadlock.message}"]
        lines += [f"  {line}" for line in deadlock.details]
    return "".join(printable(line.replace("\n", " ")) + "\n" for line in lines)


def as_mermaid(plan: Plan) -> str:
    """Every step; for a plan too large for Mermaid, the releases alone."""
    text = _Flowchart(plan).detailed()
    if len(text) > _MOST_TEXT or len(re.findall(r"[-.=]->|==>", text)) > _MOST_EDGES:
        return _Flowchart(plan).outline()
    return text


FORMATS: Mapping[str, Callable[[Plan], str]] = {
    "tree": as_tree,
    "json": as_json,
    "mermaid": as_mermaid,
    "text": as_tree,
}


def _labels(plan: Plan) -> dict[str, str]:
    """Each release's name by its id; ``namespace/name`` where two share a name."""
    uses = Counter(release.name for release in plan.releases)
    return {one.id: one.id if uses[one.name] > 1 else one.name for one in plan.releases}


def _title(release: PlannedRelease, label: str) -> str:
    after = f", after {', '.join(release.depends_on)}" if release.depends_on else ""
    return label + after + _notes(release)


def _notes(release: PlannedRelease) -> str:
    notes = ["disabled" if release.disabled else "", _STATES.get(release.state, "")]
    return "".join(f" [{note}]" for note in notes if note)


def _stage_title(release: PlannedRelease, stage: Stage) -> str:
    if stage.name != "apply":
        return f"{stage.name} hooks"
    if not release.waits:
        return "apply, without waiting"
    return "apply, and wait" + ("" if release.waits_for_jobs else " for all but Jobs")


def _stage(release: PlannedRelease, stage: Stage, links: Mapping[str, list[Link]]) -> TreeNode:
    branches: list[TreeNode] = [
        (_step_title(step), [(_wait(release, link), ()) for link in links.get(step.id, ())])
        for step in stage.steps
    ]
    if stage.others:
        branches.append((count(stage.others, "other object" if branches else "object"), ()))
    return _stage_title(release, stage), branches


def _step_title(step: PlannedObject) -> str:
    notes = []
    if step.weight is not None:
        notes.append(f"weight {step.weight}")
    elif step.awaited:
        notes.append("awaited")
    if step.deleted:
        notes.append("then deleted")
    if step.stuck:
        notes.append("stuck")
    return f"{step.object} ({', '.join(notes)})" if notes else step.object


def _wait(release: PlannedRelease, link: Link) -> str:
    others = dict.fromkeys(release_id(target) for target in link.targets)
    names = [other.partition("/")[2] for other in others if other != release.id]
    text = f"needs {link.need}" + (f" of {' or '.join(names)}" if names else "")
    return text + ("" if link.targets else " [missing]") + (" [DEADLOCK]" if link.in_loop else "")


def _drawn(branches: Sequence[TreeNode]) -> Iterator[str]:
    for number, (text, children) in enumerate(branches, 1):
        fork, stem = ("└─ ", "   ") if number == len(branches) else ("├─ ", "│  ")
        yield fork + text
        yield from (stem + line for line in _drawn(children))


class _Flowchart:
    """A Mermaid flowchart. Arrows point forward in time, towards what waits."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.labels = _labels(plan)
        self.names: dict[str, str] = {}
        self.lines: dict[str, None] = {"flowchart TD": None}

    def detailed(self) -> str:
        blocks = [line for release in self.plan.releases for line in self._release(release)]
        for link in self.plan.edges:
            for target in link.targets:
                known = target in self.names
                self._arrow(target if known else self._outside(target), link.source, link)
            if not link.targets:
                self._arrow(self._box(link.need, f"{link.need} [missing]"), link.source, link)
        head, *rest = self.lines
        return "\n".join([head, *blocks, *rest]) + "\n"

    def outline(self) -> str:
        self.lines["  %% Too large to show each step; choose releases with --release."] = None
        for release in self.plan.releases:
            self._box(release.id, self.labels[release.id] + _notes(release))
        for link in self.plan.edges:
            for target in link.targets:
                source = release_id(link.source)
                if source != release_id(target) and (link.via == "dependsOn" or link.in_loop):
                    self._arrow(self._outside(target), source, link)
        return "\n".join(self.lines) + "\n"

    def _release(self, release: PlannedRelease) -> Iterator[str]:
        title = self.labels[release.id] + _notes(release)
        yield f"  subgraph {self._name(release.id)}[{_quoted(title)}]"
        previous = None
        for stage in release.stages:
            name = self._name(f"{release.id}/{stage.name}")
            yield f"    subgraph {name}[{_quoted(_stage_title(release, stage))}]"
            for step in stage.steps:
                yield f"      {self._name(step.id)}[{_quoted(_step_title(step))}]"
            hooks = [step for step in stage.steps if step.weight is not None and step.awaited]
            for first, then in pairwise(hooks):
                yield f"      {self._name(first.id)} --> {self._name(then.id)}"
            yield "    end"
            if previous:
                yield f"    {previous} --> {name}"
            previous = name
        yield "  end"

    def _outside(self, target: str) -> str:
        id = release_id(target)
        return self._box(id, id.partition("/")[2])

    def _box(self, id: str, text: str) -> str:
        if id not in self.names:
            self.lines[f"  {self._name(id)}[{_quoted(text)}]"] = None
        return id

    def _arrow(self, before: str, after: str, link: Link) -> None:
        arrow = "==>|deadlock|" if link.in_loop else "-->" if link.via == "dependsOn" else "-.->"
        self.lines[f"  {self.names[before]} {arrow} {self.names[after]}"] = None

    def _name(self, id: str) -> str:
        return self.names.setdefault(id, f"n{len(self.names)}")


def _quoted(text: str) -> str:
    """Mermaid reads HTML and Markdown in a label, but not in its entity codes."""
    safe = re.sub(r"[^A-Za-z0-9 ,./()\[\]=-]", lambda match: f"#{ord(match[0])};", text)
    return f'"{safe}"'
