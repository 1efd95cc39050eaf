"""What pods wait for and no release makes."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Iterator

from chartquilt.kube.workloads import account_field, containers, pod_spec
from chartquilt.order.model import Model, Wait, enabled_first
from chartquilt.order.needs import Need
from chartquilt.order.parts import Part
from chartquilt.yaml.data import dig_list, dig_text

_PLURALS = {"Secret": "secrets", "ConfigMap": "configmaps"}
# Names within a release share long prefixes, so only a very close one is a likely slip.
_CLOSE = 0.85


def find_missing(model: Model) -> list[tuple[Wait, ...]]:
    """The waits for each thing that is missing."""
    written: dict[Need, list[Part]] = defaultdict(list)
    for parts in model.parts.values():
        for need, job in _written_by_jobs(parts):
            written[need].append(job)
    found: dict[Need, list[Wait]] = defaultdict(list)
    for part, waits in model.waits.items():
        for wait in waits:
            writers = (job for job in written.get(wait.sought, ()) if job is not part)
            if not wait.makers and not any(model.sees(part.key, job.key) for job in writers):
                found[wait.sought].append(wait)
    return [enabled_first(waits) for waits in found.values()]


def why_missing(model: Model, wait: Wait) -> str:
    """The end of a sentence that has just named the need."""
    sought = wait.sought
    near = next(iter(model.providers.find(sought)), None)
    if sought != wait.need:
        return "which selects no pod that stays up" + (f": {_unfit(near, wait)}" if near else "")
    if near:
        return f"which the install does not make: {_unfit(near, wait)}"
    own = [p.resource.name for p in model.parts[wait.part.key] if p.resource.kind == sought.kind]
    names = {*own, *model.providers.names_like(sought)} - {sought.name}
    close = difflib.get_close_matches(sought.name, names, 1, _CLOSE)
    return "which no release makes" + (f"; did you mean {close[0]!r}?" if close else "")


def _unfit(part: Part, wait: Wait) -> str:
    if part.is_hook and not part.release.runs_hooks():
        return f"{part.label} is a hook, and {part.release.name} sets install.disableHooks"
    if part.is_hook and (not part.timing.phases or part.resource.kind == "Pod"):
        return f"{part.label} is a {','.join(part.resource.hooks or ())} hook"
    if wait.running and not part.has_pods:
        return f"{part.label} has no replicas"
    return f"{part.label} belongs to {part.release.name}, which is disabled"


def _written_by_jobs(parts: tuple[Part, ...]) -> Iterator[tuple[Need, Part]]:
    """A Job is taken to make a Secret or ConfigMap if it may create one, and is told its name."""
    rights = set(_rights(parts))
    for job in parts if rights else ():
        if job.resource.kind == "Job" and job.timing.phases:
            spec = pod_spec(job.resource.body)
            account = dig_text(spec, account_field(spec)) or "default"
            for kind in (kind for kind in _PLURALS if (account, kind) in rights):
                yield from ((Need(kind, job.namespace, word), job) for word in argument_words(spec))


def _rights(parts: tuple[Part, ...]) -> Iterator[tuple[str, str]]:
    """Each ServiceAccount that these objects allow to create a kind, with that kind."""
    roles = {
        part.label: part.resource.body for part in parts if part.resource.kind.endswith("Role")
    }
    for binding in (p.resource.body for p in parts if p.resource.kind.endswith("RoleBinding")):
        label = f"{dig_text(binding, 'roleRef', 'kind')}/{dig_text(binding, 'roleRef', 'name')}"
        for rule in dig_list(roles.get(label), "rules"):
            if any(verb in ("create", "*") for verb in dig_list(rule, "verbs")):
                for kind, plural in _PLURALS.items():
                    if any(name in (plural, "*") for name in dig_list(rule, "resources")):
                        subjects = dig_list(binding, "subjects")
                        yield from ((dig_text(subject, "name"), kind) for subject in subjects)


def argument_words(spec: object) -> Iterator[str]:
    """The words that a pod is given in variables and arguments."""
    for _, container in containers(spec):
        yield from (dig_text(entry, "value") for entry in dig_list(container, "env"))
        for argument in (*dig_list(container, "command"), *dig_list(container, "args")):
            yield from str(argument).replace("=", " ").split()
