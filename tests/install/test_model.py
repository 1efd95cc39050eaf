"""The model against a step-by-step install, and at scale."""

import copy
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies as st

from chartquilt.install import graph
from chartquilt.install.model import model_of
from chartquilt.install.plan import make_plan, narrowed
from chartquilt.install.views import FORMATS
from chartquilt.kube.selectors import HOSTNAME, REQUIRED
from chartquilt.rules.collision import collision
from chartquilt.rules.install_deadlock import install_deadlock
from chartquilt.rules.missing_dependency import missing_dependency
from chartquilt.rules.missing_kind import missing_kind
from chartquilt.rules.missing_namespace import missing_namespace
from chartquilt.rules.pod_start import pod_start
from chartquilt.rules.reference import reference
from chartquilt.rules.webhook import webhook_rule
from chartquilt.yaml.data import dig, merge
from support.apps import obj, rendered, workload
from support.order import (
    NO_WAIT,
    POST,
    PRE,
    app_of,
    claim,
    crd,
    custom,
    deployment,
    hook,
    job,
    made_up,
    mounts,
    node_port,
    rights,
    service,
    upgrade_findings,
    webhook as webhook_of,
)

NAMES = "abcdef"
RULES = install_deadlock, missing_dependency, missing_kind, missing_namespace, webhook_rule
RULES += collision, pod_start, reference


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return rendered(app_of(tmp_path_factory.mktemp("base"), {"a": [job("a")]}))


def installs(jobs, waits, chained):
    """Play two releases through. `jobs` is {name: (release, phase, weight, needs)}."""
    made, finished = set(), set()

    def until(names):
        while not finished >= set(names):
            yield

    def helm(release):
        while release and chained and 0 in running:
            yield
        own = sorted((w, name, phase) for name, (r, phase, w, _) in jobs.items() if r == release)
        for phase in (PRE, None, POST):
            names = [name for _, name, when in own if when == phase]
            for batch in [[name] for name in names] if phase else [names]:
                made.update(batch)
                yield from until(batch if phase or waits[release] else [])
        del running[release]

    running = {release: helm(release) for release in (0, 1)}
    for _ in range(3 * len(jobs)):
        for steps in list(running.values()):
            next(steps, None)
        finished |= {name for name in made if finished >= jobs[name][3]}
    return finished == set(jobs)


JOB = st.tuples(
    st.integers(0, 1),
    st.sampled_from([PRE, None, POST]),
    st.integers(-1, 1),
    st.sets(st.sampled_from(NAMES), max_size=2),
)


@settings(max_examples=150)
@given(
    st.fixed_dictionaries(dict.fromkeys(NAMES, JOB)),
    st.tuples(st.booleans(), st.booleans()),
    st.booleans(),
    st.permutations(NAMES),
)
def test_a_deadlock_is_found_exactly_where_an_install_stalls(base, jobs, waits, chained, order):
    # Jobs need only those before them in `order`, or nearly every sample would be a plain cycle.
    jobs = {n: (*j[:3], j[3] & set(order[: order.index(n)])) for n, j in jobs.items()}
    releases = {f"r{n}": ([], {} if waits[n] else dict(NO_WAIT)) for n in (0, 1)}
    releases["r1"][1]["dependsOn"] = [{"name": "r0"}] if chained else []
    for name, (release, phase, weight, needs) in jobs.items():
        body = job(name, phase and hook(phase, weight), after=",".join(sorted(needs)))
        releases[f"r{release}"][0].append(body)
    app = made_up(base, releases)
    assert (not list(install_deadlock.check(app))) == installs(jobs, waits, chained)
    assert all(write(make_plan(app)) for write in FORMATS.values())


@given(st.lists(st.lists(st.integers(0, 6), max_size=2), min_size=7, max_size=7))
def test_the_shortest_loop_is_a_loop_and_none_is_shorter(rows):
    links = dict(enumerate(rows))
    reach, shortest = {node: {node} for node in links}, 0
    for length in range(1, 8):
        reach = {node: {to for at in ends for to in links[at]} for node, ends in reach.items()}
        shortest = shortest or length * any(node in ends for node, ends in reach.items())
    loop = graph.shortest_loop(links)
    assert len(loop) == shortest
    assert all(loop[n] in links[loop[n - 1]] for n in range(len(loop)))


def chain(size, shape):
    releases = {}
    for n in range(size):
        before = f"r{n - 1}" if n else f"r{size - 1}" if shape == "ring" else ""
        needs = {"SERVICE": before, "JOBS": f"r{n}-sync" if shape == "each" else ""}
        needs["DAEMONSET"] = f"r{n}-agent" if shape == "missing" else ""
        objects = [
            deployment(f"r{n}", needs=needs),
            service(f"r{n}"),
            job(f"r{n}-sync", hook(POST)),
            crd(f"K{n}"),
            custom(f"K{max(n - 1, 0)}", None if n else hook(POST), name=f"r{n}"),
            node_port(f"r{n}-out", 30000 + n),
            *rights(f"r{n}", "secrets", "get"),
        ]
        releases[f"r{n}"] = objects, {"dependsOn": [{"name": before}] if n else []}
    return releases


