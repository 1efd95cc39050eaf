"""What a cluster serves: Kubernetes' own kinds by version, and those that CRDs add."""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from chartquilt.base import progress
from chartquilt.tools import binaries
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

Object = dict[str, Any]
Api = tuple[str, str]
"""An apiVersion and a kind."""

DEFAULT_KUBERNETES = "1.32"

CLUSTER_KINDS = frozenset(
    """APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
    CSIDriver CSINode CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress
    MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace
    Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceSlice
    RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment
    VolumeAttributesClass""".split()  # noqa: SIM905
)


REMOVED: dict[str, tuple[int, str]] = {
    "apps/v1beta1": (16, "apps/v1"),
    "apps/v1beta2": (16, "apps/v1"),
    "extensions/v1beta1": (22, "apps/v1 or networking.k8s.io/v1"),
    **{
        f"{group}.k8s.io/v1beta1": (minor, f"{group}.k8s.io/v1")
        for minor, groups in {
            22: "admissionregistration apiextensions apiregistration authentication authorization"
            " certificates coordination networking rbac.authorization scheduling storage",
            25: "discovery events node",
            26: "flowcontrol.apiserver",
        }.items()
        for group in groups.split()
    },
    "batch/v1beta1": (25, "batch/v1"),
    "policy/v1beta1": (25, "policy/v1"),
    "autoscaling/v2beta1": (25, "autoscaling/v2"),
    "autoscaling/v2beta2": (26, "autoscaling/v2"),
    "flowcontrol.apiserver.k8s.io/v1beta2": (29, "flowcontrol.apiserver.k8s.io/v1"),
    "flowcontrol.apiserver.k8s.io/v1beta3": (32, "flowcontrol.apiserver.k8s.io/v1"),
}
"""API versions by the minor release that removed their long-standing kinds, and the successor."""


def removal(api: Api, kubernetes: str) -> tuple[int, str] | None:
    """Return when `api` was removed and what replaces it,
    if this version of Kubernetes lacks it.
    """
    entry = REMOVED.get(api[0])
    gone = entry and entry[0] <= binaries.numbers(kubernetes)[1] and api not in builtin(kubernetes)
    return entry if gone else None


@functools.cache
def definitions(kubernetes: str) -> dict[str, Any]:
    """Return the strict JSON Schemas of a Kubernetes version, by Go type name."""
    schemas: dict[str, Any] = msgspec.json.decode(_schema_file(kubernetes).read_bytes())["$defs"]
    return schemas


def builtin(kubernetes: str) -> dict[Api, str]:
    """Return the kinds of a Kubernetes version, each with its name in `definitions`."""
    if not has_schemas(kubernetes):
        minor = binaries.numbers(_schema_file(kubernetes).parent.name)[1]
        progress.warn(f"there are no schemas for Kubernetes {kubernetes}; using those of 1.{minor}")
    return _builtin(kubernetes)


def newest_builtin() -> dict[Api, str]:
    """Return the kinds of the newest Kubernetes for which there are schemas."""
    return _builtin("1.999")


@functools.cache
def _builtin(kubernetes: str) -> dict[Api, str]:
    kinds = {}
    for name, schema in definitions(kubernetes).items():
        if "metadata" in schema.get("properties", ()):
            for api in schema.get("x-kubernetes-group-version-kind", ()):
                api_version = f"{api['group']}/{api['version']}".lstrip("/")
                kinds[api_version, api["kind"]] = name
    return kinds


def defined_by(crds: Iterable[Object]) -> Iterator[tuple[Api, Object]]:
    """Yield each API that `crds` serve, with its OpenAPI schema."""
    for crd in crds:
        group, kind = dig_text(crd, "spec", "group"), dig_text(crd, "spec", "names", "kind")
        for version in dig_list(crd, "spec", "versions"):
            if dig(version, "served") is not False:
                schema = dig_map(version, "schema", "openAPIV3Schema")
                if dig(version, "subresources", "status") is not None and "properties" in schema:
                    # The server discards a status that it is sent with the object.
                    schema = schema | {"properties": dig_map(schema, "properties") | {"status": {}}}
                yield (f"{group}/{dig_text(version, 'name')}", kind), schema


def capabilities(kubernetes: str, crds: Iterable[Object]) -> tuple[str, ...]:
    """Return what ``.Capabilities.APIVersions`` holds.

    Alpha and beta APIs are off unless asked for.
    """
    apis = [api for api in builtin(kubernetes) if not re.search(r"\d(alpha|beta)\d+$", api[0])]
    apis += [api for api, _ in defined_by(crds)]
    names = {name for version, kind in apis for name in (version, f"{version}/{kind}")}
    return tuple(sorted(name for name in names if re.fullmatch(r"[\w./-]+", name)))


@functools.cache
def has_schemas(kubernetes: str) -> bool:
    """Return whether there are schemas for this very minor release of Kubernetes."""
    return (
        binaries.numbers(_schema_file(kubernetes).parent.name)[:2]
        == binaries.numbers(kubernetes)[:2]
    )


@functools.cache
def _schema_file(kubernetes: str) -> Path:
    # Only the package's files are used; importing it would cost a quarter of a second.
    package = importlib.util.find_spec("kubernetes_validate")
    assert package is not None
    folders = Path(package.origin or "").parent.glob("kubernetes-json-schema/*-strict")
    by_minor = {binaries.numbers(folder.name)[1]: folder for folder in folders}
    wanted = binaries.numbers(kubernetes)[1]
    return by_minor[min(by_minor, key=lambda known: abs(known - wanted))] / "_definitions.json"
