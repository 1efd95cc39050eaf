import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.server.plane import control_plane
from support.cli import write


@pytest.mark.parametrize(
    ("programs", "message"),
    [
        (["etcd"], "holds no program kube-apiserver"),
        (["etcd", "kube-apiserver", "kube-controller-manager"], "ended with status 3\n  no disk"),
    ],
)
def test_the_user_s_own_servers_are_run_and_their_failure_is_shown(
    tmp_path, monkeypatch, programs, message
):
    write(tmp_path, dict.fromkeys(programs, "#!/bin/sh\necho no disk >&2\nexit 3\n"))
    for name in programs:
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("CHARTQUILT_CONTROL_PLANE", str(tmp_path))
    with pytest.raises(ChartquiltError, match=message), control_plane():
        pass
