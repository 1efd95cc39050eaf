"""``output: flux``: generated manifests, and charts fetched from real repositories."""

import json
import re
import shutil

import pytest

from chartquilt.base.archive import write_archive
from support import apps
from support.cli import chartquilt
from support.flux import SHOWS_VALUES, in_default, oci_release, release, repository
from support.servers import helm, http_server, oci_registry, own_helm_home


def generated(folder, address, releases=None):
    chart = {
        "templates/a.yaml": SHOWS_VALUES,
        "Chart.yaml": apps.chart_yaml("web", version="1.0.0+my.1"),
    }
    releases = releases or {"web": {"values": "values/web.yaml"}}
    files = {"values/web.yaml": "mode: 0640\n"}
    return apps.project(
        folder, {"web": chart}, files, output="flux", repository=address, releases=releases
    )


@pytest.mark.parametrize(
    ("address", "kind", "spec"),
    [
        (
            "oci://registry.invalid/charts/",
            "OCIRepository",
            {"url": "oci://registry.invalid/charts/web", "ref": {"tag": "1.0.0_my.1"}},
        ),
        ("https://charts.invalid/my", "HelmRepository", {"url": "https://charts.invalid/my"}),
    ],
)
def test_generated_manifests_take_the_charts_from_the_repository(tmp_path, address, kind, spec):
    built = chartquilt(generated(tmp_path, address), "build-helm-charts", "--offline", "--strict")
    assert built.stdout.splitlines()[-1] == "build"
    assert (tmp_path / "build/charts/web-1.0.0+my.1.tgz").is_file()
    assert (tmp_path / "build/fluxcd-manifests/web/values.yaml").read_text() == "mode: 0640\n"
    app = apps.rendered(tmp_path)
    objects = {found.kind: found.body for found in app.flux.objects}
    assert set(objects) == {"Namespace", "Secret", "HelmRelease", kind}
    assert spec.items() <= objects[kind]["spec"].items()
    assert app.renders[0].resources[0].body["data"]["values"] == '{"mode":416}'


def test_a_generated_release_of_no_chart_is_an_error(tmp_path):
    folder = generated(tmp_path, "oci://registry.invalid/charts", {"wbe": {}})
    (found,) = apps.findings(folder)
    assert (found.severity, found.edit.file) == ("error", "chartquilt.yaml")
    assert "has no chart wbe; did you mean 'web'?" in found.message


@pytest.mark.parametrize("address", ["build/repo", "https://me:word@charts.invalid"])
def test_an_address_that_does_not_belong_in_a_manifest_is_refused(tmp_path, address):
    refusal = chartquilt(generated(tmp_path, address), "validate", "--offline", status=2).stderr
    assert "repository" in refusal
    assert "word" not in refusal


def test_only_writing_the_manifests_needs_a_repository(tmp_path):
    assert "repository is not set" in chartquilt(generated(tmp_path, None), "validate").stderr
    assert "write repository: oci://" in chartquilt(tmp_path, "build-helm-charts", status=2).stderr
    assert not (tmp_path / "build/fluxcd-manifests").exists()


def upstream(name):
    broken = apps.as_text(apps.workload("Deployment", name, container={"imag": "a"}))
    files = {"Chart.yaml": apps.chart_yaml(name).encode(), "templates/a.yaml": broken}
    return write_archive((f"{name}/{path}", data) for path, data in files.items())


def test_unpatched_charts_are_fetched_locked_and_checked(tmp_path, monkeypatch, empty_cache):
    own_helm_home(tmp_path, monkeypatch)
    with http_server(tmp_path / "served") as server, oci_registry(tmp_path) as registry:
        (server.folder / "db-1.0.0.tgz").write_bytes(upstream("db"))
        helm("repo", "index", server.folder)
        (tmp_path / "queue.tgz").write_bytes(upstream("queue"))
        helm("push", tmp_path / "queue.tgz", f"oci://{registry}/charts", "--plain-http")
        (link,) = tmp_path.glob("data/**/tags/1.0.0/current/link")
        address = f"oci://{registry}/charts/queue"
        objects = [
            *release("db", "db", "1.x", server.url),
            *release("gone", "db", "2.x", server.url),
            *oci_release("queue", address, {"tag": "1.0.0"}),
            *oci_release(
                "pinned", address, {"digest": link.read_text()}, targetNamespace="default"
            ),
        ]
        folder = repository(tmp_path / "project", in_default(objects))

        def releases_by_rule(*flags):
            result = chartquilt(folder, "validate", "--format=json", *flags, status=None)
            found = json.loads(result.stdout)["findings"]
            rules = ("schema", "not-checked")
            return [sorted({f["release"] for f in found if f["rule"] == rule}) for rule in rules]

        assert "\n  db, gone, pinned, queue\n" in chartquilt(folder, "validate", "--offline").stdout
        assert server.requests == []
        assert "gone is not pinned" in chartquilt(folder, "lock").stderr
        assert re.search(
            r"error\[flux\]: gone .* has no version of db",
            chartquilt(folder, "validate", status=1).stdout,
        )
        components = json.loads(chartquilt(folder, "sbom", status=1).stdout)["components"]
        assert components[0]["externalReferences"][0]["url"] == server.url
        lock = (folder / "chartquilt.lock").read_text()
        assert len(re.findall("sha256: ", lock)) == 3
        assert releases_by_rule("--offline", "--locked") == [["db", "pinned", "queue"], ["gone"]]
        shutil.rmtree(empty_cache)
        (server.folder / "db-1.0.0.tgz").write_bytes(upstream("other"))
        assert "republished" in chartquilt(folder, "validate", status=1).stderr


def test_a_release_that_misses_the_projects_version_is_reported(tmp_path):
    folder = repository(tmp_path, in_default(release(version="0.9.0")))
    output = chartquilt(folder, "validate", "--offline").stdout
    assert "does not get the 1.0.0 that the project builds" in output
    assert "not checked" in output


def test_locking_one_cluster_keeps_the_pins_of_another_and_drops_those_of_none(tmp_path):
    with http_server(tmp_path / "served") as server:
        for name in ("db", "queue", "cache"):
            (server.folder / f"{name}-1.0.0.tgz").write_bytes(upstream(name))
        helm("repo", "index", server.folder)
        files = in_default(release("db", "db", url=server.url))
        files["dev.yaml"] = {"output": "flux", "manifests": "dev"}
        files["dev/all.yaml"] = release("queue", "queue", url=server.url)
        folder = repository(tmp_path / "project", files)

        def pinned_after(*flags):
            chartquilt(folder, "lock", *flags)
            return re.findall(r"chart: (\w+)", (folder / "chartquilt.lock").read_text())

        assert pinned_after() == ["db"]
        assert pinned_after("--config=dev.yaml") == ["db", "queue"]
        (folder / "apps/all.yaml").write_bytes(apps.as_text(release("db", "cache", url=server.url)))
        assert pinned_after() == ["cache", "queue"]
