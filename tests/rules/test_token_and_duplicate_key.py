from support import apps

MAP = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels:\n    team: one\n    tier: x\n"
)
USES = {"templates/a.yaml": MAP + "data: {all: {{ toJson .Values | quote }} }\n"}


def test_tokens_left_in_values_manifests_and_metadata_are_errors(tmp_path):
    chart = USES | {
        "values.yaml": f"image: {apps.IMAGE}\nos: x-@OS@\narch: x-@ARCH@ # or @OTHER@\n"
    }
    files = {
        "values/web.yaml": "mail: a@b.example\nname: x-@SITE@\n",
        "meta.yaml": "note: REPLACE_HELM_CHART_VERSION\n",
    }
    app = {"name": "demo", "version": "1.0-0", "metadata": "meta.yaml"}
    apps.project(tmp_path, {"web": chart}, files, app=app, tokens={"@OS@": "debian"})
    found = {
        (f.message.split()[2], f.edit.file, f.edit.line) for f in apps.findings(tmp_path, "token")
    }
    assert found == {
        ("@ARCH@", "charts/web/values.yaml", 3),
        ("@SITE@", "values/web.yaml", 2),
        ("REPLACE_HELM_CHART_VERSION", "meta.yaml", 1),
    }


def test_a_label_emitted_twice_names_the_template_the_key_and_the_patch(tmp_path):
    twice = MAP.replace("    team: one\n", "    team: two\n    team: one\n")
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", MAP, twice)}
    (found,) = apps.findings(apps.project(tmp_path, {"web": {"templates/a.yaml": MAP}}, files))
    assert (found.rule, found.severity, found.object) == ("duplicate-key", "error", "ConfigMap/a")
    assert "templates/a.yaml writes metadata.labels.team twice" in found.message
    assert (found.patches, found.line) == (("1.patch",), 6)


def test_duplicates_in_values_and_overrides_are_errors(tmp_path):
    values = f"image: {apps.IMAGE}\nsize: 1\n"
    files = {
        "patches/1.patch": apps.patch("web/values.yaml", values, "size: 2\n" + values),
        "values/web.yaml": "a:\n  b: 1\n  b: 2\n",
    }
    apps.project(tmp_path, {"web": USES | {"values.yaml": values}}, files)
    found = apps.findings(tmp_path, "duplicate-key")
    assert {(f.severity, f.message, f.edit.file) for f in found} == {
        ("error", "size stands twice, first at line 1", "patches/1.patch"),
        ("error", "a.b stands twice, first at line 2", "values/web.yaml"),
    }
