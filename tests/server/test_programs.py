import pytest

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.server.programs import server_note


@pytest.mark.parametrize(
    ("target", "note"),
    [
        ("1.30.9", "1.30.3"),
        ("1.32", "1.34.3, the nearest available to the target's 1.32"),
        ("1.20", "1.30.3, the nearest available to the target's 1.20"),
    ],
)
def test_offline_the_nearest_installed_server_is_used(tmp_path, monkeypatch, target, note):
    for version in ("1.30.3", "1.34.3"):
        (tmp_path / f"kubernetes-server-{version}").mkdir()
    monkeypatch.setenv("CHARTQUILT_TOOLS", str(tmp_path))
    with settings.override(offline=True):
        assert server_note(target) == f"API server: Kubernetes {note}"


def test_offline_without_any_server_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CHARTQUILT_TOOLS", str(tmp_path))
    with settings.override(offline=True), pytest.raises(ChartquiltError, match="not installed"):
        server_note("1.32")
