"""The rights that RBAC gives someone who did not have them before.

Whether one right covers another follows ``RuleAllows`` in Kubernetes'
plugin/pkg/auth/authorizer/rbac/rbac.go.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from chartquilt.install.messages import listed
from chartquilt.kube.shape import Key, Objects
from chartquilt.kube.workloads import account_field, pod_spec
from chartquilt.rules.privilege.pods import programs_of
from chartquilt.yaml.data import dig_list, dig_map, dig_text

_ROLES = "Role", "ClusterRole"
_BINDINGS = "RoleBinding", "ClusterRoleBinding"
RBAC_KINDS = (*_ROLES, *_BINDINGS)

_URL, _UNREAD = "(url)", "(unread)"
"""These stand for an API group: in the right to a URL, and to all of a role that is not at hand."""
_WIDER_ROLES = {
    "ClusterRole/view": ("ClusterRole/edit", "ClusterRole/admin"),
    "ClusterRole/edit": ("ClusterRole/admin",),
}


class _Right(NamedTuple):
    """One verb on one resource. Each part may be ``*``."""

    group: str
    resource: str
    verb: str = "*"
    name: str = ""
    """The only object that it is for; empty for all."""
    namespace: str | None = None
    """None for the whole cluster."""


_EVERYTHING = frozenset({_Right("*", "*"), _Right(_URL, "*")})


class _Access:
    """Who may do what in one version."""

    def __init__(self, objects: Objects, other: Objects) -> None:
        self.objects = objects
        self._other = other
        self.bindings = {key: body for key, body in objects.items() if key.kind in _BINDINGS}
        self.rights: dict[Key, set[_Right]] = defaultdict(set)
        """By subject."""
        for key, body in self.bindings.items():
            granted = self.granted_by(key)
            for subject in _subjects(key, body):
                self.rights[subject] |= granted
        self.programs: dict[Key, set[str]] = defaultdict(set)
        """The images that run as each account."""
        for key, body in objects.items():
            if pod_spec(body):
                self.programs[_account(key, body)] |= programs_of(pod_spec(body))

    def granted_by(self, binding: Key) -> set[_Right]:
        role = _role(binding, self.bindings[binding])
        if role in self.objects:
            rights = _rights_in(self.objects[role])
        elif role.label == "ClusterRole/cluster-admin":
            rights = set(_EVERYTHING)
        elif role in self._other:  # It is the application's own, and this version lacks it.
            rights = set()
        else:
            rights = {_Right(_UNREAD, role.label)}
        if binding.kind == "ClusterRoleBinding":
            return rights
        return {one._replace(namespace=binding.namespace) for one in rights if one.group != _URL}

    def held_by(self, subject: Key) -> set[_Right]:
        """Return the rights of a subject, with those of the groups that an account is in."""
        holders = [subject]
        if subject.kind == "ServiceAccount":
            groups = "authenticated", "serviceaccounts", f"serviceaccounts:{subject.namespace}"
            holders += [Key("Group", None, f"system:{group}") for group in groups]
        return {right for holder in holders for right in self.rights.get(holder, ())}


def rbac_gains(old: Objects, new: Objects) -> Iterator[tuple[Key, str]]:
    """Yield each role, binding and workload by which someone gains rights, with those in words."""
    before, after = _Access(old, new), _Access(new, old)
    gained = {subject: _gained_by(subject, before, after) for subject in after.rights}
    rights: dict[Key, set[_Right]] = defaultdict(set)
    gainers: dict[Key, list[str]] = defaultdict(list)
    for key, body in after.bindings.items():
        role, granted = _role(key, body), after.granted_by(key)
        for subject in _subjects(key, body):
            if own := granted & gained[subject]:
                was_bound = key in old and _role(key, old[key]) == role
                was_bound = was_bound and subject in _subjects(key, old[key])
                cause = role if was_bound and role in new else key
                rights[cause] |= own
                gainers[cause].append(subject.label)
    for key, own in rights.items():
        yield key, f"{listed(gainers[key])} {_in_words(own)}"
    yield from _role_gains(old, after, rights)
    yield from _account_gains(before, after)


def _gained_by(subject: Key, before: _Access, after: _Access) -> set[_Right]:
    """Return a subject's new rights. A new account is held against those that it may replace."""
    options = [_beyond(after.rights[subject], before.held_by(subject))]
    is_known = subject in before.objects or subject in before.rights or subject in before.programs
    if subject.kind != "ServiceAccount" or is_known:
        return options[0]
    for other, rights in before.rights.items():
        if other.kind != "ServiceAccount" or other in after.rights:
            continue
        ours, theirs = after.programs.get(subject, set()), before.programs.get(other, set())
        if ours & theirs or not (ours or theirs):
            moved = {
                one._replace(namespace=subject.namespace)
                for one in rights
                if one.namespace == other.namespace
            }
            options.append(_beyond(options[0], rights | moved))
    return min(options, key=len)


