"""What stands on the server while objects are judged, because it bears on their verdicts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from chartquilt.kube.apis import Object
from chartquilt.server.submission import Submission
from chartquilt.yaml.data import dig_map, dig_text

CRD = "CustomResourceDefinition"
POLICY_KINDS = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
SURROUNDING_KINDS = CRD, "Namespace", "LimitRange"

_SET_BY_SERVER = "creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"


@dataclass(frozen=True)
class Surroundings:
    """These are the objects that stand on the server while others are judged."""

    objects: tuple[Submission, ...] = ()
    """Of two with one identity, the later counts."""
    updated_crds: tuple[Object, ...] = ()
    """The CRDs that an upgrade adds or changes, once the old objects are made."""

    def of_kind(self, *kinds: str) -> list[Submission]:
        """Return the objects that have one of `kinds`."""
        return [one for one in self.objects if one.body.get("kind") in kinds]


def as_written(body: Object) -> Object:
    """Return an object that was read from a cluster, without what that cluster's server added."""
    metadata = {k: v for k, v in dig_map(body, "metadata").items() if k not in _SET_BY_SERVER}
    metadata.pop("ownerReferences", None)  # Without its owner, it would be collected as garbage.
    return {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}


def by_name(bodies: Iterable[Object]) -> dict[str, Object]:
    """Return the objects by their names. Of two with one name, the last counts."""
    return {dig_text(body, "metadata", "name"): body for body in bodies}


def group_and_kind(body: Object) -> tuple[str, str]:
    """Return the object's API group, which is empty for the core group, and its kind."""
    return dig_text(body, "apiVersion").rpartition("/")[0], dig_text(body, "kind")


def defines(crd: Object) -> tuple[str, str]:
    """Return the group and kind of a CRD's objects."""
    return dig_text(crd, "spec", "group"), dig_text(crd, "spec", "names", "kind")
