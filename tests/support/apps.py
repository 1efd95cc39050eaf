"""Small projects, built and checked in this process with the real Helm and kustomize."""

import difflib
from dataclasses import replace
from pathlib import Path

from chartquilt.history.culprits import with_culprits
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import load_project
from chartquilt.render.installation import render_app
from chartquilt.workspace import Workspace
from chartquilt.yaml import write as yamlwrite
from support.cli import write

IMAGE = "registry.example/demo/app:1.0"


def project(folder, charts, files=None, **config):
    """Write a project with one source, `upstream`, and a release for each chart.

    `charts` is {name: {path in the chart: content}}; Chart.yaml and values.yaml have defaults.
    `files` are further files of the project, and `config` replaces top-level settings. Content
    is text, bytes, an object, or a list of objects. values/<name>.yaml becomes that release's
    overrides, and files under patches/ the source's patches.
    """
    everything = dict(files or {})
    for name, own in charts.items():
        defaults = {
            "Chart.yaml": chart_yaml(name),
            "values.yaml": f"image: {IMAGE}\n",
        }
        everything |= {f"charts/{name}/{path}": text for path, text in (defaults | own).items()}
    source = {"path": "charts"}
    if any(path.startswith("patches/") for path in everything):
        source["patches"] = "patches"
    releases = {
        name: {"values": f"values/{name}.yaml"} if f"values/{name}.yaml" in everything else {}
        for name in charts
    }
    settings = {
        "app": {"name": "demo", "version": "1.0-0"},
        "sources": {"upstream": source},
        "releases": releases,
    }
    everything["chartquilt.yaml"] = settings | config
    return write(folder, {path: as_text(content) for path, content in everything.items()})


def chart_yaml(name, *dependencies, **fields):
    needs = {"dependencies": [{"name": other, "version": "1.0.0"} for other in dependencies]}
    own = {"apiVersion": "v2", "name": name, "version": "1.0.0"}
    return yamlwrite.dump(own | (needs if dependencies else {}) | fields)


def as_text(content):
    if isinstance(content, dict | list):
        objects = content if isinstance(content, list) else [content]
        return "---\n".join(map(yamlwrite.dump, objects)).encode()
    return content


def workspace(folder):
    return Workspace(Pipeline(load_project(str(Path(folder, "chartquilt.yaml")))))


def packed(build):
    """The bytes of the tarball that `build` gives."""
    return build.output.pack(build.application)


def tarball(folder):
    return packed(workspace(folder).build)


def rendered(folder, profile=None, **how):
    """The project's App, with every release rendered."""
    return render_app(workspace(folder).app(profile), **how)


def findings(folder, rule=None):
    """All that `validate` finds, or what one rule does."""
    opened = workspace(folder)
    report = opened.report()
    found = tuple(one for one in report.findings if rule in (None, one.rule))
    return list(with_culprits(opened, replace(report, findings=found, waived=())).findings)


def obj(kind, name, api="v1", *, annotations=None, **fields):
    metadata = {"name": name} | ({"annotations": annotations} if annotations else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def workload(kind, name, *, annotations=None, container=None, pod=None, **spec):
    """A valid Pod, Job, Deployment, DaemonSet or StatefulSet whose pods have the label app=name.

    Unless `container` has mounts of its own, it mounts each Secret and ConfigMap of `pod`.
    """
    volumes = [one for one in (pod or {}).get("volumes", []) if {"secret", "configMap"} & {*one}]
    mounts = [{"name": one["name"], "mountPath": f"/mnt/{one['name']}"} for one in volumes]
    main = {"name": "main", "image": IMAGE} | ({"volumeMounts": mounts} if mounts else {})
    pod_spec = {"containers": [main | (container or {})]}
    pod_spec |= ({"restartPolicy": "Never"} if kind in ("Job", "Pod") else {}) | (pod or {})
    if kind == "Pod":
        body = obj(kind, name, annotations=annotations, spec=pod_spec)
        body["metadata"]["labels"] = {"app": name}
        return body
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
    selector = {} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}
    api = "batch/v1" if kind == "Job" else "apps/v1"
    return obj(
        kind, name, api, annotations=annotations, spec=selector | {"template": template} | spec
    )


def patch(path, before, after):
    """A patch that turns the text `before` of a source's file into `after`."""
    lines = before.splitlines(keepends=True), after.splitlines(keepends=True)
    old = f"a/{path}" if before else "/dev/null"
    return "".join(difflib.unified_diff(*lines, old, f"b/{path}")).encode()