def _role_gains(old: Objects, after: _Access, reported: Iterable[Key]) -> Iterator[tuple[Key, str]]:
    """Yield the gains of roles whose holders are not at hand, as are those of an aggregate."""
    bound = {_role(key, body) for key, body in after.bindings.items()}
    gone = [body for key, body in old.items() if key.kind in _ROLES and key not in after.objects]
    for key, body in after.objects.items():
        if key.kind not in _ROLES or key in reported:
            continue
        gained: set[_Right] = set()
        holders = []
        for aggregate in _aggregates(body):
            earlier = [one for one in (old.get(key), *gone) if aggregate in _aggregates(one)]
            had = {right for one in earlier for right in _rights_in(one)}
            if own := _beyond(_rights_in(body), had):
                gained |= own
                holders.append(f"ClusterRole/{aggregate}")
        if not gained and key in old and key not in bound:
            gained, holders = _beyond(_rights_in(body), _rights_in(old[key])), ["its holders"]
        if gained:
            yield key, f"{listed(holders)} {_in_words(gained, says_where=False)}"


def _account_gains(before: _Access, after: _Access) -> Iterator[tuple[Key, str]]:
    """Yield the gains of workloads that change to an account which had more rights already."""
    for key, body in after.objects.items():
        if key not in before.objects or not pod_spec(body):
            continue
        was, now = _account(key, before.objects[key]), _account(key, body)
        if was == now:
            continue
        lasting = after.held_by(now) - _beyond(after.held_by(now), before.held_by(now))
        if gained := _beyond(lasting, before.held_by(was)):
            yield key, f"through {now.label} {_in_words(gained)}"


def _beyond(rights: set[_Right], had: set[_Right]) -> set[_Right]:
    """Return those of `rights` that none of `had` covers."""
    return {right for right in rights - had if had.isdisjoint(_covering(right))}


def _covering(right: _Right) -> Iterator[_Right]:
    """Yield every right that includes `right`."""
    groups, resources = [right.group, "*"], [right.resource, "*"]
    if right.group == _URL:
        groups = [_URL]
        resources += [f"{right.resource[:end]}*" for end in range(len(right.resource) + 1)]
    elif right.group == _UNREAD:
        resources += _WIDER_ROLES.get(right.resource, ())
    elif "/" in right.resource:
        resources.append(f"*/{right.resource.partition('/')[2]}")
    parts = groups, resources, (right.verb, "*"), (right.name, ""), (right.namespace, None)
    for group, resource, verb, name, namespace in product(*parts):
        yield _Right(group, resource, verb, name, namespace)


def _rights_in(role: Any) -> set[_Right]:
    rights = set()
    for rule in dig_list(role, "rules"):
        groups, resources, verbs, names, urls = (
            [str(item or "") for item in dig_list(rule, field)]
            for field in ("apiGroups", "resources", "verbs", "resourceNames", "nonResourceURLs")
        )
        for group, resource, verb, name in product(groups, resources, verbs, names or [""]):
            rights.add(_Right(group, resource, verb, name))
        rights |= {_Right(_URL, url, verb) for url, verb in product(urls, verbs)}
    for selector in dig_list(role, "aggregationRule", "clusterRoleSelectors"):
        rights.add(_Right(_UNREAD, f"the roles that match {json.dumps(selector, sort_keys=True)}"))
    return rights


def _aggregates(role: Any) -> list[str]:
    """Return the ClusterRoles that take in a role's rules, by the usual label."""
    if dig_text(role, "kind") != "ClusterRole":
        return []
    labels = dig_map(role, "metadata", "labels")
    named = (key for key in labels if "aggregate-to-" in key and dig_text(labels, key) == "true")
    return [key.partition("aggregate-to-")[2] for key in named]


def _role(binding: Key, body: Any) -> Key:
    kind, name = (dig_text(body, "roleRef", field) for field in ("kind", "name"))
    return Key(kind, binding.namespace if kind == "Role" else None, name)


def _subjects(binding: Key, body: Any) -> list[Key]:
    subjects = []
    for subject in dig_list(body, "subjects"):
        kind, name = dig_text(subject, "kind"), dig_text(subject, "name")
        namespace = None
        if kind == "ServiceAccount":
            namespace = dig_text(subject, "namespace") or binding.namespace
        elif kind == "User" and name.startswith("system:serviceaccount:") and name.count(":") == 3:
            kind, (namespace, name) = "ServiceAccount", name.split(":")[2:]
        subjects.append(Key(kind, namespace, name))
    return subjects


def _account(workload: Key, body: Any) -> Key:
    spec = pod_spec(body)
    name = dig_text(spec, account_field(spec)) or "default"
    return Key("ServiceAccount", workload.namespace, name)


def _in_words(rights: set[_Right], *, says_where: bool = True) -> str:
    """Return such as ``get/list on pods; create on jobs.batch, in the namespace shop``."""
    verbs: dict[str, set[str]] = defaultdict(set)
    unread = set()
    for right in rights:
        if right.group == _UNREAD:
            unread.add(f"the rights of {right.resource}")
            continue
        what = right.resource if right.group in ("", _URL) else f"{right.resource}.{right.group}"
        verbs[f"{what} named {right.name}" if right.name else what].add(right.verb)
    resources: dict[str, list[str]] = defaultdict(list)
    for what in sorted(verbs):
        resources["/".join(sorted(verbs[what]))].append(what)
    parts = [*sorted(unread), *(f"{verb} on {listed(on)}" for verb, on in resources.items())]
    if {right._replace(namespace=None) for right in rights} >= {_Right("*", "*")}:
        parts = ["every right"]
    text = "; ".join(parts[:4]) + ("; and more" if parts[4:] else "")
    namespaces = {right.namespace for right in rights}
    if not says_where:
        return text
    if None in namespaces:
        return f"{text}, in the whole cluster"
    return f"{text}, in the namespace {listed(sorted(map(str, namespaces)))}"
