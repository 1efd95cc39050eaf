"""The API server, through lightkube. Objects go in and out as plain dicts."""

from __future__ import annotations

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx2
import lightkube
import msgspec
from lightkube.core import resource
from lightkube.core.resource_registry import resource_registry
from lightkube.generic_resource import GenericGlobalResource, GenericNamespacedResource
from lightkube.types import PatchType

from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.kube.apis import Object
from chartquilt.server.kubeconfig import Access
from chartquilt.tools.download import is_loopback
from chartquilt.yaml.data import dig_list, dig_map, dig_text

JSON = "application/json"

_SECONDS = 30
_VERDICT_SECONDS = 120
_VERBS = ["delete", "get", "global_list", "global_watch", "list", "patch", "post", "watch"]
# The server reports an unknown field, or a value that it cannot decode, as an internal error.
_UNREADABLE = re.compile("typed patch object|unable to convert unstructured object")


@dataclass(frozen=True)
class Kind:
    """A kind holds what the address of its objects is made of."""

    api_version: str
    name: str
    plural: str
    namespaced: bool = True


CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
CRD = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
ENDPOINTS = Kind("v1", "Endpoints", "endpoints")
EVENT = Kind("v1", "Event", "events")
HELM_RELEASE = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
JOB = Kind("batch/v1", "Job", "jobs")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
NAMESPACE = Kind("v1", "Namespace", "namespaces", False)
NODE = Kind("v1", "Node", "nodes", False)
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", False)


class Unreachable(ChartquiltError):
    """The server gave no answer, or one that says to try again."""


