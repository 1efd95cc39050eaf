"""chartquilt.api, the tasks as Python calls them, and rules from installed packages."""

import json
import logging
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from invoke import Context

from chartquilt import api
from chartquilt.base import settings
from chartquilt.starlingx.tarball import open_tarball
from chartquilt.tasks import ns
from support import apps
from support.cli import ROOT, chartquilt, write

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
RULES = """
from chartquilt import api

@api.rule("team-label")
def team_label(app):
    "Each object says whose it is."
    for rendered, resource in app.resources():
        if "team" not in resource.body["metadata"].get("labels", {}):
            yield api.about_object(rendered, resource, ("metadata",), "WORDS", "warning")
"""


@pytest.fixture
def config(tmp_path):
    patch = apps.patch("web/templates/a.yaml", MAP, MAP + "data: {a: b}\n")
    files = {"patches/1.patch": patch, "values/web.yaml": "unread: 1\n"}
    return apps.project(tmp_path, {"web": {"templates/a.yaml": MAP}}, files) / "chartquilt.yaml"


def test_a_build_returns_its_path_and_findings_and_prints_nothing(config, capfd):
    result = api.build(config, app_version="2.5-17", ignore="nothing", verbose=True)
    assert result.path == config.parent / "build/demo-2.5-17.tgz"
    assert [finding.rule for finding in result.findings] == ["unused-value"]
    assert capfd.readouterr() == ("", "")


def test_a_warning_goes_to_the_logger(config, caplog):
    with caplog.at_level(logging.WARNING, "chartquilt"):
        api.build(config, ignore=["nothing"], validate=False)
    assert caplog.messages == ["warning: --ignore nothing matches no chart"]


def test_a_tarball_gives_the_application_that_was_built(config):
    built = apps.workspace(config.parent).application
    assert open_tarball(api.build(config).path).application == built


def test_findings_have_the_keys_of_the_json(config):
    (printed,) = json.loads(chartquilt(config.parent, "validate", "--format=json").stdout)[
        "findings"
    ]
    (finding,) = api.validate(config)
    assert vars(finding.edit) == printed.pop("edit")
    assert {key: getattr(finding, key) for key in printed} == printed


def test_render_plan_and_diff_return_typed_values(config):
    (rendered,) = api.render(config, release="web")
    assert rendered.resources[0].body["data"] == {"a": "b"}
    assert [release.name for release in api.plan(config).releases] == ["web"]
    review = api.diff(config)
    assert isinstance(review, api.Review)
    assert [(one.object, one.patches) for one in review.changes] == [("ConfigMap/a", ("1.patch",))]


def test_a_rejected_build_raises_with_its_findings(config):
    with pytest.raises(api.Rejected) as caught:
        api.build(config, strict=True)
    assert caught.value.result.path.parent.name == "rejected"
    assert [finding.rule for finding in caught.value.findings] == ["unused-value"]


def test_failures_are_our_error_and_unknown_keywords_are_refused(config):
    with pytest.raises(api.ChartquiltError, match="no configuration file"):
        api.validate(config.with_name("absent.yaml"))
    write(config.parent, {"build": "a file"})
    with pytest.raises(api.ChartquiltError, match="build"):
        api.build(config)
    with pytest.raises(TypeError, match="app_verison"):
        api.build(config, app_verison="1")
    with pytest.raises(TypeError, match="did you mean 'app_version'"):
        ns["build-helm-charts"](Context(), config=str(config), app_verison="1")


def test_a_task_takes_one_text_for_a_repeatable_flag_in_a_worker_thread(config):
    with ThreadPoolExecutor(1) as pool:
        task = ns["build-helm-charts"]
        pool.submit(task, Context(), config=config, app_version="2.5-17").result()
    assert (config.parent / "build/demo-2.5-17.tgz").is_file()


def test_settings_do_not_leak_between_threads():
    both_inside = threading.Barrier(2)

    def run(offline):
        with settings.override(offline=offline):
            both_inside.wait(10)
            seen = settings.current().offline
            both_inside.wait(10)
        return seen

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [True, False])) == [True, False]


def test_builds_run_side_by_side(config):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: api.build(config, app_version=f"1.0-{n}"), range(4)))
    versions = [open_tarball(one.path).application.metadata["app_version"] for one in results]
    assert versions == [f"1.0-{n}" for n in range(4)]


def install(folder, rules, target="team_rules"):
    files = {
        "team_rules.py": rules,
        "team_rules-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: team\nVersion: 1\n",
        "team_rules-1.0.dist-info/entry_points.txt": f"[chartquilt.rules]\nteam = {target}\n",
    }
    return {"PYTHONPATH": write(folder, files), "PYTHONDONTWRITEBYTECODE": 1}


def test_an_installed_rule_runs_whatever_is_cached(config, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    assert "team-label" not in chartquilt(config.parent, "validate").stdout
    for words, target in (("has no team", "team_rules"), ("is nobody's", "team_rules:team_label")):
        env = install(site, RULES.replace("WORDS", words), target)
        output = chartquilt(config.parent, "validate", env=env).stdout
        assert f"warning[team-label]: web ConfigMap/a: {words}" in output


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("import absent", "the rules of the package team do not load"),
        ("", "holds no rule"),
        (RULES.replace("team-label", "schema"), "whose id is taken"),
        (RULES.replace('"metadata"]', '"absent"]'), "the rule team-label of team_rules failed"),
    ],
)
def test_a_faulty_package_is_named(config, tmp_path_factory, rules, message):
    env = install(tmp_path_factory.mktemp("site"), rules)
    assert message in chartquilt(config.parent, "validate", env=env, status=1).stderr


def test_a_projects_own_files_are_never_imported(config):
    install(config.parent, "raise SystemExit(7)")
    program = "from chartquilt import api; print(len(api.validate()))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=config.parent) == b"1\n"


def test_the_manuals_examples_run(config, tmp_path_factory):
    page = (ROOT / "docs/python.md").read_text()
    calls, _, rules = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    write(
        config.parent, {"charts/web/templates/d.yaml": json.dumps(apps.workload("Deployment", "d"))}
    )
    env = install(tmp_path_factory.mktemp("site"), rules)
    env = os.environ | {name: str(value) for name, value in env.items()}
    program = [sys.executable, "-c", calls]
    printed = subprocess.check_output(program, cwd=config.parent, env=env, text=True)
    assert "-2.5-17.tgz\n" in printed
    assert "warning team-label has no team label" in printed
