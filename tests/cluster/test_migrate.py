import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.cluster import records
from chartquilt.cluster.migrate import Migration, migrate
from chartquilt.flux.postrender.apply import post_render_objects
from chartquilt.server import client
from chartquilt.yaml import write as yamlwrite
from support import apps
from support.clusters import app_in, helm_release, mounting, until, waiting

TO_B = "--release", "web", "--node-selector", "rack=b"
PASSWORD = apps.obj("Secret", "password", stringData={"p": "{{ randAlphaNum 16 }}"})


def specs(lab, namespace):
    kinds = (client.DEPLOYMENT, client.JOB, client.SECRET)
    found = [obj for kind in kinds for obj in lab.cluster.find(kind, namespace)]
    return {
        client.label_of(obj): (obj["metadata"]["uid"], obj.get("spec") or obj["data"])
        for obj in found
        if obj.get("type") != "helm.sh/release.v1"
    }


@pytest.mark.parametrize("helm", [3, 4])
def test_only_the_node_selector_changes(lab, tmp_path, helm):
    namespace = f"moving-{helm}"
    objects = [
        PASSWORD,
        waiting("Deployment", "web", spec={"replicas": 2}),
        waiting("Job", "plain"),
        waiting("Job", "step", hook="post-install,post-upgrade"),
    ]
    releases = {"web": {"podLabels": {"team": "compute"}}}
    folder = app_in(tmp_path, namespace, {"web": objects}, releases=releases, target={"helm": helm})
    lab.run(folder, "cluster.apply")
    expected = specs(lab, namespace)
    expected["Deployment/web"][1]["template"]["spec"]["nodeSelector"] = {"rack": "b"}

    assert lab.run(folder, "cluster.migrate", *TO_B).stdout == "web: moved 1 workload to rack=b\n"

    assert specs(lab, namespace) == expected
    until(lambda: lab.nodes_of(namespace, app="web") == {"node-b"})
    [record] = records.latest_records(lab.cluster, namespace)
    assert [hook["name"] for hook in record.body["hooks"]] == ["step"]
    again = Migration("web", namespace, {"rack": "b"}, 60)
    assert migrate(lab.cluster, again, None, helm) == "web: already on rack=b"
    assert lab.revisions(namespace) == {"web": 2}


@pytest.mark.parametrize("helm", [3, 4])
def test_a_move_that_fails_is_rolled_back(lab, tmp_path, helm):
    namespace = f"back-{helm}"
    # The running pod has its Secret. A new one will wait for it in vain.
    lab.put(namespace, apps.obj("Secret", "once"))
    objects = {"web": [waiting("Deployment", "web", pod=mounting("once"))]}
    lab.run(app_in(tmp_path, namespace, objects, target={"helm": helm}), "cluster.apply")
    lab.cluster.delete_now(client.SECRET, lab.get(client.SECRET, namespace, "once"))
    before = specs(lab, namespace)

    # With no application at hand, the chart comes from Helm's record.
    with pytest.raises(ChartquiltError, match=r"rolled back|rolling back"):
        migrate(lab.cluster, Migration("web", namespace, {"rack": "b"}, 3), None, helm)

    assert specs(lab, namespace) == before
    assert lab.revisions(namespace) == {"web": 3}


def test_refusals_change_nothing(lab, tmp_path):
    pinned = waiting("DaemonSet", "agent", pod={"nodeSelector": {"rack": "a"}})
    chart = {"apiVersion": "v2", "name": "agent", "version": "1.0.0"}
    files = {
        "charts/agent/Chart.yaml": chart | {"dependencies": [{"name": "lib", "version": "1.0.0"}]},
        "charts/agent/charts/lib/Chart.yaml": chart | {"name": "lib"},
    }
    folder = app_in(tmp_path, "refusing", {"agent": [pinned]})
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(yamlwrite.dump(content))
    lab.run(folder, "cluster.apply")
    lab.cluster.apply(client.NODE, {"metadata": {"name": "bare", "labels": {"new": "yes"}}})
    refusals = [
        ("agent", {"rack": "z"}, "no node has rack=z"),
        ("agent", {"rack": "a", "new": "yes"}, "no node has rack=a,new=yes"),
        ("agent", {"new": "yes"}, 'DaemonSet/agent: {"rack": "a"}'),
        ("agnet", {"rack": "b"}, "no release 'agnet' in the cluster; did you mean 'agent'"),
        ("agent", {"rack": "b"}, "--tarball"),
    ]
    for name, selector, message in refusals:
        with pytest.raises(ChartquiltError, match=message):
            migrate(lab.cluster, Migration(name, None, selector, 60), None, 4)
    assert lab.revisions("refusing") == {"agent": 1}


def test_under_flux_a_post_renderer_is_added_that_spares_jobs(lab, tmp_path):
    own = {"kustomize": {"images": [{"name": "a", "newTag": "2"}]}}
    for namespace in ("flux", "flux-too"):
        lab.put(namespace, helm_release("api", postRenderers=[own]))
    before = lab.get(client.HELM_RELEASE, "flux", "api")["spec"]
    flags = "--release", "api", "--node-selector", "rack=b"

    assert (
        "--namespace flux | flux-too"
        in lab.run(tmp_path, "cluster.migrate", *flags, status=2).stderr
    )
    lab.run(tmp_path, "cluster.migrate", *flags, "--namespace", "flux")
    again = migrate(lab.cluster, Migration("api", "flux", {"rack": "b"}, 60), None, 4)

    assert again == "api: already on rack=b"
    spec = lab.get(client.HELM_RELEASE, "flux", "api")["spec"]
    assert spec["postRenderers"][:-1] == [own]
    assert spec | {"postRenderers": [own]} == before
    kinds = "Deployment", "DaemonSet", "Job", "Pod"
    expected = [apps.workload(kind, "a") for kind in kinds]
    for obj in expected[:2]:
        obj["spec"]["template"]["spec"]["nodeSelector"] = {"rack": "b"}
    assert post_render_objects([apps.workload(kind, "a") for kind in kinds], spec) == expected
