"""A rebase onto an archive's URL writes no new credential to any file."""

import pytest

from chartquilt.base import cache, disk
from chartquilt.base.archive import write_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.project.project import load_project
from chartquilt.series import rebase
from support.cli import chartquilt
from support.servers import PASSWORD, USER, http_server

TOKEN = "t0ken-word"


@pytest.fixture
def server(tmp_path):
    with http_server(tmp_path / "served") as server:
        yield server


def serve(shop, server, name, changes):
    files = shop.upstream | changes
    data = write_archive((f"top/{path}", text.encode()) for path, text in files.items())
    (server.folder / name).write_bytes(data)
    return cache.sha256(data)


def with_credentials(server, name):
    return server.url.replace("//", f"//{USER}:{PASSWORD}@") + f"/{name}?ref=v2&t={TOKEN}"


def files_with_credentials(shop):
    files = (path for path in shop.root.rglob("*") if path.is_file())
    words = PASSWORD.encode(), TOKEN.encode()
    return [path.name for path in files if any(word in disk.read_file(path) for word in words)]


def archive_of(shop):
    return load_project(str(shop.root)).config.sources["up"].archive


@pytest.mark.parametrize("had_them", [False, True])
def test_the_login_and_token_stay_only_where_they_were(shop, server, capsys, had_them):
    old = with_credentials(server, "old.tgz") if had_them else f"{server.url}/old.tgz"
    digest = serve(shop, server, "old.tgz", {})
    shop.configure("path: old  # The pin.", f"archive: '{old}'\n    sha256: '{digest}'")
    chartquilt(shop.root, "lock")
    serve(shop, server, "new.tgz", {"web/notes.txt": "other\n"})
    server.private, new = True, with_credentials(server, "new.tgz")
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, new)
    assert files_with_credentials(shop) == ["chartquilt.yaml"] * had_them
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.resume, skip=True, to=new)
    shop.do(rebase.resume, skip=True)
    assert files_with_credentials(shop) == ["chartquilt.yaml"] * had_them
    assert archive_of(shop) == (new if had_them else f"{server.url}/new.tgz?ref=v2")
    assert ("without the login or token" in capsys.readouterr().err) != had_them


def test_a_url_for_another_kind_of_source_is_refused_without_its_credentials(shop, server):
    with pytest.raises(ChartquiltError, match=f"and {server.url}/new.tgz is none"):
        shop.do(rebase.start, with_credentials(server, "new.tgz"))
