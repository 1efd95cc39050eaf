import pytest

from chartquilt.base.errors import UsageError
from chartquilt.project.platforms import PLATFORMS
from chartquilt.project.project import parse_project
from support import apps
from support.cli import ROOT


def target(tmp_path, text):
    config = f"output: charts\nsources: {{a: {{path: a}}}}\ntarget: {text}\n"
    found = parse_project(config.encode(), tmp_path / "chartquilt.yaml").config.target
    return found.versions, found.helm, found.flux


def test_a_platform_gives_the_versions_that_are_not_written_beside_it(tmp_path):
    assert target(tmp_path, "{platform: 24.09}") == (["1.29.2"], 3, "2.3.0")
    assert target(tmp_path, "{platform: 26.10, flux: 2.8.8}") == (["1.35.2"], 4, "2.8.8")
    assert target(tmp_path, "{platform: 24.09, helm: 4, kubernetes: 1.30}")[:2] == (["1.30"], 4)


def test_an_unknown_platform_is_an_error_that_lists_the_known_ones(tmp_path):
    with pytest.raises(UsageError, match=r":3: target.platform names 26.1, .*known: 24.03, 24.09"):
        target(tmp_path, "{platform: 26.1}")


def test_the_metadata_allows_the_oldest_kubernetes_that_the_platform_ships(tmp_path):
    charts = {"web": {"Chart.yaml": apps.chart_yaml("web")}}
    workspace = apps.workspace(apps.project(tmp_path, charts, target={"platform": "26.10"}))
    assert workspace.application.metadata["supported_k8s_version"] == {"minimum": "1.32.2"}


def test_the_manual_gives_each_platforms_versions():
    page = (ROOT / "docs/starlingx.md").read_text().splitlines()
    for name, release in PLATFORMS.items():
        (row,) = [line for line in page if line.startswith(f"| {name} |")]
        versions = release.kubernetes, release.oldest_kubernetes, release.helm, release.flux
        assert row.strip("| ").split(" | ")[2:] == list(map(str, versions))
