import json

import pytest

from chartquilt.project.project import load_project
from chartquilt.tools import download
from support.servers import http_server, own_helm_home


@pytest.fixture(autouse=True)
def _apart(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    own_helm_home(tmp_path, monkeypatch)


@pytest.fixture
def server(tmp_path):
    with http_server(tmp_path / "served") as running:
        yield running


@pytest.fixture
def project(tmp_path):
    """Make a project whose one source, `up`, has these settings, the first of them on line 5."""

    def make(**source):
        folder = tmp_path / "my projé"
        folder.mkdir(exist_ok=True)
        lines = ["app: {name: kit, version: 1.0-0}", "manifests: manifests", "sources:", "  up:"]
        lines += [f"    {key}: {json.dumps(value, default=str)}" for key, value in source.items()]
        (folder / "chartquilt.yaml").write_text("\n".join(lines))
        return load_project(str(folder))

    return make
