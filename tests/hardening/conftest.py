import pytest

from support import apps


@pytest.fixture
def project(tmp_path):
    """A patched chart with overrides and a token, and a second chart that nothing touches."""
    values = f"image: {apps.IMAGE}\nos: x-@OS@\nsize: a\n"
    template = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}\n"
        "data:\n  all: {{ toJson .Values | quote }}\n"
    )
    chart = {"values.yaml": values, "templates/a.yaml": template}
    files = {
        "patches/series": "# Ours\nsize.patch\n",
        "patches/size.patch": apps.patch("web/values.yaml", values, values.replace(": a", ": b")),
        "values/web.yaml": "site: café\n",
        "meta.yaml": "class: optional\n",
    }
    app = {"name": "demo", "version": "1.10", "metadata": "meta.yaml"}
    folder = tmp_path / "my café"
    return apps.project(folder, {"web": chart, "db": chart}, files, app=app, tokens={"@OS@": "a"})
