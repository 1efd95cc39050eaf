import pytest
import yaml

from chartquilt.base.errors import ChartquiltError
from chartquilt.starlingx.metadata import helm_repo, read_metadata, write_metadata
from support.small_project import project_in

RELEASES = "releases: {nova: {}}\n"


def metadata(folder, start, settings="", **changes):
    app, files = ("", {}) if start is None else ("metadata: m.yaml", {"m.yaml": start})
    project = project_in(folder, RELEASES + settings, files, app=app)
    arguments = {"name": "no", "version": "1.10", "patch_dependencies": (), "build_time": None}
    return write_metadata(project, read_metadata(project), **arguments | changes).decode()


def test_the_required_keys_are_filled_in_as_strings(tmp_path):
    assert yaml.safe_load(metadata(tmp_path, None, "target: {kubernetes: 1.30}")) == {
        "app_name": "no",
        "app_version": "1.10",
        "helm_repo": "starlingx",
        "supported_k8s_version": {"minimum": "1.30"},
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_rest_of_the_file_stays(tmp_path, encoding):
    start = """\
# Licence
---
app_name: APP_REPLACE_NAME  # set by the build
app_version: 0.1
helm_repo: HELM_REPLACE_REPO
supported_k8s_version:
    maximum: '1.34'

patch_dependencies:
  - P1
os: @OS@
...
"""
    changes = {"patch_dependencies": ["P1", "0123"], "build_time": 86400}
    assert metadata(tmp_path, start.encode(encoding), "tokens: {'@OS@': deb}", **changes) == (
        """\
# Licence
---
app_name: "no"  # set by the build
app_version: "1.10"
helm_repo: stx-platform
supported_k8s_version:
    maximum: '1.34'
    minimum: "1.32"

patch_dependencies:
  - P1
  - "0123"
os: deb
build_date: "1970-01-02 00:00:00 +0000"
...
"""
    )


def test_a_given_minimum_is_kept(tmp_path):
    text = metadata(tmp_path, "supported_k8s_version: {minimum: '1.29'}")
    assert yaml.safe_load(text)["supported_k8s_version"] == {"minimum": "1.29"}


@pytest.mark.parametrize(
    ("start", "settings", "url", "expected"),
    [
        (None, "", None, "starlingx"),
        (None, "", "stx-platform", "stx-platform"),
        (b"helm_repo: starlingx", "", "stx-platform", "starlingx"),
        (b"helm_repo: HELM_REPLACE_REPO", "", "starlingx", "starlingx"),
        (b"helm_repo: HELM_REPLACE_REPO", "", "HELM_REPLACE_REPO", "stx-platform"),
        (b"helm_repo: HELM_REPLACE_REPO", "tokens: {HELM_REPLACE_REPO: own}", None, "own"),
    ],
)
def test_the_repository_comes_from_metadata_token_or_url(tmp_path, start, settings, url, expected):
    files = {"m/base/helmrepository.yaml": f"spec: {{url: http://host/{url}}}"} if url else {}
    project = project_in(tmp_path, f"manifests: m\n{settings}", files)
    assert helm_repo(project, start) == expected


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("- a", "m.yaml:1: must be a map"),
        ("a: 1\n---\nb: 2", "m.yaml:3: a second YAML document"),
        ("a: 1\nb: c: d", "m.yaml:2: not valid YAML"),
    ],
)
def test_a_file_that_is_not_one_map_is_refused(tmp_path, start, message):
    with pytest.raises(ChartquiltError, match=message):
        metadata(tmp_path, start)