class Refused(ChartquiltError):
    """The server answered, and said no."""

    def __init__(self, message: str, *, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Reply:
    """The server's answer to one request, whether it says yes or no."""

    code: int
    content: bytes
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the server said yes."""
        return self.code < 300

    @property
    def body(self) -> Object:
        """Empty where the answer is not JSON."""
        try:
            return dig_map(msgspec.json.decode(self.content))
        except msgspec.DecodeError:
            return {}


def name_of(obj: Object) -> str:
    """Return the object's name; empty if it has none."""
    return dig_text(obj, "metadata", "name")


def namespace_of(obj: Object) -> str:
    """Return the object's namespace; empty if it names none."""
    return dig_text(obj, "metadata", "namespace")


def label_of(obj: Object) -> str:
    """Return ``Kind/name``."""
    return f"{dig_text(obj, 'kind')}/{name_of(obj)}"


def controller_of(obj: Object) -> Object:
    """Return the reference to the object that controls `obj`; empty if none does."""
    owners = dig_list(obj, "metadata", "ownerReferences")
    return next((owner for owner in owners if owner.get("controller")), {})


def condition(obj: Object, kind: str) -> Object:
    """Return the status condition of that type; empty if there is none."""
    found = dig_list(obj, "status", "conditions")
    return next((one for one in found if dig_text(one, "type") == kind), {})


def holds(obj: Object, kind: str) -> bool:
    """Return whether the object's status condition of that type is true."""
    return condition(obj, kind).get("status") == "True"


class Cluster:
    """A connection to one API server."""

    def __init__(self, access: Access) -> None:
        self.access = access
        # Like Helm, we reach a server on loopback without any proxy.
        local = is_loopback(urlsplit(access.server).hostname or "")
        try:
            self._client: Any = lightkube.Client(
                access.config,
                timeout=httpx2.Timeout(_SECONDS),
                field_manager="chartquilt",
                trust_env=not local,
            )
        except (lightkube.ConfigError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise UsageError(
                f"context {access.context!r} cannot be used: {error}", file=str(access.files[0])
            ) from None

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def send(
        self, method: str, path: str, body: Object | None = None, content_type: str = JSON
    ) -> Reply:
        """Make one plain request, for a caller that reads refusals and warnings."""
        # lightkube offers no such call, but its HTTP client has the address and the credentials.
        http: httpx2.Client = self._client._client._client
        with self._answer():
            reply = http.request(
                method,
                path,
                content=None if body is None else msgspec.json.encode(body),
                headers={"Content-Type": content_type},
                timeout=_VERDICT_SECONDS,
            )
        return Reply(reply.status_code, reply.content, tuple(reply.headers.get_list("Warning")))

    def get(self, kind: Kind, name: str) -> Object:
        """Return an object of a kind without namespaces; empty if there is none."""
        with self._answer(absent_is_fine=True):
            return dict(self._client.get(_class(kind), name))
        return {}

    def find(
        self, kind: Kind, namespace: str | None = None, labels: Mapping[str, Any] | None = None
    ) -> list[Object]:
        """Return the objects in `namespace`, or in all; none of a kind that the server lacks."""
        where = (namespace or "*") if kind.namespaced else None
        with self._answer(absent_is_fine=True):
            found = self._client.list(_class(kind), namespace=where, labels=labels)
            return [{"apiVersion": kind.api_version, "kind": kind.name, **one} for one in found]
        return []

    def watch(self, kind: Kind, fields: Mapping[str, Any]) -> Iterator[tuple[str, Object]]:
        """Yield what exists, as ``ADDED`` events, and then each change."""
        where = "*" if kind.namespaced else None
        with self._answer():
            yield from self._client.watch(_class(kind), namespace=where, fields=fields)

    def apply(self, kind: Kind, obj: Object, *, dry_run: bool = False) -> None:
        """Server-side apply, which refuses fields that the kind does not have."""
        body = {"apiVersion": kind.api_version, "kind": kind.name, **obj}
        self._patch(_class(kind), obj, body, PatchType.APPLY, force=True, dry_run=dry_run)

    def merge(self, kind: Kind, obj: Object, change: Object, part: str | None = None) -> None:
        """Merge `change` into `obj`, or into its subresource `part`, unless `obj` is outdated."""
        version = {"resourceVersion": dig_text(obj, "metadata", "resourceVersion")}
        body = {**change, "metadata": dig_map(change, "metadata") | version}
        self._patch(_class(kind, part), obj, body, PatchType.MERGE)

    def bind(self, pod: Object, node: str) -> None:
        """Assign `pod` to `node`, as the scheduler does."""
        identity = {"name": name_of(pod), "uid": pod["metadata"]["uid"]}
        binding = _class(POD, "binding")(
            apiVersion="v1", kind="Binding", metadata=identity, target={"name": node}
        )
        with self._answer():
            self._client.create(binding, name_of(pod), namespace=namespace_of(pod))

    def may_create(self, kind: Kind, namespace: str, account: str) -> bool:
        """Return whether the server's RBAC lets a ServiceAccount create `kind` in its own
        namespace.
        """
        action = {"verb": "create", "resource": kind.plural, "namespace": namespace}
        user = f"system:serviceaccount:{namespace}:{account}"
        review = _class(_REVIEW)(spec={"user": user, "resourceAttributes": action})
        with self._answer():
            return self._client.create(review)["status"]["allowed"] is True

    def delete_now(self, kind: Kind, obj: Object) -> None:
        """Delete `obj` without a grace period, if it is still there."""
        where = namespace_of(obj) or None
        with self._answer(absent_is_fine=True):
            self._client.delete(_class(kind), name_of(obj), namespace=where, grace_period=0)

    def kind_of(self, obj: Object, *, any_version: bool = False) -> Kind | None:
        """Return `obj`'s kind, if it is Kubernetes' own or one of the cluster's CRDs.

        With `any_version`, a custom kind comes in a version that the cluster serves.
        """
        version, name = dig_text(obj, "apiVersion"), dig_text(obj, "kind")
        try:
            known = resource_registry.load(version, name)
        except (lightkube.LoadResourceError, AttributeError, ValueError):
            for spec in (crd["spec"] for crd in self.find(CRD)):
                if (spec["group"], spec["names"]["kind"]) == (version.partition("/")[0], name):
                    served = [one["name"] for one in spec["versions"] if one["served"]]
                    version = f"{spec['group']}/{served[0]}" if any_version and served else version
                    return Kind(version, name, spec["names"]["plural"], spec["scope"] != "Cluster")
            return None
        namespaced = issubclass(known, resource.NamespacedResource)
        return Kind(version, name, known._api_info.plural, namespaced)

    def _patch(self, cls: type, obj: Object, body: Object, how: PatchType, **flags: bool) -> None:
        where = namespace_of(obj) or "default"
        with self._answer():
            self._client.patch(cls, name_of(obj), body, namespace=where, patch_type=how, **flags)

    @contextmanager
    def _answer(self, *, absent_is_fine: bool = False) -> Iterator[None]:
        server = self.access.server
        try:
            yield
        except lightkube.ApiError as error:
            code, message = error.status.code or 0, (error.status.message or "").strip()
            if code == 429 or (code >= 500 and not _UNREADABLE.search(message)):
                raise Unreachable(f"{server} is not available: {message}") from None
            if code == 401:
                message = f"{server} does not accept the user of context {self.access.context!r}"
            if code != 404 or not absent_is_fine:
                raise Refused(message or f"{server} answers {code}", code=code) from None
        except (httpx2.HTTPError, ssl.SSLError) as error:
            failure = ChartquiltError if "CERTIFICATE_VERIFY" in str(error) else Unreachable
            raise failure(f"cannot reach {server}: {error or type(error).__name__}") from None
        except lightkube.ConfigError as error:
            raise UsageError(f"context {self.access.context!r} cannot be used: {error}") from None
        except ValueError as error:
            raise ChartquiltError(f"{server} does not answer as Kubernetes does: {error}") from None


@cache
def _class(kind: Kind, part: str | None = None) -> type:
    """Return a lightkube resource class that leaves objects as dicts, and stays out of its
    registry.
    """
    group, _, version = kind.api_version.rpartition("/")
    definition = resource.ResourceDef(group, version, kind.name)
    info = resource.ApiInfo(definition, kind.plural, _VERBS, definition if part else None, part)
    base = GenericNamespacedResource if kind.namespaced else GenericGlobalResource
    return type(kind.name, (base,), {"_api_info": info})