@pytest.mark.parametrize(
    ("shape", "count"), [("sound", 0), ("ring", 1), ("each", 300), ("missing", 300)]
)
def test_work_grows_in_step_with_the_releases(base, shape, count):
    def calls(size):
        app, counted = made_up(base, chain(size, shape)), [0]

        def tally(*_):
            counted[0] += 1

        sys.setprofile(tally)
        try:
            found = [finding for rule in RULES for finding in rule.check(app)]
            upgrade_findings(app, made_up(base, chain(size, shape)))
        finally:
            sys.setprofile(None)
        return counted[0], len(found)

    (small, _), (large, found) = calls(30), calls(300)
    assert found == count
    assert large < 12 * small


def _paths(data, path=()):
    children = data.items() if isinstance(data, dict) else enumerate(data)
    for key, child in children:
        yield (*path, key)
        yield from _paths(child, (*path, key)) if isinstance(child, dict | list) else ()


def test_no_malformed_field_makes_a_rule_fail(base):
    """The rule `schema` reports these. The others must get past them."""
    container = {
        "command": ["/s/a"],
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "a"}}}],
        "ports": [{"name": "web", "containerPort": 80, "hostPort": 80}],
        "readinessProbe": {"httpGet": {"port": "web"}},
        "resources": {"limits": {"memory": "1Gi"}},
        "securityContext": {"capabilities": {"add": ["KILL"], "drop": ["ALL"]}},
        "volumeMounts": [{"name": "a", "mountPath": "/s"}, {"name": "data", "mountPath": "/d"}],
    }
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["api"]}]}
    term = {"topologyKey": HOSTNAME, "labelSelector": selector, "namespaces": ["demo"]}
    pod = mounts("PersistentVolumeClaim", "data")
    pod["volumes"].append(
        {"name": "a", "secret": {"secretName": "s", "items": [{"path": "a", "mode": 1}]}}
    )
    pod |= {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}, "nodeSelector": {"a": "b"}}
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    objects = [
        workload("Deployment", "api", container=container, pod=pod, replicas=2),
        *(service("api"), node_port("out", 30001), webhook_of("api", "demo"), crd(), custom()),
        *(
            claim(volumeName="v"),
            obj("Secret", "s", data={"a": ""}),
            *rights("default", "pods", "*"),
        ),
        obj("PersistentVolume", "v", spec={"capacity": {"storage": "1Gi"}}),
        obj("LimitRange", "a", spec={"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]}),
        obj("ResourceQuota", "a", spec={"hard": {"memory": "9Gi"}}),
        obj("Namespace", "demo") | {"metadata": {"name": "demo", "labels": level}},
    ]
    sound, chance = made_up(base, {"a": (objects, {})}), random.Random(0)
    for *above, last in _paths(objects):
        if above:
            spoilt = copy.deepcopy(objects)
            dig(spoilt, *above)[last] = chance.choice([None, 0, "x", [None], [{}], {"a": []}])
            app = made_up(base, {"a": (spoilt, {})})
            found = [*(f for rule in RULES for f in rule.check(app)), *upgrade_findings(sound, app)]
            assert all(finding.release == "a" for finding in found)


def test_each_run_has_one_model_of_its_own_whatever_the_threads_do(base):
    runs = [made_up(base, chain(3, "sound")) for _ in range(4)]
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(model_of, runs * 8))
    assert all(model.app is app for model, app in zip(models, runs * 8, strict=True))
    assert len(set(map(id, models))) == len(runs)


def test_a_graph_too_large_for_mermaid_shows_the_releases_alone(base):
    text = FORMATS["mermaid"](make_plan(made_up(base, chain(300, "sound"))))
    assert (text.count(" --> "), text.count("subgraph")) == (299, 0)


def test_releases_that_share_a_name_are_shown_and_chosen_by_namespace(base):
    app = made_up(base, {"cache": ([job("a")], {})})
    [first] = app.renders
    moved = merge(first.release.manifest.body, {"metadata": {"namespace": "blue"}})
    release = replace(first.release, manifest=replace(first.release.manifest, body=moved))
    plan = make_plan(replace(app, renders=(first, replace(first, release=release))))
    assert all(f"1. {name}/cache\n" in FORMATS["tree"](plan) for name in ("demo", "blue"))
    assert [one.id for one in narrowed(plan, ["blue/cache"]).releases] == ["blue/cache"]


def test_names_stay_text_in_every_view(base):
    name = 'a"]<b>\x1b\nend'
    plan = make_plan(made_up(base, {"r": ([job(name)], {})}))
    assert '["Job/a#34;]#60;b#62;#27;#10;end (awaited)"]' in FORMATS["mermaid"](plan)
    assert 'Job/a"]<b>\\x1b end' in FORMATS["tree"](plan)
