"""The diff of a project that is not for StarlingX."""

import pytest

from chartquilt.base import settings
from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from support import apps
from support.cli import commit_all, write

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: %s}\n"
SOURCES = "sources: {up: {path: charts, patches: patches}}\n"
RELEASE = """
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: %(name)s, namespace: apps}
spec: {interval: 1h, url: "oci://registry.example/%(folder)s/%(name)s", ref: {tag: 1.0.0}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %(name)s, namespace: apps}
spec: {interval: 1h, chartRef: {kind: OCIRepository, name: %(name)s}}
"""
FLUX = "output: flux\nrepository: oci://registry.example/charts\n"


def patch(value):
    return apps.patch("web/templates/c.yaml", CONFIG_MAP % "one", CONFIG_MAP % value)


def compare(folder, config, **request):
    files = {
        "chartquilt.yaml": config + SOURCES,
        "charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        "charts/web/templates/c.yaml": CONFIG_MAP % "one",
        "patches/1.patch": patch("two"),
        "cluster/web.yaml": RELEASE % {"name": "web", "folder": "charts"},
        "cluster/other.yaml": RELEASE % {"name": "other", "folder": "elsewhere"},
    }
    commit_all(write(folder, files))
    write(folder, {"patches/1.patch": patch("three")})
    with settings.override(offline=True):
        return review(str(folder), DiffRequest(old="HEAD", **request))


@pytest.mark.parametrize(
    "config", ["output: charts\n", FLUX + "releases: {web: {}}\n", FLUX + "manifests: cluster\n"]
)
def test_a_patch_is_shown_with_no_word_of_starlingx(tmp_path, config):
    result = compare(tmp_path, config)
    assert [(c.object, c.patches) for c in result.changes] == [("ConfigMap/c", ("1.patch",))]
    assert [finding.rule for finding in result.findings] == ["version-reuse"]
    for format in formats.FORMATS:
        text = formats.write(result, format).lower()
        assert not any(word in text for word in ("starlingx", "tarball", "metadata.yaml", "bundle"))


def test_a_release_whose_chart_is_not_at_hand_never_counts_as_unchanged(tmp_path):
    result = compare(tmp_path, FLUX + "manifests: cluster\n", releases=["other"])
    assert result.differs
    text = formats.write(result, "text")
    assert text.startswith("No changes to objects that could be compared")
    assert "other is not checked on either side" in text


def test_a_chart_that_only_one_side_has_at_hand_is_neither_broken_nor_removed(tmp_path):
    compare(tmp_path, FLUX + "manifests: cluster\n")
    write(tmp_path, {"cluster/web.yaml": RELEASE % {"name": "web", "folder": "elsewhere"}})
    release = tmp_path / "cluster/web.yaml"
    release.write_text(release.read_text().replace("1.0.0", "2.0.0"))
    with settings.override(offline=True):
        result = review(str(tmp_path), DiffRequest(old="HEAD"))
    assert "web is not checked on the new side" in formats.write(result, "text")
    assert not result.charts
    assert not any(change.change == "removed" for change in result.changes)
