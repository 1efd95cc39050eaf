import pytest

from support import apps
from support.flux import SHOWS_VALUES


@pytest.mark.parametrize(("helm", "also"), [(3, [("charts/web/values.yaml", 3)]), (4, [])])
def test_a_document_that_is_not_read_is_reported(tmp_path, helm, also):
    chart = {"templates/a.yaml": SHOWS_VALUES, "values.yaml": "a: 1\n---\nb: 1\n"}
    files = {"values/web.yaml": "---\nc: 1\n---\nd: 1\n", "lab.yaml": "e: 1\n---\n# nothing\n"}
    profiles = {"lab": {"web": "lab.yaml"}}
    apps.project(tmp_path, {"web": chart}, files, target={"helm": helm}, profiles=profiles)
    found = apps.findings(tmp_path, "ignored-document")
    assert sorted((f.edit.file, f.edit.line) for f in found) == [*also, ("values/web.yaml", 4)]
    shown = apps.rendered(tmp_path).renders[0].resources[0].body["data"]["values"]
    assert shown == ('{"a":1,"c":1}' if also else '{"a":1,"b":1,"c":1}')
