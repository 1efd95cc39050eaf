"""An application of the shape of StarlingX's OpenStack one, at any multiple of its size.

That has 30 charts around one library chart, 29 releases, 62 patches of about 11 hunks, some 950
objects, and whole configuration files in Secrets.
"""

from __future__ import annotations

import difflib
import random
import textwrap
from pathlib import Path

from chartquilt.base import disk
from chartquilt.base.tree import Tree
from chartquilt.tools.git import run_git
from chartquilt.yaml import read as yamlread, write as yamlwrite

_LIBRARY = """\
{{- define "kit.labels" -}}
app: {{ index . 0 }}
component: {{ index . 1 }}
{{- end }}

{{- define "kit.ini" -}}
{{- range $section, $options := . }}
[{{ $section }}]
{{- range $key, $value := $options }}
{{ $key }} = {{ $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kit.pod" -}}
{{- $top := index . 0 }}
{{- $name := index . 1 -}}
serviceAccountName: {{ $top.Chart.Name }}-{{ $name }}
containers:
  - name: {{ $name }}
    image: {{ index $top.Values.images.tags $name }}
    command: [/tmp/bin/{{ $name }}.sh]
    resources: {{- index $top.Values.resources $name | toYaml | nindent 6 }}
    env:
      {{- range $key, $value := $top.Values.env }}
      - name: {{ $key }}
        value: {{ $value | quote }}
      {{- end }}
    volumeMounts:
      - {name: bin, mountPath: /tmp/bin}
      - {name: etc, mountPath: /etc/service}
volumes:
  - {name: bin, configMap: {name: {{ $top.Chart.Name }}-bin, defaultMode: 365}}
  - {name: etc, secret: {secretName: {{ $top.Chart.Name }}-etc}}
{{- end }}
"""
_WORKLOAD = """\
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Chart.Name }}-NAME
---
apiVersion: API
kind: KIND
metadata:
  name: {{ .Chart.Name }}-NAME
spec:
  OWN
  template:
    metadata:
      labels: {{- list .Chart.Name "NAME" | include "kit.labels" | nindent 8 }}
      annotations:
        etc-hash: {{ include (print .Template.BasePath "/secret-etc.yaml") . | sha256sum }}
    spec:
      restartPolicy: RESTART
      {{- list . "NAME" | include "kit.pod" | nindent 6 }}
"""
_SELECTOR = 'selector: {matchLabels: {app: "{{ .Chart.Name }}", component: NAME}}'
_SECRET = """\
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Chart.Name }}-etc
data:
  service.conf: {{ include "kit.ini" .Values.conf | b64enc }}
"""
_SCRIPTS = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}-bin
data: {{- (.Files.Glob "bin/*").AsConfig | nindent 2 }}
"""
_OPTIONAL = """\
{{- if .Values.featureNUMBER }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}-featureNUMBER
data:
  mode: {{ if eq .Values.featureNUMBER.mode "fast" }}fast{{ else }}safe{{ end }}
{{- end }}
"""
_REPOSITORY = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: flux-system}
spec: {type: oci, url: "URL", interval: 1h}
"""
_KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: NAME, namespace: flux-system}
spec:
  interval: 1h
  prune: true
  path: ./apps/NAME
  sourceRef: {kind: GitRepository, name: flux-system}
"""
_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: NAME, namespace: flux-system}
spec:
  interval: 1h
  chart: {spec: {chart: NAME, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}
  values:
"""
_PARTS = [f"part{number}" for number in range(15)]


def generate(
    folder: Path, scale: int, charts: int = 30, patches: int = 60, *, light: bool = False
) -> Path:
    """Write the project, and return its configuration file. A `light` chart has one workload."""
    chance = random.Random(0)
    names = [f"service{number}" for number in range(charts * scale - 1)]
    source = _library(chance)
    for name in names:
        source |= {f"{name}/{path}": text for path, text in _chart(name, chance, light).items()}
    files = {f"charts/{path}": text for path, text in source.items()}
    for number in range(patches * scale):
        name = names[number % len(names)]
        edit = _patch(source, f"{name}/values.yaml", number, chance)
        files[f"patches/{number:04}.patch"] = edit + _new_template(name, number)
    files["patches/series"] = "".join(f"{number:04}.patch\n" for number in range(patches * scale))
    files |= {
        f"values/{name}.yaml": yamlwrite.dump({"conf": _options(chance, 3)}) for name in names
    }
    files["chartquilt.yaml"] = yamlwrite.dump(
        {
            "app": {"name": "generated", "version": "1.0-0"},
            "sources": {"upstream": {"path": "charts", "patches": "patches/series"}},
            "releases": {name: {"values": f"values/{name}.yaml"} for name in names},
        }
    )
    disk.write_tree(Tree.of(files), folder)
    return folder / "chartquilt.yaml"


