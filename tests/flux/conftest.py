import pytest

from chartquilt.base import disk
from chartquilt.flux.write.image_records import parse_records
from chartquilt.flux.write.inputs import read_inputs
from chartquilt.starlingx.manifests import write_manifests
from chartquilt.tools import binaries, process
from chartquilt.yaml import read as yamlread, write as yamlwrite
from support.small_project import project_in


@pytest.fixture
def manifests(tmp_path):
    """Write the manifests of a project that has `settings` and `files`."""

    def write(settings, files=None, *, record="", app="", **changes):
        project = project_in(tmp_path, settings, files, app=app)
        arguments = {
            "app_name": "kit",
            "app_version": "1.10",
            "helm_repo": "starlingx",
            "charts": {"nova": "2.0.0+STX.1", "db": "1.10"},
            "images": parse_records([("images.lst", record.encode())]),
        }
        return write_manifests(project, read_inputs(project), **arguments | changes)

    return write


@pytest.fixture(scope="session")
def kustomize():
    """The objects that real kustomize builds from a Tree, by (kind, name)."""

    def build(tree):
        with disk.scratch() as folder:
            disk.write_tree(tree, folder)
            output = process.run([binaries.kustomize().path, "build", folder]).stdout
        objects = [document.data for document in yamlread.load_all(output, "kustomize")]
        return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}

    return build


@pytest.fixture
def workloads():
    """One object of each kind that has pods, by name, each with the path of its pod."""
    kinds = {
        "Pod": ("v1", ()),
        "PodTemplate": ("v1", ("template",)),
        "ReplicationController": ("v1", ("spec", "template")),
        "Deployment": ("apps/v1", ("spec", "template")),
        "StatefulSet": ("apps/v1", ("spec", "template")),
        "DaemonSet": ("apps/v1", ("spec", "template")),
        "ReplicaSet": ("apps/v1", ("spec", "template")),
        "Job": ("batch/v1", ("spec", "template")),
        "CronJob": ("batch/v1", ("spec", "jobTemplate", "spec", "template")),
    }
    pod = yamlwrite.dump(
        {
            "metadata": {"labels": {"app": "on", "tier": 1}},
            "spec": {
                "nodeSelector": {"disk": "ssd"},
                "containers": [
                    {
                        "name": "dns",
                        "envFrom": [{"configMapRef": {"name": "etc"}}],
                        "ports": [
                            {"name": "udp", "containerPort": 53, "protocol": "UDP"},
                            {"name": "tcp", "containerPort": 53},
                            {"name": "probe", "containerPort": 53},
                        ],
                    }
                ],
            },
        }
    )
    result = {}
    for kind, (api_version, path) in kinds.items():
        body = yamlread.load(pod, "pod")
        for key in reversed(path):
            body = {key: body}
        body.setdefault("metadata", {})["name"] = kind.lower()
        result[kind.lower()] = {"apiVersion": api_version, "kind": kind, **body}, path
    return result
