"""One run of the server: put the surroundings and the old objects in place, and judge the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from chartquilt.base import parallel
from chartquilt.kube.apis import Object
from chartquilt.kube.workloads import pod_template_path
from chartquilt.server.client import Reply
from chartquilt.server.plane import Plane
from chartquilt.server.sender import Sender
from chartquilt.server.submission import Submission
from chartquilt.server.surroundings import (
    CRD,
    POLICY_KINDS,
    Surroundings,
    by_name,
    defines,
    group_and_kind,
)
from chartquilt.server.verdict import ServerVerdict, read_verdict
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

_ENFORCE = "pod-security.kubernetes.io/enforce"
# Once it exists, the server would hand the requests for a whole group to a pod that is not there.
_NEVER_MADE = ("APIService",)
# An old version of these would bear on the verdicts of the new objects.
_NO_OLD_VERSION = (*_NEVER_MADE, *POLICY_KINDS, "Namespace", "LimitRange")


def judge_on(
    plane: Plane, surroundings: Surroundings, submissions: Sequence[Submission]
) -> list[ServerVerdict | None]:
    """Return a verdict for each submission; None where the server does not serve its kind."""
    return _Session(Sender(plane), surroundings, submissions).run()


class _Session:
    def __init__(
        self, sender: Sender, surroundings: Surroundings, submissions: Sequence[Submission]
    ) -> None:
        self._sender = sender
        self._surroundings = surroundings
        self._submissions = submissions
        self._namespaces = by_name(one.body for one in surroundings.of_kind("Namespace"))
        self._limited = {one.namespace for one in surroundings.of_kind("LimitRange")}
        self._policies = surroundings.of_kind(*POLICY_KINDS)

    def run(self) -> list[ServerVerdict | None]:
        everything = [*self._surroundings.objects, *self._submissions]
        used = {group_and_kind(one.body) for one in everything}
        crds = by_name(one.body for one in self._surroundings.of_kind(CRD))
        self._make_namespaces({one.namespace for one in everything})
        crds = {name: crd for name, crd in crds.items() if defines(crd) in used}
        earlier = (one.old.body for one in self._submissions if one.old)
        crds |= by_name(body for body in earlier if body.get("kind") == CRD)
        self._sender.define(crds.values())
        for one in self._surroundings.objects:
            if one.body.get("kind") not in (CRD, "Namespace", *POLICY_KINDS, *_NEVER_MADE):
                self._sender.create(one, dry_run=False)
        olds = parallel.in_threads(
            self._make_old, self._submissions, "making the old objects", extra=1
        )
        pairs = list(enumerate(zip(self._submissions, olds, strict=True)))
        verdicts = {n: self._judge(*pair) for n, pair in pairs if pair[0].body.get("kind") == CRD}
        self._sender.define(c for c in self._surroundings.updated_crds if defines(c) in used)
        self._enforce_policies()
        rest = [(n, pair) for n, pair in pairs if n not in verdicts]
        found = parallel.in_threads(
            lambda it: self._judge(*it[1]), rest, "asking the server", extra=1
        )
        verdicts |= {n: verdict for (n, _), verdict in zip(rest, found, strict=True)}
        return [verdicts[n] for n, _ in pairs]

    def _make_namespaces(self, used: set[str]) -> None:
        """Make each namespace in `used`.

        Whether it is made in time is the order model's question.
        """

        def make(name: str) -> None:
            bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for body in (self._namespaces.get(name, bare), bare):
                if self._sender.create(Submission(body, ""), dry_run=False).ok:
                    return

        parallel.in_threads(make, sorted(used - {""}), "making namespaces", extra=1)

    def _enforce_policies(self) -> None:
        """The server takes policies up within a second. A last one of ours shows when it has."""
        if not self._policies:
            return
        *marker, forbidden = _marker_policy()
        made = [self._sender.create(one, dry_run=False).ok for one in (*self._policies, *marker)]
        if all(made[-len(marker) :]):
            self._sender.wait_until(
                lambda: not self._sender.create(forbidden, dry_run=True).ok, "take up its policies"
            )

    def _make_old(self, one: Submission) -> Reply | None:
        if one.old is None or one.body.get("kind") in _NO_OLD_VERSION:
            return None
        is_made = one.body.get("kind") == CRD
        reply = (
            self._sender.read(one.old) if is_made else self._sender.create(one.old, dry_run=False)
        )
        if reply.ok and group_and_kind(one.body) == ("", "PersistentVolumeClaim"):
            # Only a claim that is bound may grow.
            size = dig_map(reply.body, "spec", "resources", "requests")
            return self._sender.set_status(one.old, {"phase": "Bound", "capacity": size})
        # Only what an update needs is kept, so that memory does not grow with the objects' size.
        return reply if one.replaces or not reply.ok else replace(reply, content=b"")

    def _judge(self, one: Submission, old: Reply | None) -> ServerVerdict | None:
        # The old object may have been there already, as one of target.objects.
        is_update = old is not None and (old.ok or old.code == 409)
        if old and is_update:
            reply = self._sender.try_update(one, old.body)
        else:
            reply = self._sender.create(one, dry_run=True)
        verdict = _read(one.body, reply)
        if verdict and reply.ok and (pod := self._pod_of(one)):
            verdict = self._with_pod(verdict, one, pod)
        if verdict and one.old and old and not is_update:
            return _without(verdict, _read(one.old.body, old))
        return verdict and replace(verdict, is_update=is_update)

    def _pod_of(self, one: Submission) -> Submission | None:
        """Return a pod as the workload's controller would make it, where the server might refuse
        one.
        """
        path, kind = pod_template_path(one.body), one.body["kind"]
        if not path or kind == "PodTemplate":
            return None
        level = dig(self._namespaces.get(one.namespace), "metadata", "labels", _ENFORCE)
        guarded = level not in (None, "privileged") or one.namespace in self._limited
        # The server does not validate a StatefulSet's pod template as it does the others'.
        if kind != "StatefulSet" and not (guarded or self._policies):
            return None
        template = dig_map(one.body, *path)
        spec = dig_map(template, "spec")
        names = [
            dig_text(claim, "metadata", "name")
            for claim in dig_list(one.body, "spec", "volumeClaimTemplates")
        ]
        claims = {n: {"name": n, "persistentVolumeClaim": {"claimName": "claim"}} for n in names}
        volumes = [claims.pop(dig_text(v, "name"), v) for v in dig_list(spec, "volumes")]
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {k: dig_map(template, "metadata", k) for k in ("labels", "annotations")}
            | {"name": "pod"},
            "spec": spec | {"volumes": [*volumes, *claims.values()]},
        }
        return Submission(pod, one.namespace, server_side=False)

    def _with_pod(self, verdict: ServerVerdict, one: Submission, pod: Submission) -> ServerVerdict:
        of_pod = _read(pod.body, self._sender.create(pod, dry_run=True)) or ServerVerdict()
        template = pod_template_path(one.body) or ()
        objections = [
            replace(found, path=(*template, *(found.path or ["spec"])), of_pod=True)
            for found in of_pod.objections
            if found.is_refusal
        ]
        return replace(verdict, objections=(*verdict.objections, *objections))


def _read(body: Object, reply: Reply) -> ServerVerdict | None:
    return read_verdict(body, reply.code, {} if reply.ok else reply.body, reply.warnings)


def _without(verdict: ServerVerdict, earlier: ServerVerdict | None) -> ServerVerdict:
    """What the server held against the old object too is not the change's doing."""
    known = {one.message for one in earlier.objections} if earlier else set()
    return replace(
        verdict, objections=(*(o for o in verdict.objections if o.message not in known),)
    )


def _marker_policy() -> list[Submission]:
    """Return a policy, its binding, and the one object that they forbid."""
    name, api = "chartquilt-marker", "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    rule |= {"resources": ["namespaces"], "resourceNames": [name]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    parts: list[tuple[str, str, Object]] = [
        (api, POLICY_KINDS[0], policy),
        (api, POLICY_KINDS[1], binding),
        ("v1", "Namespace", {}),
    ]
    return [
        Submission({"apiVersion": v, "kind": kind, "metadata": {"name": name}, "spec": spec}, "")
        for v, kind, spec in parts
    ]
