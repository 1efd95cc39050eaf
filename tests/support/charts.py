"""Small charts, and their assembly in memory."""

import json
from pathlib import Path

from chartquilt.base.tree import LINK, File, Tree
from chartquilt.charts.assemble import assemble
from chartquilt.project.project import parse_project
from chartquilt.sources.arrange import Arranged
from chartquilt.sources.load import Sources

TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
data:
  chart: {{ toJson .Chart | quote }}
  values: {{ toJson .Values | quote }}
  files: {{ (.Files.Glob "files/**").AsConfig | quote }}
"""


def chart(folder, *dependencies, version="1.0.0", name=None, files=None):
    """A chart's files below `folder`. A dependency is a map, or the name of a sibling."""
    entries = [
        {"name": one, "version": ">=0.1.0", "repository": f"file://../{one}"}
        if isinstance(one, str)
        else one
        for one in dependencies
    ]
    fields = {"apiVersion": "v2", "name": name or Path(folder).name, "version": version}
    own = {
        "Chart.yaml": json.dumps({**fields, "dependencies": entries}),
        "templates/all.yaml": TEMPLATE,
        **(files or {}),
    }
    return {str(Path(folder, path)): content for path, content in own.items()}


def link(target):
    return File(target.encode(), LINK)


def tree(files):
    links = {path: file for path, file in files.items() if isinstance(file, File)}
    return Tree.of({path: files[path] for path in files if path not in links}).changed(links)


def assembled(files, *, others=None, tokens=None, download=None, **settings):
    """The charts, by name, of the source `up` with `settings`, and of the sources `others`."""
    trees = {name: tree(content) for name, content in {"up": files, **(others or {})}.items()}
    sources = {name: {"path": name} for name in trees}
    sources["up"] |= settings
    config = {"app": {"name": "a", "version": "1"}, "sources": sources, "manifests": "m"}
    data = json.dumps({**config, "tokens": tokens or {}}, indent=1).encode()
    project = parse_project(data, Path("chartquilt.yaml"))
    arranged = {name: Arranged(files, {}) for name, files in trees.items()}
    return {one.name: one for one in assemble(project, arranged, download)}


def load_source(project, name):
    return Sources(project).tree(name)