def generate_repository(folder: Path, scale: int) -> Path:
    """The same charts, installed by a Flux repository with one Kustomization for each release."""
    file = generate(folder, scale)
    config = yamlread.load(file.read_bytes(), file.name)
    repository = "oci://registry.example/charts"
    files = {"cluster/charts.yaml": _REPOSITORY.replace("URL", repository)}
    for name in config.pop("releases"):
        values = textwrap.indent((folder / f"values/{name}.yaml").read_text(), "    ")
        files[f"cluster/{name}.yaml"] = _KUSTOMIZATION.replace("NAME", name)
        files[f"apps/{name}/release.yaml"] = _RELEASE.replace("NAME", name) + values
    config |= {"output": "flux", "repository": repository, "manifests": "cluster"}
    disk.write_tree(Tree.of(files), folder / "flux")
    for part in ("cluster", "apps"):
        (folder / "flux" / part).rename(folder / part)
    file.write_text(yamlwrite.dump(config))
    run_git(folder, "init", as_user=False)
    return file


def _library(chance: random.Random) -> dict[str, str]:
    files = {
        "kit/Chart.yaml": "apiVersion: v2\nname: kit\nversion: 1.0.0\ntype: library\n",
        "kit/values.yaml": "{}\n",
        "kit/templates/_kit.tpl": _LIBRARY,
    }
    for number in range(80):
        lines = [f"{{{{ .Values.key{chance.randrange(999)} | quote }}}}\n" for _ in range(40)]
        body = f'{{{{- define "kit.helper{number}" }}}}\n{"".join(lines)}{{{{- end }}}}\n'
        files[f"kit/templates/_helper{number}.tpl"] = f"{{{{/*\n{_prose(chance, 30)}*/}}}}\n{body}"
    return files


def _chart(name: str, chance: random.Random, light: bool) -> dict[str, str]:
    dependency = {"name": "kit", "version": "1.0.0", "repository": "file://../kit"}
    metadata = {"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": [dependency]}
    values = {
        "images": {"tags": {part: f"registry.example/{name}/{part}:1.0" for part in _PARTS}},
        "resources": {part: {"requests": {"cpu": "100m", "memory": "1Gi"}} for part in _PARTS},
        "env": {f"VARIABLE_{number}": _word(chance) for number in range(20)},
        "conf": _options(chance, 4 if light else 40),
    }
    files = {
        "Chart.yaml": yamlwrite.dump(metadata),
        "values.yaml": yamlwrite.dump(values),
        "templates/secret-etc.yaml": _SECRET,
        "templates/configmap-bin.yaml": _SCRIPTS,
    }
    for number, part in enumerate(_PARTS[:1] if light else _PARTS):
        job = "batch/v1", "Job", "backoffLimit: 9", "OnFailure"
        words = job if number > 4 else ("apps/v1", "Deployment", _SELECTOR, "Always")
        text = _WORKLOAD
        for blank, word in zip(
            ("API", "KIND", "OWN", "RESTART", "NAME"), (*words, part), strict=True
        ):
            text = text.replace(blank, word)
        files[f"templates/{part}.yaml"] = text
        files[f"bin/{part}.sh"] = _prose(chance, 50)
    return files


def _options(chance: random.Random, sections: int) -> dict[str, dict[str, str]]:
    return {
        f"section{section}": {f"option{option}": _word(chance) for option in range(20)}
        for section in range(sections)
    }


def _word(chance: random.Random) -> str:
    return f"word{chance.randrange(4000)}"


def _prose(chance: random.Random, lines: int) -> str:
    return "".join(f"# {' '.join(_word(chance) for _ in range(5))}\n" for _ in range(lines))


def _new_template(chart: str, number: int) -> str:
    """A patch that adds lines which no default runs, for ``--explore`` to reach."""
    lines = _OPTIONAL.replace("NUMBER", str(number)).splitlines(keepends=True)
    path = f"b/{chart}/templates/feature{number}.yaml"
    return "".join(difflib.unified_diff([], lines, "/dev/null", path))


def _patch(source: dict[str, str], path: str, number: int, chance: random.Random) -> str:
    """Change some options in `source`, and return that change as a patch."""
    before = source[path].splitlines(keepends=True)
    after = list(before)
    for index in chance.sample([i for i, line in enumerate(before) if " option" in line], 11):
        after[index] = f"{before[index].partition(':')[0]}: patched{number}\n"
    source[path] = "".join(after)
    return "".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}"))
