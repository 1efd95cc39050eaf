"""The expectations follow ReleaseTargetChanged in helm-controller."""

import pytest

from chartquilt.checks.run import run_upgrade_checks
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules import common_rules
from support.apps import obj, project, rendered, workload
from support.order import hook, job, mounts, node_port

IN_PLACE = {"upgrade": {"chartNameChangeStrategy": "InPlaceUpdate"}}


def version(folder, objects, chart="web", spec=None):
    releases = {"web": {"chart": chart, "spec": {"releaseName": "web"} | (spec or {})}}
    return rendered(project(folder, {chart: {"templates/a.yaml": objects}}, releases=releases))


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return version(tmp_path_factory.mktemp("old"), [node_port("old", 30080), job("once")])


@pytest.mark.parametrize(
    ("chart", "spec", "cause"),
    [
        ("web", {}, ""),
        ("web", {"storageNamespace": "records"}, "storageNamespace"),
        ("web", {"targetNamespace": "shop"}, "targetNamespace"),
        ("web", {"releaseName": "site"}, "release name"),
        ("site", {}, "chart's name"),
        ("site", IN_PLACE, ""),
    ],
)
def test_a_release_that_is_installed_anew_has_no_faults_of_an_upgrade(
    old, tmp_path, chart, spec, cause
):
    objects = [
        node_port("new", 30080),
        workload("Job", "once", container={"args": ["again"]}),
        job("migrate", hook("pre-upgrade"), pod=mounts("Secret", "key")),
        obj("Secret", "key"),
    ]
    new = version(tmp_path, objects, chart, spec)
    upgrade = Upgrade(old, new)

    assert upgrade.reinstall_cause(new.releases[0]) == cause
    assert upgrade.action(new.releases[0]) == ("install" if cause else "upgrade")
    found = [one.finding.rule for one in run_upgrade_checks(upgrade, common_rules())]
    assert found == (["deleted"] if cause else ["collision", "immutable-field", "upgrade-deadlock"])
