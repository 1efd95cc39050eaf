"""Why a patch changes nothing, and what it does once its condition holds."""

import json

import pytest

from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from support import apps
from support.cli import commit_all, write

FLAG = "{{- if .Values.nfs.enabled }}"
END = "{{- end }}"
VALUES = "nfs:\n  enabled: false\n  path: /a\n\n\n\nsize: 1\n\n\n\nspare: 1\n"


def config_map(name, *lines):
    head = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  k: v\n"
    return head + "".join(f"  {line}\n" for line in lines)


TEMPLATES = {
    "added": ([], [FLAG, "nfs: mounted", END]),
    "removed": ([FLAG, "old: gone", END], []),
    "fallback": (['a: {{ .Values.mode | default "x" }}'], ['a: {{ .Values.mode | default "y" }}']),
    "same": (["a: {{ .Release.Name }}"], ["a: {{ .Release.Name | toString }}"]),
    "renderer": (["a: one"], ["a: two"]),
    "fault": ([], ["{{- if .Values.more }}", 'a: {{ include "gone" . }}', END]),
}
READER = config_map(
    "reader", "size: s{{ .Values.size }}", FLAG, "path: {{ .Values.nfs.path }}", END
)
RENDERER = {"patch": "{apiVersion: v1, kind: ConfigMap, metadata: {name: renderer}, data: {a: z}}"}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    chart = {f"templates/{n}.yaml": config_map(n, *old) for n, (old, _) in TEMPLATES.items()}
    patches = {
        n: apps.patch(f"web/templates/{n}.yaml", config_map(n, *old), config_map(n, *new))
        for n, (old, new) in TEMPLATES.items()
    }
    values = VALUES
    for name, old, new in (
        ("v1", "size: 1", "size: 2"),
        ("v2", "/a", "/b"),
        ("v3", "re: 1", "re: 2"),
    ):
        patches[name] = apps.patch("web/values.yaml", values, values := values.replace(old, new))
    patches["helper"] = apps.patch("web/templates/_a.tpl", "", '{{ define "a" }}a{{ end }}\n')
    files = {f"patches/{name}.patch": text for name, text in patches.items()}
    files["values/web.yaml"] = "mode: m\nsize: 5\nnfs:\n  enabled: false\n"
    renderers = [{"kustomize": {"patches": [RENDERER]}}]
    releases = {"web": {"values": "values/web.yaml", "spec": {"postRenderers": renderers}}}
    charts = {"web": chart | {"values.yaml": VALUES, "templates/reader.yaml": READER}}
    folder = apps.project(tmp_path_factory.mktemp("reasons"), charts, files, releases=releases)
    return review(str(folder), DiffRequest())


def patch_of(result, name):
    return next(patch for patch in result.patches if patch.name == f"{name}.patch")


@pytest.mark.parametrize(
    ("name", "kind", "place", "words"),
    [
        ("added", "condition", "web/templates/added.yaml:6", "values/web.yaml:4 sets nfs.enabled"),
        ("removed", "condition", "web/templates/removed.yaml:6", ".Values.nfs.enabled"),
        ("v2", "condition", "web/templates/reader.yaml:7", ".Values.nfs.enabled"),
        ("v1", "override", "values/web.yaml:2", "default of size"),
        ("fallback", "override", "values/web.yaml:1", "sets mode"),
        ("renderer", "override", "chartquilt.yaml", "postRenderers overwrites"),
        ("same", "same", "web/templates/same.yaml:6", "toString"),
        ("v3", "unused", "web/values.yaml", "no object depends on spare"),
        ("helper", "unused", "web/templates/_a.tpl", "no template that runs includes it"),
    ],
)
def test_each_patch_without_an_effect_has_its_reason(result, name, kind, place, words):
    patch = patch_of(result, name)
    reason = patch.reasons[0]
    assert (patch.effect, reason.kind) == ("none", kind)
    assert f"{reason.file}:{reason.line}".startswith(place)
    assert words in reason.message


@pytest.mark.parametrize(
    ("name", "change"),
    [("added", (None, "mounted")), ("removed", ("gone", None)), ("v2", ("/a", "/b"))],
)
def test_a_preview_shows_what_it_does_once_its_condition_holds(result, name, change):
    (preview,) = patch_of(result, name).previews
    assert (preview.release, preview.values) == ("web", {"nfs": {"enabled": True}})
    assert [(f.old, f.new) for one in preview.changes for f in one.fields] == [change]


def test_a_fault_behind_a_flag_is_shown_as_one(result):
    (preview,) = patch_of(result, "fault").previews
    assert list(preview.values) == ["more"]
    assert '"gone"' in preview.error


@pytest.mark.parametrize("format", formats.FORMATS)
def test_every_format_has_reasons_and_previews(result, format):
    text = formats.write(result, format)
    assert "values/web.yaml:4 sets nfs.enabled" in text
    assert "mounted" in text


def test_each_patch_has_its_coverage(result):
    patches = {one["name"]: one for one in json.loads(formats.write(result, "json"))["patches"]}
    assert patches["added.patch"]["coverage"] == {"lines": 3, "run": 2}
    assert "2 of 3 added lines run" in formats.write(result, "html")


def test_an_edit_to_a_source_itself_has_a_reason_too(tmp_path):
    folder = apps.project(tmp_path, {"web": {"templates/c.yaml": config_map("c")}})
    commit_all(folder)
    write(folder, {"charts/web/templates/c.yaml": config_map("c", *TEMPLATES["fault"][1])})
    text = formats.write(review(str(folder), DiffRequest(old="HEAD")), "text")
    assert "web/templates/c.yaml:6: the condition `.Values.more` does not hold" in text
    assert "in web: does not render" in text
