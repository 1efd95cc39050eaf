"""Send objects of any kind to the throw-away server, by the requests that Helm makes."""

from __future__ import annotations

import ipaddress
import re
import time
from collections.abc import Callable, Iterable
from urllib.parse import quote

import msgspec

from chartquilt.base import cache, parallel, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import turn
from chartquilt.kube.apis import Object
from chartquilt.server import client
from chartquilt.server.client import JSON, Kind, Reply
from chartquilt.server.plane import SERVICE_RANGES, Plane
from chartquilt.server.submission import Submission, client_side_patch
from chartquilt.server.surroundings import defines
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text, merge

_APPLY = "application/apply-patch+yaml"
_MERGE = "application/merge-patch+json"
_API_VERSION = re.compile(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*")
_BUSY = re.compile("etcdserver: request timed out|context deadline|[Tt]imeout")
_NOT_SENT = Reply(404, b"")
_LARGEST_REQUEST = 3 * 1024 * 1024
_TOO_LARGE = Reply(413, b'{"message": "it is larger than the 3 MiB that a request may have"}')
_PATIENCE_SECONDS = 120


class Sender:
    """Knows the address of each kind that the server has, the CRDs that it defines included."""

    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._builtin: dict[str, dict[str, Kind]] = {}
        self._custom: dict[tuple[str, str], dict[str, Kind]] = {}

    def create(self, one: Submission, *, dry_run: bool) -> Reply:
        """Create the object. Under server-side apply, this also updates one that exists."""
        if one.server_side and client.name_of(one.body):
            # An apply refuses unknown fields anyway. Strict only parses it a second time.
            return self._send("PATCH", one, "force=true&fieldValidation=Ignore", dry_run, _APPLY)
        is_named = client.name_of(one.body) or dig(one.body, "metadata", "generateName")
        return self._send("POST", one, "", dry_run) if is_named else _NOT_SENT

    def try_update(self, one: Submission, live: Object) -> Reply:
        """Send a dry run of the change from `one.old`, which the server holds as `live`."""
        assert one.old is not None
        if one.server_side:
            return self.create(one, dry_run=True)
        if one.replaces:
            version = {"resourceVersion": dig_text(live, "metadata", "resourceVersion")}
            whole = Submission(merge(one.body, {"metadata": version}), one.namespace)
            return self._send("PUT", whole, "", True)
        patch = Submission(client_side_patch(one.old.body, one.body), one.namespace)
        return self._send("PATCH", patch, "", True, _MERGE)

    def read(self, one: Submission) -> Reply:
        """Ask the server for its copy of the object."""
        address = self._address(one.body, one.namespace, named=True)
        return self._request("GET", address) if address else _NOT_SENT

    def set_status(self, one: Submission, status: Object) -> Reply:
        """Merge `status` into the status of the server's copy."""
        address = self._address(one.body, one.namespace, named=True)
        return self._request("PATCH", f"{address}/status", {"status": status}, _MERGE)

    def define(self, crds: Iterable[Object]) -> None:
        """Create or update CRDs, and return once the server uses those that it accepts."""

        def one(crd: Object) -> None:
            # The status repeats the categories, and so shows when this version is taken up.
            mark = f"c{cache.key(crd)[:16]}"
            # No pod is there to answer a conversion webhook.
            spec = dig_map(crd, "spec") | {"conversion": {"strategy": "None"}}
            marked = merge(crd | {"spec": spec}, {"spec": {"names": {"categories": [mark]}}})
            if self.create(Submission(marked, ""), dry_run=False).ok:
                self._await_crd(marked, mark)

        parallel.in_threads(one, crds, "defining kinds", extra=2)

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Return once `condition` holds. At the limit, say that the server did not do `what`."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            self._plane.check()
            if time.monotonic() > deadline:
                raise ChartquiltError(f"the API server did not {what} in {_PATIENCE_SECONDS} s")
            time.sleep(0.05)

    def _await_crd(self, crd: Object, mark: str) -> None:
        live = Object()

        def is_settled() -> bool:
            live.update(self.read(Submission(crd, "")).body)
            clashes = client.condition(live, "NamesAccepted").get("status") == "False"
            current = dig(live, "status", "acceptedNames", "categories") == [mark]
            return clashes or (current and client.holds(live, "Established"))

        self.wait_until(is_settled, f"take up {client.label_of(crd)}")
        if client.holds(live, "Established"):
            (group, name), spec = defines(crd), live["spec"]
            served = [f"{group}/{one['name']}" for one in spec["versions"] if one["served"]]
            kinds = {
                api: Kind(api, name, spec["names"]["plural"], spec["scope"] != "Cluster")
                for api in served
            }
            for api, kind in kinds.items():
                listing = f"/apis/{api}/{kind.plural}?limit=1"
                self.wait_until(lambda: self._request("GET", listing).code != 404, f"serve {api}")  # noqa: B023
            self._custom[group, name] = kinds

    def _kind(self, body: Object) -> Kind | None:
        api, name = dig_text(body, "apiVersion"), dig_text(body, "kind")
        if (custom := self._custom.get((api.rpartition("/")[0], name))) is not None:
            return custom.get(api)
        if not _API_VERSION.fullmatch(api):
            return None
        with turn((id(self), api)):
            if api not in self._builtin:
                listed = dig_list(self._request("GET", _root(api)).body, "resources")
                self._builtin[api] = {
                    one["kind"]: Kind(api, one["kind"], one["name"], one["namespaced"])
                    for one in listed
                    if "/" not in one["name"] and "patch" in one["verbs"]
                }
        return self._builtin[api].get(name)

    def _address(self, body: Object, namespace: str, *, named: bool) -> str | None:
        kind, name = self._kind(body), client.name_of(body)
        if kind is None:
            return None
        address = _root(kind.api_version)
        if kind.namespaced:
            if not _is_path_segment(namespace):
                return None
            address += f"/namespaces/{quote(namespace)}"
        address += f"/{kind.plural}"
        if named:
            if not _is_path_segment(name):
                return None
            address += f"/{quote(name)}"
        return address

    def _send(
        self,
        method: str,
        one: Submission,
        query: str,
        dry_run: bool,
        content_type: str = JSON,
    ) -> Reply:
        address = self._address(one.body, one.namespace, named=method != "POST")
        if address is None:
            return _NOT_SENT
        body = _with_local_addresses(one.body)
        if isinstance(body.get("metadata"), dict):
            body = body | {
                "metadata": {k: v for k, v in body["metadata"].items() if k != "namespace"}
            }
        # The server would hang up on such a request before it has read it.
        if len(msgspec.json.encode(body)) > _LARGEST_REQUEST:
            return _TOO_LARGE
        parameters = ["fieldManager=helm"]
        if query:
            parameters.append(query)
        if dry_run:
            parameters.append("dryRun=All")
        return self._request(method, f"{address}?{'&'.join(parameters)}", body, content_type)

    def _request(
        self,
        method: str,
        address: str,
        body: Object | None = None,
        content_type: str = JSON,
    ) -> Reply:
        """An answer that only says that the server is busy is no verdict, so it is asked again."""
        for pause in (0.2, 1, 3, 0):
            if settings.current().run.stopped.is_set():
                raise ChartquiltError("stopped")
            try:
                reply = self._plane.cluster.send(method, address, body, content_type)
            except client.Unreachable:
                self._plane.check()
                if pause:
                    continue  # The server may have closed a connection that lay idle.
                raise
            said = dig_text(reply.body, "message") if reply.code >= 429 else ""
            busy = reply.code == 500 and "typed patch" not in said and _BUSY.search(said)
            if reply.code not in (401, 429, 502, 503, 504) and not busy:
                return reply
            time.sleep(pause)
        raise ChartquiltError(f"the throw-away API server fails: {said or reply.code}")


def _is_path_segment(name: str) -> bool:
    """Return whether Helm's client would send `name`: it must not change what an address means."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _with_local_addresses(body: Object) -> Object:
    """Return a Service with each fixed address moved into this server's range: the target has its
    own.
    """
    if (body.get("apiVersion"), body.get("kind")) != ("v1", "Service"):
        return body
    spec = dig_map(body, "spec")
    moved: Object = {"clusterIP": _local(spec["clusterIP"])} if "clusterIP" in spec else {}
    if dig_list(spec, "clusterIPs"):
        moved["clusterIPs"] = [_local(address) for address in spec["clusterIPs"]]
    return body | {"spec": spec | moved} if moved else body


def _local(given: object) -> object:
    try:
        address = ipaddress.ip_address(given if isinstance(given, str) else "")
    except ValueError:
        return given
    ipv4, ipv6 = SERVICE_RANGES
    network = ipaddress.ip_network(ipv6 if address.version == 6 else ipv4)
    return str(network[2 + int(address) % (network.num_addresses - 3)])
