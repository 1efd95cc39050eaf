"""Small Flux repositories."""

from support import apps

SHOWS_VALUES = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data:
  values: {{ omit .Values "image" | toJson | quote }}
  version: {{ .Chart.Version | quote }}
"""


def flux_object(kind, name, namespace=None, **spec):
    groups = {"HelmRelease": "helm.toolkit.fluxcd.io/v2"}
    groups["Kustomization"] = "kustomize.toolkit.fluxcd.io/v1"
    api = groups.get(kind, "source.toolkit.fluxcd.io/v1")
    return placed(apps.obj(kind, name, api, spec={"interval": "1h", **spec}), namespace)


def placed(body, namespace):
    body["metadata"] |= {"namespace": namespace} if namespace else {}
    return body


def kustomization(name, path, source="flux-system", **spec):
    reference = {"kind": "GitRepository", "name": source, "namespace": "flux-system"}
    spec = {"path": path, "prune": True, "sourceRef": reference} | spec
    return flux_object("Kustomization", name, "flux-system", **spec)


def release(name="web", chart="web", version="1.0.0", url="oci://registry.invalid/charts", **spec):
    """A HelmRelease and its HelmRepository, in no namespace."""
    source = {"kind": "HelmRepository", "name": name}
    wanted = {"spec": {"chart": chart, "version": version, "sourceRef": source}}
    kind = {"type": "oci"} if url.startswith("oci:") else {}
    return [
        flux_object("HelmRepository", name, url=url, **kind),
        flux_object("HelmRelease", name, chart=wanted, **spec),
    ]


def oci_release(name, url, ref, **spec):
    return [
        flux_object("OCIRepository", name, url=url, ref=ref),
        flux_object("HelmRelease", name, chartRef={"kind": "OCIRepository", "name": name}, **spec),
    ]


def repository(folder, files, chart=None, **config):
    """A project whose cluster is the folder `cluster`, and which builds the chart `web`."""
    charts = {"web": chart or {"templates/a.yaml": SHOWS_VALUES}}
    settings = {"output": "flux", "releases": {}, "manifests": "cluster"} | config
    return apps.project(folder, charts, files, **settings)


def in_default(objects, **spec):
    """The files of a cluster that applies `objects` in the namespace default."""
    applies = kustomization("apps", "./apps", targetNamespace="default", **spec)
    return {"cluster/apps.yaml": applies, "apps/all.yaml": objects}


def reported(folder):
    """Findings but those about unused values, which these charts print wholesale."""
    return [found for found in apps.findings(folder) if found.rule != "unused-value"]
