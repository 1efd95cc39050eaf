from pathlib import Path

import pytest

from chartquilt import api
from support import apps, flux
from support.apps import workload
from support.cli import commit_all, write

FLUX = {"output": "flux", "repository": "oci://registry.invalid/charts"}


def version(folder, app="1.0.0-1", chart="1.0.0", values="a: 1\n", **config):
    charts = {"web": {"Chart.yaml": apps.chart_yaml("web", version=chart)}}
    files = {"values/web.yaml": values}
    named = {"name": "demo"} | ({"version": app} if app else {})
    return apps.project(folder, charts, files, app=named, **config)


def said(result):
    return [f"{one.severity}: {one.message}" for one in result.findings]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({}, None),
        ({"values": "a: 2\n"}, "application's version 1.0.0-10 has other content"),
        ({"values": "a: 2\n", "app": "1.0.0-11"}, None),
        ({"app": "1.0.0-9"}, "1.0.0-9 is lower than 1.0.0-10"),
        ({"app": "2.0-0", "chart": "1.0.0+STX.9"}, "1.0.0+STX.9 is lower than 1.0.0+STX.10"),
        ({"app": "2.0-0", "chart": "0.9.0"}, "chart web 0.9.0 is lower"),
        ({"app": "2.0-0", "chart": "1.0.0+other.1"}, None),
    ],
)
def test_a_version_that_is_reused_or_falls_is_an_error_against_a_tarball(tmp_path, new, expected):
    old = {"app": "1.0.0-10", "chart": "1.0.0+STX.10"}
    for name, settings in (("old", old), ("new", old | new)):
        (tmp_path / f"{name}.tgz").write_bytes(apps.tarball(version(tmp_path / name, **settings)))

    found = said(api.diff(old=str(tmp_path / "old.tgz"), new=str(tmp_path / "new.tgz")))

    assert len(found) == (1 if expected else 0)
    assert all(one.startswith("error") and expected in one for one in found)


def test_the_stand_in_version_is_a_warning_only_between_two_tarballs(tmp_path):
    old, new = str(tmp_path / "old.tgz"), str(tmp_path / "new.tgz")
    for path, values in ((old, "a: 1\n"), (new, "a: 2\n")):
        Path(path).write_bytes(apps.tarball(version(tmp_path / "app", "1.0-0", values=values)))
    assert [one.severity for one in api.diff(old=old, new=new).findings] == ["warning"]
    config = tmp_path / "app/chartquilt.yaml"
    assert [one.severity for one in api.diff(config, old=old).findings] == ["error"]


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ("1.0.0", "1.0.0", "has other content in HEAD"),
        ("1.0.0", "0.9.0", "is lower than 1.0.0"),
        ("1.0.0", "1.0.1", None),
        ("", "", None),
    ],
)
def test_the_version_of_generated_manifests_is_a_warning(tmp_path, was, now, expected):
    commit_all(version(tmp_path, was, **FLUX))
    version(tmp_path, now, values="a: 2\n", **FLUX)

    found = said(api.diff(tmp_path / "chartquilt.yaml", old="HEAD"))

    assert len(found) == (1 if expected else 0)
    assert all(one.startswith("warning: the manifests'") and expected in one for one in found)


def in_git(folder, *, chart="1.0.0", edit="1", value="1", notes="", **spec):
    source = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    wanted = {"spec": {"chart": "./site", "sourceRef": source, **spec}}
    release = flux.flux_object("HelmRelease", "site", chart=wanted, values={"a": value})
    edited = workload("Deployment", "edited", container={"args": [edit]})
    valued = workload("Deployment", "valued", container={"args": ["v{{ .Values.a }}"]})
    files = {
        "site/Chart.yaml": apps.chart_yaml("site", version=chart),
        "site/templates/a.yaml": apps.as_text([edited, valued]),
        "site/README.md": f"Notes{notes}",
    }
    return write(flux.repository(folder, flux.in_default([release])), files)


@pytest.mark.parametrize(
    ("spec", "change", "is_error", "restarts"),
    [
        ({}, {"edit": "2"}, True, []),
        ({}, {"edit": "2", "value": "2"}, True, ["Deployment/valued"]),
        ({}, {"notes": "!", "value": "2"}, False, ["Deployment/valued"]),
        ({}, {"edit": "2", "chart": "1.0.1"}, False, ["Deployment/edited"]),
        ({"reconcileStrategy": "Revision"}, {"edit": "2"}, False, ["Deployment/edited"]),
    ],
)
def test_flux_does_not_deploy_a_chart_of_its_repository_under_the_old_version(
    tmp_path, spec, change, is_error, restarts
):
    commit_all(in_git(tmp_path, **spec))
    in_git(tmp_path, **spec, **change)

    result = api.diff(tmp_path / "chartquilt.yaml", old="HEAD")

    found = [(one.severity, one.rule, one.file) for one in result.findings]
    assert found == ([("error", "version-reuse", "site/Chart.yaml")] if is_error else [])
    assert [one.object for one in result.restarts] == restarts


def test_a_change_that_no_value_turns_on_yet_needs_a_new_version_too(tmp_path):
    commit_all(in_git(tmp_path))
    write(tmp_path, {"site/templates/b.yaml": "{{- if .Values.later }}{{ end }}\n"})
    found = api.validate(tmp_path / "chartquilt.yaml", since="HEAD")
    assert [(one.severity, one.rule) for one in found] == [("warning", "version-reuse")]
