"""A finding points at the line that a person would edit."""

import pytest

from chartquilt.checks import locator
from support import apps

DEPLOYMENT = """\
{{/* A comment
replicas: 1
*/}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: ClusterIP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "kit.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  template:
    spec:
      containers:
      - name: first
        tty: true
      - tty: true
        name: second
        resources: {{- toYaml .Values.resources.second | nindent 10 }}
        env:
          {{- range $name, $value := .Values.env }}
          - name: {{ $name }}
            value: {{ $value }}
          {{- end }}
"""
LABELS = '{{- define "kit.other" }}\ntier: a\n{{- end }}\n'
LABELS += '{{- define "kit.labels" }}\ntier: a\n{{- end }}\n'
VALUES = f"""\
image: {apps.IMAGE}
replicas: 1
env: {{A: b}}
resources:
  first:
    limits: {{cpu: 2}}
  second:
    limits:
      cpu: 2
"""
SECOND = ("spec", "template", "spec", "containers", 1)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    chart = {"templates/d.yaml": DEPLOYMENT, "templates/_kit.tpl": LABELS, "values.yaml": VALUES}
    files = {"values/web.yaml": "# Site\nreplicas: 3\n"}
    return apps.rendered(
        apps.project(tmp_path_factory.mktemp("app"), {"web": chart}, files)
    ).renders[0]


@pytest.mark.parametrize(
    ("path", "value", "file", "line"),
    [
        ((), True, "templates/d.yaml", 12),
        (("metadata", "name"), True, "templates/d.yaml", 14),
        (("metadata", "labels", "tier"), True, "templates/_kit.tpl", 5),
        (("spec", "replicas"), False, "templates/d.yaml", 17),
        (("spec", "replicas"), True, "fluxcd-manifests/web/web-static-overrides.yaml", 2),
        ((*SECOND, "tty"), True, "templates/d.yaml", 23),
        (SECOND, True, "templates/d.yaml", 23),
        ((*SECOND, "resources", "limits", "cpu"), True, "values.yaml", 9),
        ((*SECOND, "env", 0, "value"), True, "values.yaml", 3),
        (("spec", "template", "absent"), False, "templates/d.yaml", 18),
    ],
)
def test_the_line_that_wrote_a_field_is_found(rendered, path, value, file, line):
    (deployment,) = [r for r in rendered.resources if r.kind == "Deployment"]
    location = locator.in_templates(
        rendered.release, rendered.request, deployment, path, value=value
    )[0]
    assert (location.path or location.member, location.line) == (file, line)
