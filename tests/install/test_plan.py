import json
from textwrap import dedent

import pytest

from support import apps
from support.apps import obj
from support.cli import chartquilt
from support.order import NO_WAIT, POST, PRE, app_of, deployment, hook, job, mounts, service


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    releases = {
        "web": (
            [deployment("web", needs={"SERVICE": "db"}, pod=mounts("Secret", "tls"))],
            {"dependsOn": ["db"], "spec": NO_WAIT},
        ),
        "db": [
            obj("Secret", "key", annotations=hook(PRE, -1)),
            deployment("db", after="sync", pod=mounts("Secret", "key")),
            service("db"),
            job("sync", hook(POST, 2)),
        ],
        "extra": '{{ if not .Values.fixed }}{{ fail "no" }}{{ end }}',
    }
    files, profiles = {"fixed.yaml": {"fixed": True}}, {"fixed": {"extra": "fixed.yaml"}}
    where = tmp_path_factory.mktemp("plan")
    return app_of(where, releases, disabled=["extra"], files=files, profiles=profiles)


def test_the_tree_shows_stages_waits_and_the_deadlock(folder):
    expected = """\
        Install order for Helm 4 on 2 nodes

        1. db [DEADLOCK]
        ├─ pre-install hooks
        │  └─ Secret/key (weight -1)
        ├─ apply, and wait
        │  ├─ Deployment/db (awaited, stuck)
        │  │  ├─ needs Job/sync [DEADLOCK]
        │  │  └─ needs Secret/key
        │  └─ 1 other object
        └─ post-install hooks
           └─ Job/sync (weight 2, stuck)

        1. extra [disabled] [does not render]

        2. web, after db [never ready]
        └─ apply, without waiting
           └─ Deployment/web (stuck)
              ├─ needs Service/db of db
              └─ needs Secret/tls [missing]

        deadlock in db: Deployment/db waits for Job/sync in a loop that never ends
        """
    assert chartquilt(folder, "plan", "--format", "text").stdout.startswith(dedent(expected))


def test_json_edges_join_the_ids_of_releases_and_steps(folder):
    plan = json.loads(chartquilt(folder, "plan", "--format=json", "--profile=fixed").stdout)
    states = {release["name"]: release["state"] for release in plan["releases"]}
    assert states == {"db": "deadlock", "extra": "ready", "web": "blocked"}
    names = {release["id"]: release["name"] for release in plan["releases"]}
    stages = [stage for release in plan["releases"] for stage in release["stages"]]
    names |= {step["id"]: step["object"] for stage in stages for step in stage["steps"]}
    edges = [(names[e["source"]], *map(names.get, e["targets"]), e["via"]) for e in plan["edges"]]
    assert sorted(edges) == [
        ("Deployment/db", "Job/sync", "DEPENDENCY_JOBS"),
        ("Deployment/db", "Secret/key", "volume"),
        ("Deployment/web", "Deployment/db", "DEPENDENCY_SERVICE"),
        ("Deployment/web", "volume"),
        ("web", "db", "dependsOn"),
    ]
    assert [deadlock["object"] for deadlock in plan["deadlocks"]] == ["Deployment/db"]


def test_one_release_of_a_tarball_is_drawn_with_what_it_waits_for(folder, tmp_path):
    (tmp_path / "app.tgz").write_bytes(apps.tarball(folder))
    flags = "--tarball=app.tgz", "--release=web", "--format=mermaid"
    assert chartquilt(tmp_path, "plan", *flags).stdout == dedent("""\
        flowchart TD
          subgraph n0["web [never ready]"]
            subgraph n1["apply, without waiting"]
              n2["Deployment/web (stuck)"]
            end
          end
          n3["db"]
          n3 --> n0
          n3 -.-> n2
          n4["Secret/tls [missing]"]
          n4 -.-> n2
        """)


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("--release=webb", 2, "did you mean 'web'?"),
        ("--format=dot", 2, "--format takes tree, json, mermaid"),
        ("--release=extra", 1, "error: extra: "),
    ],
)
def test_what_cannot_be_shown_is_an_error(folder, flag, status, message):
    assert message in chartquilt(folder, "plan", flag, status=status).stderr


def test_the_flowchart_leads_from_hook_to_hook_by_weight(tmp_path):
    folder = app_of(tmp_path, {"db": [job("a", hook(POST, 2)), job("b", hook(POST, 1))]})
    assert chartquilt(folder, "plan", "--format=mermaid").stdout.splitlines()[3:6] == [
        '      n2["Job/b (weight 1)"]',
        '      n3["Job/a (weight 2)"]',
        "      n2 --> n3",
    ]
