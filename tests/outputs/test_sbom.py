import io
import json
import shutil
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from chartquilt.base import cache
from chartquilt.base.archive import write_archive
from support import apps
from support.cli import chartquilt, commit_all, write

DIGEST = "ab" * 32
PINNED = f"registry.example:5000/a/b:1@sha256:{DIGEST}"


def sbom(folder, *flags, status=0, env=None):
    text = chartquilt(folder, "sbom", *flags, status=status, env=env).stdout
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    document = json.loads(text)
    refs = {"application", *(component["bom-ref"] for component in document["components"])}
    assert all({one["ref"], *one["dependsOn"]} <= refs for one in document["dependencies"])
    return text, {component["name"]: component for component in document["components"]}


def patches_of(component):
    return [one["diff"]["url"] for one in component.get("pedigree", {}).get("patches", ())]


def project(folder, **config):
    job = apps.workload("Job", "j", container={"image": PINNED})
    charts = {
        "web": {
            "Chart.yaml": apps.chart_yaml("web", "lib"),
            "templates/a.yaml": [apps.workload("Deployment", "web"), job],
            "old.txt": "a\n",
        },
        "lib": {"Chart.yaml": apps.chart_yaml("lib", type="library"), "note.txt": "a\n"},
        "db": {},
    }
    files = {
        "patches/1 lib.patch": apps.patch("lib/note.txt", "a\n", "b\n"),
        "patches/2.patch": "--- a/web/old.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n",
    }
    return apps.project(folder, charts, files, releases={"web": {}}, **config)


@pytest.mark.parametrize(
    "config", [{}, {"output": "charts"}, {"output": "flux", "repository": "oci://r.example/c"}]
)
def test_charts_patches_and_images_are_listed_alike_anywhere(tmp_path, config):
    text, found = sbom(project(tmp_path / "one", **config))
    assert patches_of(found["web"]) == ["patches/1%20lib.patch", "patches/2.patch"]
    assert patches_of(found["web"]["components"][0]) == ["patches/1%20lib.patch"]
    assert (found["lib"]["type"], "pedigree" in found["db"]) == ("library", False)
    assert found["registry.example/demo/app"]["version"] == "1.0"
    assert found["registry.example:5000/a/b"]["hashes"][0]["content"] == DIGEST
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    assert sbom(tmp_path / "two", env={"CHARTQUILT_CACHE": tmp_path / "cache"})[0] == text


def test_an_ancestor_is_the_upstream_before_the_stamp(tmp_path):
    commit = commit_all(write(tmp_path / "up", {"Chart.yaml": apps.chart_yaml("web")}))
    archive = write_archive([("db/Chart.yaml", apps.chart_yaml("db").encode())])
    sources = {
        "web": {"git": "up", "ref": commit, "version": "{version}+2"},
        "db": {"archive": "db.tgz", "sha256": cache.sha256(archive)},
    }
    config = apps.as_text({"output": "charts", "sources": sources})
    write(tmp_path, {"chartquilt.yaml": config, "db.tgz": archive})
    found = sbom(tmp_path)[1]
    (web,), (db,) = (found[name]["pedigree"]["ancestors"] for name in ("web", "db"))
    assert (found["web"]["version"], web["version"]) == ("1.0.0+2", "1.0.0")
    assert web["pedigree"]["commits"] == [{"uid": commit}]
    assert db["externalReferences"][0]["hashes"][0]["content"] == cache.sha256(archive)
    chartquilt(tmp_path, "build-helm-charts", "--no-validate")
    built = (tmp_path / "build/charts/db-1.0.0.tgz").read_bytes()
    assert found["db"]["hashes"][0]["content"] == cache.sha256(built)


def test_a_tarballs_wheels_are_listed(tmp_path):
    app = {"name": "demo", "version": "1.0-0", "plugins": ["*.whl"]}
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as wheel:
        wheel.writestr("k8sapp_demo/__init__.py", "")
    data = stream.getvalue()
    write(project(tmp_path / "p", app=app), {"k8sapp_demo-1.2-py3-none-any.whl": data})
    write(tmp_path, {"demo.tgz": apps.tarball(tmp_path / "p")})
    found = sbom(tmp_path, "--tarball=demo.tgz")[1]
    assert patches_of(found["lib"]) == []
    assert patches_of(sbom(tmp_path / "p", "--tarball=../demo.tgz")[1]["lib"])
    assert found["k8sapp_demo"]["purl"] == "pkg:pypi/k8sapp-demo@1.2"
    assert found["k8sapp_demo"]["hashes"][0]["content"] == cache.sha256(data)


def test_a_release_that_does_not_render_makes_it_incomplete(tmp_path):
    write(project(tmp_path), {"charts/web/templates/b.yaml": '{{ fail "no" }}'})
    text, _ = sbom(tmp_path, status=1)
    assert json.loads(text)["compositions"][0]["aggregate"] == "incomplete"
