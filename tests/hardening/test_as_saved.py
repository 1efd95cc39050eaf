"""Files as editors save them give the clean file's result."""

import pytest

from chartquilt.flux.write.image_records import parse_records
from chartquilt.starlingx.tarball import read_tarball
from chartquilt.yaml import read as yamlread, scalars
from support import apps

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}


def meaning(folder):
    """The bundle's data, read as StarlingX reads it: as UTF-8."""
    files = read_tarball(apps.tarball(folder), "demo.tgz").files
    return {
        path: yamlread.load(data.decode("utf-8-sig"), path, scalars.python)
        if ".yaml" in path
        else data
        for path, (data, _) in files.items()
        if path != "checksum.md5"
    }


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(
    "name", ["chartquilt.yaml", "patches/series", "values/web.yaml", "meta.yaml"]
)
def test_a_project_file(project, name, how):
    clean = meaning(project)
    (project / name).write_bytes(SAVED[how]((project / name).read_text(encoding="utf-8")))
    assert meaning(project) == clean


@pytest.mark.parametrize("how", SAVED)
def test_an_image_record(how):
    text = "registry.example/a/one:1\nregistry.example/a/two:2\n"
    assert parse_records([("f", SAVED[how](text))]).references == tuple(text.split())


def test_an_unquoted_version_stays_as_typed(project):
    config = project / "chartquilt.yaml"
    config.write_text(config.read_text().replace('"1.10"', "1.10"))
    assert "version: 1.10\n" in config.read_text()
    assert meaning(project)["metadata.yaml"]["app_version"] == "1.10"
