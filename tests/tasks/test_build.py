"""build-helm-charts and its companions, from the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from chartquilt.starlingx.tarball import open_tarball
from support import apps
from support.cli import CHARTQUILT, chartquilt, commit_all, write
from support.example import copy_example
from support.servers import http_server

WEB = {
    "templates/a.yaml": apps.workload(
        "Deployment", "web", container={"image": "{{ .Values.image }}"}
    )
}
BAD = {"templates/a.yaml": apps.workload("Deployment", "web", replica=1)}
TARBALL = "build/demo-1.0-0.tgz"


@pytest.fixture
def project(tmp_path):
    return apps.project(
        tmp_path / "app", {"web": WEB}, {"values/web.yaml": f"image: {apps.IMAGE} # ours\n"}
    )


def test_the_example_builds_without_a_finding(tmp_path):
    example = copy_example(tmp_path)
    result = chartquilt(example, "build-helm-charts", "--strict")
    assert result.stdout == "build/compute-kit-1.0-0.tgz\n"
    bundle = open_tarball(example / result.stdout.strip()).application
    assert len(bundle.charts) == 8
    chartquilt(example, "patch.apply")
    assert (
        "hook-weight"
        in (example / "build/patched/upstream/nova/templates/job-cell-setup.yaml").read_text()
    )
    chartquilt(example, "manifests")
    written = (example / "build/fluxcd-manifests/nova/helmrelease.yaml").read_bytes()
    assert written == bundle.manifests["nova/helmrelease.yaml"].data
    objects = list(yaml.safe_load_all(chartquilt(example, "render", "--release", "nova").stdout))
    (job,) = [o for o in objects if (o["kind"], o["metadata"]["name"]) == ("Job", "nova-bootstrap")]
    assert job["metadata"]["annotations"]["helm.sh/hook-weight"] == "2"


def test_the_same_inputs_give_the_same_bytes_anywhere(tmp_path):
    secret = apps.obj("Secret", "s", stringData={"k": "{{ randAlphaNum 9 }}"})
    user = apps.workload("Deployment", "web", container={"envFrom": [{"secretRef": {"name": "s"}}]})
    chart = {"templates/s.yaml": secret, "templates/web.yaml": user, "files/é.txt": "x"}
    places = [("a", 0o022, "UTC", "C.UTF-8", 1), ("b é/deeper", 0o077, "Asia/Tokyo", "C", 4)]
    built = []
    for folder, umask, zone, locale, jobs in places:
        previous = os.umask(umask)
        try:
            root = apps.project(
                tmp_path / folder, {"web": chart}, releases={"web": {"configHash": True}}
            )
            env = {
                "TZ": zone,
                "LC_ALL": locale,
                "CHARTQUILT_CACHE": root / "cache",
                "SOURCE_DATE_EPOCH": 86400,
            }
            chartquilt(root, "build-helm-charts", "--no-validate", "--jobs", jobs, env=env)
        finally:
            os.umask(previous)
        built.append((root / TARBALL).read_bytes())
    assert built[0] == built[1]
    bundle = open_tarball(root / TARBALL).application
    assert bundle.metadata["build_date"] == "1970-01-02 00:00:00 +0000"
    assert b"config-hash" in bundle.manifests["web/helmrelease.yaml"].data


def test_a_rejected_tarball_leaves_the_earlier_one_whole(project):
    chartquilt(project, "build-helm-charts")
    earlier = (project / TARBALL).read_bytes()
    apps.project(project, {"web": BAD})
    result = chartquilt(project, "build-helm-charts", status=1)
    assert result.stdout == ""
    assert "did you mean 'replicas'?" in result.stderr
    assert (project / TARBALL).read_bytes() == earlier
    assert (project / "build/rejected/demo-1.0-0.tgz").read_bytes() != earlier
    assert chartquilt(project, "build-helm-charts", "--no-validate").stdout == f"{TARBALL}\n"


def test_the_flags_of_the_shell_script_keep_their_meanings(project):
    records = {"one.lst": "old.example/x/app:1\n", "two.lst": "new.example/x/app:2\n"}
    write(project, {"version.inc": "VERSION=26.10\nRELEASE=3\ntouch ran\n", **records})
    flags = "-a other -A version.inc -l x -l rc1 -i one.lst,two.lst -p P1,P2 -p P3"
    flags += " --os debian --verbose"
    result = chartquilt(project, "build-helm-charts", *flags.split())
    assert result.stdout == "build/other-26.10-3-rc1.tgz\n"
    assert "./checksum.md5" in result.stderr
    assert not (project / "ran").exists()
    bundle = open_tarball(project / result.stdout.strip()).application
    assert (bundle.metadata["app_name"], bundle.metadata["app_version"]) == ("other", "26.10-3-rc1")
    assert bundle.metadata["patch_dependencies"] == ["P1", "P2", "P3"]
    overrides = bundle.manifests["web/web-static-overrides.yaml"].data
    assert overrides == b"image: new.example/x/app:2 # ours\n"
    result = chartquilt(project, "build-helm-charts", "-B", "1.10", "-A", "version.inc")
    assert result.stdout == "build/demo-1.10.tgz\n"


def test_a_release_whose_chart_is_ignored_is_a_warning(tmp_path):
    apps.project(tmp_path, {"web": WEB, "extra": BAD})
    result = chartquilt(tmp_path, "build-helm-charts", "--ignore", "extra-*.tgz,typo")
    assert "warning[flux]: extra" in result.stderr
    assert "--ignore typo matches no chart" in result.stderr
    assert [chart.name for chart in open_tarball(tmp_path / TARBALL).application.charts] == ["web"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build-helm-charts --package x", "sources.<name>.charts"),
        ("build-helm-charts --os centos", "--os takes debian"),
        ("build-helm-charts --jobs none", "--jobs takes a whole number"),
        ("build-helm-charts -i absent.lst", "no file or URL"),
        ("build-helm-charts --lable x", "did you mean '--label'?"),
        ("build-helm-charts -l", "-l needs a value"),
        ("build-helm-charts -i --verbose", "-i needs a value"),
        ("bild-helm-charts", "did you mean 'build-helm-charts'?"),
        ("validate --format xml", "--format takes text, json"),
        ("validate --tarball absent.tgz", "no tarball at absent.tgz"),
        ("validate --config absent.yaml", "--config names absent.yaml"),
        ("--config absent.yaml validate", "--config names absent.yaml"),
        ("render --release wbe", "did you mean 'web'?"),
        ("render --profile tls", "no profile 'tls'"),
    ],
)
def test_wrong_usage_has_status_2(project, arguments, message):
    assert message in chartquilt(project, *arguments.split(), status=2).stderr


def test_the_configuration_is_found_above_or_named_before_or_after_the_task(project):
    write(project.parent, {"tasks.py": "from chartquilt.tasks import ns\n"})
    assert (
        chartquilt(project / "charts", "manifests").stdout == f"{project}/build/fluxcd-manifests\n"
    )
    named = ["--config", "app/chartquilt.yaml"]
    for program in (CHARTQUILT, Path(sys.executable).with_name("invoke")):
        for arguments in ([*named, "manifests"], ["manifests", *named]):
            output = subprocess.check_output([program, *arguments], cwd=project.parent, text=True)
            assert output == "app/build/fluxcd-manifests\n"


def test_any_tarball_is_validated_and_a_project_adds_the_patch(tmp_path):
    good = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", good, good + "datum: {}\n")}
    project = apps.project(tmp_path / "app", {"web": {"templates/a.yaml": good}}, files)
    commit_all(project)
    chartquilt(project, "build-helm-charts", "--no-validate")
    arguments = "validate", "--format", "json", "--tarball", project / TARBALL
    finding = {
        "rule": "schema",
        "severity": "error",
        "message": "datum is an unknown field; did you mean 'data'?",
        "profile": None,
        "release": "web",
        "namespace": "demo",
        "object": "ConfigMap/a",
        "file": "web/templates/a.yaml",
        "line": 5,
    }
    alone = {"source": None, "patches": None, "edit": None}
    home = {
        "source": "upstream",
        "patches": ["1.patch"],
        "edit": {"file": "patches/1.patch", "line": 7},
    }
    for folder, more in ((tmp_path, alone), (project, home)):
        report = json.loads(chartquilt(folder, *arguments, status=1).stdout)
        assert report == {"format": 1, "findings": [finding | more], "waived": []}


def test_doctor_shows_the_tools_and_says_how_to_supply_a_missing_one(tmp_path):
    assert "4.2.0" in chartquilt(tmp_path, "doctor", env={"PATH": tmp_path}).stdout
    env = {"CHARTQUILT_TOOLS": tmp_path, "PATH": tmp_path}
    assert (
        "CHARTQUILT_FLUX" in chartquilt(tmp_path, "doctor", "--offline", env=env, status=1).stderr
    )


def test_an_image_record_may_be_a_url(tmp_path):
    files = {"values/web.yaml": f"images: {{tags: {{app: {apps.IMAGE}}}}}\n"}
    project = apps.project(tmp_path / "app", {"web": {}}, files)
    with http_server(write(tmp_path / "site", {"a.lst": "mirror.example/app:2.0\n"})) as server:
        chartquilt(project, "manifests", "-i", f"{server.url}/a.lst")
    values = project / "build/fluxcd-manifests/web/web-static-overrides.yaml"
    assert yaml.safe_load(values.read_text())["images"]["tags"]["app"] == "mirror.example/app:2.0"
