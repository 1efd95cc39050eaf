"""A chart without its needless helpers gives what the whole one gives."""

import pytest

from chartquilt.charts.packaged import all_files
from chartquilt.render import lean
from support import apps

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: %s\n"
HELPERS = {
    f"templates/_{n}.tpl": f'{{{{ define "kit.h{n}" }}}}word{n}{{{{ end }}}}' for n in range(12)
}
CASES = {
    "named": ('{{ include "kit.h1" . }}', {}, "word1"),
    "computed": ('{{ $name := print "kit." "h2" }}{{ include $name . }}', {}, "word2"),
    "through tpl": ("{{ tpl .Values.text . }}", {}, "word3"),
    "missing": ('{{ include "kit.absent" . }}', {}, None),
    "unreadable": ("plain", {"templates/_x.tpl": '{{ define "kit.x" }}{{ no }}{{ end }}'}, None),
}


def outcome(folder):
    (rendered,) = apps.rendered(folder).renders
    return [one.body for one in rendered.resources], rendered.error, apps.findings(folder)


@pytest.mark.parametrize(("text", "more", "word"), CASES.values(), ids=CASES)
def test_lean_and_whole_agree(tmp_path, monkeypatch, text, more, word):
    kit = {"Chart.yaml": apps.chart_yaml("kit", type="library"), **HELPERS, **more}
    web = {
        "Chart.yaml": apps.chart_yaml("web", "kit"),
        "values.yaml": "text: '{{ include \"kit.h3\" . }}'\n",
        "templates/a.yaml": MAP % text,
    }
    folder = apps.project(tmp_path / "project", {"kit": kit, "web": web}, releases={"web": {}})
    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "lean"))
    (release,) = apps.workspace(folder).app().releases
    archive = lean.lean_archive("web", all_files(release.chart.loaded), b"", 4)
    assert (archive is None) == bool(more)
    objects, error, findings = outcome(folder)
    assert [one["data"]["a"] for one in objects] == ([word] if word else [])
    assert any(one.rule == "render" for one in findings) == (word is None)

    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "whole"))
    monkeypatch.setattr(lean, "_WORTHWHILE", 1000)
    assert outcome(folder) == (objects, error, findings)
