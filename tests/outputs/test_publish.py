import gzip
import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from chartquilt.base import cache, disk, settings
from chartquilt.base.archive import write_archive
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.charts.read import read_chart
from chartquilt.outputs.publish import destination, publish
from chartquilt.starlingx.tarball import read_tarball
from chartquilt.tools import binaries
from support import apps
from support.cli import ROOT, chartquilt, write
from support.servers import (
    LOGIN,
    PASSWORD,
    USER,
    add_charts,
    chart_archive,
    helm,
    http_server,
    log_in,
    oci_registry,
    own_helm_home,
)

NOVA = chart_archive("nova", "1.0.0+STX.2")


@pytest.fixture(autouse=True)
def _helm_home(tmp_path, monkeypatch):
    own_helm_home(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with oci_registry(tmp_path_factory.mktemp("registry"), private=True) as server:
        yield server


@pytest.fixture(params=["folder", "registry"])
def to(request, tmp_path):
    if request.param == "folder":
        return tmp_path / "my repo"
    log_in(registry := request.getfixturevalue("registry"))
    return f"oci://{registry}/{cache.sha256(bytes(tmp_path))[:8]}"


def tarball(*charts):
    return write_archive((f"./charts/{index}.tgz", data) for index, data in enumerate(charts))


def push(to, *charts, major=4):
    return [
        one.is_new
        for one in publish(read_tarball(tarball(*charts), "kit.tgz").application, to, major)
    ]


def manifest(registry, name, tag):
    headers = {"Authorization": LOGIN, "Accept": "application/vnd.oci.image.manifest.v1+json"}
    request = urllib.request.Request(f"http://{registry}/v2/{name}/manifests/{tag}", None, headers)
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def pinned(registry, name, tag):
    """The reference by digest, as the registry itself gives it."""
    with manifest(registry, name, tag) as answer:
        return f"{registry}/{name}@{answer.headers['Docker-Content-Digest']}"


def helm_pull(to, name, version, folder, major=4):
    common = "--version", version, "--destination", folder
    if isinstance(to, Path):
        with http_server(to) as server:
            helm("pull", name, "--repo", server.url, *common, major=major)
    else:
        helm("pull", f"{to}/{name}", "--plain-http", *common, major=major)
    return (folder / f"{name}-{version}.tgz").read_bytes()


@pytest.mark.parametrize("major", [3, 4])
def test_helm_pulls_what_was_published(to, tmp_path, major):
    versions = ["1.0.0", "1.0.0+STX.3", "v1.18.3+STX.1", "25.09-1", "1.10"]
    for version in versions:
        assert push(to, chart_archive("nova", version), major=major) == [True]
    for version in versions:
        assert helm_pull(to, "nova", version, tmp_path, major) == chart_archive("nova", version)


def test_a_chart_has_one_digest_whatever_the_time_zone_path_and_helm(
    registry, tmp_path, monkeypatch
):
    log_in(registry)
    digests = set()
    for major, zone in (3, "Asia/Tokyo"), (4, "America/Lima"):
        monkeypatch.setenv("TZ", zone)
        address = f"oci://{registry}/same{major}"
        push(address, NOVA, major=major)
        with manifest(registry, f"same{major}/nova", "1.0.0_STX.2") as answer:
            digests.add(answer.headers["Docker-Content-Digest"])
            annotations = json.load(answer)["annotations"]
        assert annotations["org.opencontainers.image.created"] == "1970-01-01T00:00:00Z"
        assert helm_pull(address, "nova", "1.0.0+STX.2", tmp_path, 7 - major) == NOVA
    assert len(digests) == 1


def test_the_same_files_are_left_alone_however_they_are_packed(to, tmp_path):
    push(to, NOVA)
    repacked = gzip.compress(gzip.decompress(NOVA), 1)
    assert push(to, repacked, chart_archive("heat", "1.0.0")) == [False, True]
    assert helm_pull(to, "nova", "1.0.0+STX.2", tmp_path) == NOVA


def test_other_content_is_refused_before_anything_is_written(to, tmp_path):
    push(to, NOVA)
    heat, changed = chart_archive("heat", "1.0.0"), chart_archive("nova", "1.0.0+STX.2", "a: 1")
    both = f"(?s){cache.sha256(NOVA)}.*{cache.sha256(changed)}.*differ in values.yaml"
    with pytest.raises(ChartquiltError, match=both):
        push(to, heat, changed)
    assert helm_pull(to, "nova", "1.0.0+STX.2", tmp_path) == NOVA
    assert push(to, heat) == [True]


def test_an_index_keeps_its_entries_and_guards_those_that_lie_elsewhere(tmp_path):
    add_charts(tmp_path, "db", "1.0.0", url="https://charts.example")
    (tmp_path / "db-1.0.0.tgz").unlink()
    push(tmp_path, NOVA)
    index = (tmp_path / "index.yaml").read_text()
    assert "https://charts.example/db-1.0.0.tgz" in index
    with pytest.raises(ChartquiltError, match="already listed with other content"):
        push(tmp_path, chart_archive("db", "1.0.0", "a: 1"))
    push(tmp_path, NOVA)
    assert (tmp_path / "index.yaml").read_text() == index


def test_an_archive_that_an_interrupted_run_left_is_indexed(tmp_path):
    folder = write(tmp_path / "repo", {"nova-1.0.0+STX.2.tgz": NOVA})
    push(folder, NOVA)
    assert helm_pull(folder, "nova", "1.0.0+STX.2", tmp_path) == NOVA


def test_a_file_that_is_no_index_is_not_overwritten(tmp_path):
    folder = write(tmp_path / "site", {"index.yaml": "title: Home\n"})
    with pytest.raises(ChartquiltError, match="no Helm repository index"):
        push(folder, NOVA)
    assert [file.read_text() for file in folder.iterdir()] == ["title: Home\n"]


@pytest.mark.parametrize(
    ("charts", "words"),
    [
        ([], "no charts"),
        ([b"text"], "not a chart archive"),
        ([chart_archive("-nova", "1.0.0")], "no chart can be published"),
        ([NOVA, chart_archive("nova", "1.0.0+STX.2", "a: 1")], "too"),
    ],
)
def test_a_tarball_that_cannot_be_published_writes_nothing(tmp_path, charts, words):
    with pytest.raises(ChartquiltError, match=words):
        push(tmp_path / "repo", *charts)
    assert not (tmp_path / "repo").exists()


@pytest.mark.parametrize(
    "given", [None, f"https://me:{PASSWORD}@charts.example", "oci://registry.example", __file__]
)
def test_a_destination_that_cannot_serve_is_wrong_usage(given):
    with settings.override(offline=True), pytest.raises(UsageError) as caught:
        destination(given)
    assert PASSWORD not in str(caught.value)


def test_a_tarball_is_published_with_helms_login_and_without_a_project(registry, tmp_path):
    write(tmp_path, {"kit.tgz": tarball(NOVA)})
    command = "publish", "--tarball=kit.tgz", f"--to=oci://{registry}/cli", "--verbose"
    assert "helm registry login" in chartquilt(tmp_path, *command, status=1).stderr
    log_in(registry)
    result = chartquilt(tmp_path, *command)
    assert result.stdout == f"published oci://{registry}/cli/nova:1.0.0+STX.2\n"
    assert f"digest: {pinned(registry, 'cli/nova', '1.0.0_STX.2')}\n" in result.stderr
    assert PASSWORD not in result.stderr


def test_a_project_is_published_only_if_it_validates(tmp_path):
    files = {
        "chartquilt.yaml": """
            app: {name: kit, version: 1.0-0}
            sources: {local: {path: nova}}
            releases: {nova: {}}
        """,
        "nova/Chart.yaml": "{apiVersion: v2, name: nova, version: 1.0.0}",
        "nova/values.yaml": "image: registry.example/nova:1",
        "nova/templates/a.yaml": '{{ fail "broken" }}',
    }
    chartquilt(write(tmp_path, files), "publish", "--to=repo", status=1)
    assert not (tmp_path / "repo").exists()
    write(tmp_path, {"nova/templates/a.yaml": ""})
    assert chartquilt(tmp_path, "publish", "--to=repo").stdout == "published repo/nova-1.0.0.tgz\n"


@pytest.mark.parametrize("major", [3, 4])
def test_flux_gets_the_charts_and_then_the_manifests(registry, tmp_path, major):
    log_in(registry)
    path = f"flux{major}"
    address = f"oci://{registry}/{path}"
    settings = {"output": "flux", "repository": address, "target": {"helm": major}}
    chart = {"templates/a.yaml": apps.workload("Deployment", "web")}
    folder = apps.project(tmp_path / "p", {"web": chart}, {"values/web.yaml": "a: 1\n"}, **settings)
    first = chartquilt(folder, "publish").stdout
    assert [line.split() for line in first.splitlines()] == [
        ["published", f"{address}/{name}:{tag}", pinned(registry, f"{path}/{name}", tag)]
        for name, tag in (("web", "1.0.0"), ("demo-manifests", "1.0-0"))
    ]
    assert chartquilt(folder, "publish").stdout == first.replace("published", "unchanged")

    (tmp_path / "pulled").mkdir()
    pull = "pull", "artifact", f"oci://{first.split()[-1]}", f"--creds={USER}:{PASSWORD}"
    subprocess.run([binaries.flux().path, *pull, "-o", tmp_path / "pulled"], check=True)
    chartquilt(folder, "build-helm-charts")
    built = disk.read_folder(folder / "build/fluxcd-manifests")
    assert disk.read_folder(tmp_path / "pulled") == built

    write(folder, {"values/web.yaml": "a: 2\n"})
    refused = chartquilt(folder, "publish", status=1)
    assert "already published with other manifests" in refused.stderr
    assert refused.stdout == ""


def test_a_dependency_comes_from_a_registry_and_only_the_chart_goes_back(registry, tmp_path):
    log_in(registry)
    push(f"oci://{registry}/deps", chart_archive("db", "1.2.0", "size: 1"))
    needs = {"name": "db", "version": "^1", "repository": f"oci://{registry}/deps"}
    chart = {"Chart.yaml": apps.chart_yaml("web", dependencies=[needs])}
    address = f"oci://{registry}/ours"
    folder = apps.project(tmp_path / "p", {"web": chart}, output="charts", repository=address)
    (line,) = chartquilt(folder, "publish").stdout.splitlines()
    assert line.split()[2] == pinned(registry, "ours/web", "1.0.0")
    assert "version: 1.2.0" in (folder / "chartquilt.lock").read_text()
    pulled = read_chart(helm_pull(address, "web", "1.0.0", tmp_path), "web")
    assert [(one.name, one.version) for one in pulled.subcharts] == [("db", "1.2.0")]


def flux(*arguments):
    return subprocess.check_output([binaries.flux().path, *arguments], text=True)


def test_the_guides_range_picks_the_tag_of_a_new_project(registry, tmp_path):
    log_in(registry)
    (wanted,) = set(re.findall(r"--tag-semver='(.*?)'", (ROOT / "docs/flux.md").read_text()))
    folder = tmp_path / "shop"
    folder.mkdir()
    chartquilt(folder, "init", "--output=flux")
    config = folder / "chartquilt.yaml"
    config.write_text(config.read_text().replace("registry.example", registry))
    assert "--tag=" not in chartquilt(folder, "publish").stderr
    for version in "2.0", "2.0.0-1", "2.0.0+a":
        config.write_text(
            re.sub(r"(?m)^  version: .*", f'  version: "{version}"', config.read_text())
        )
        assert f"--tag={version.replace('+', '_')}," in chartquilt(folder, "publish").stderr

    address, login = f"oci://{registry}/charts/shop-manifests", f"--creds={USER}:{PASSWORD}"
    listed = flux("list", "artifacts", address, f"--filter-semver={wanted}", login)
    assert re.findall(r"shop-manifests:(\S+)", listed) == ["0.1.0"]

    pulled = tmp_path / "pulled"
    pulled.mkdir()
    flux("pull", "artifact", f"{address}:0.1.0", login, "-o", pulled)
    made = flux("create", "kustomization", "shop", "--source=OCIRepository/shop", "--export")
    file = write(tmp_path, {"shop.yaml": made}) / "shop.yaml"
    flags = f"--path={pulled}", f"--kustomization-file={file}", "--dry-run"
    assert "kind: HelmRelease" in flux("build", "kustomization", "shop", *flags)
