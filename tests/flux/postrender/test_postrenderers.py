import copy

from chartquilt.base.tree import Tree
from chartquilt.flux.postrender.confighash import ANNOTATION, config_hashes
from chartquilt.flux.postrender.patches import post_renderer
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig
from chartquilt.yaml.read import load

ETC = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "etc"}, "data": {"a": "1"}}
NO_HASHES = config_hashes([], [], "home")


def as_flux_does(renderer, objects):
    kustomization = {"resources": ["objects.yaml"], **renderer["kustomize"]}
    stream = "---\n".join(map(yamlwrite.dump, objects))
    return Tree.of({"kustomization.yaml": yamlwrite.dump(kustomization), "objects.yaml": stream})


def test_every_kind_of_pod_gets_the_additions_and_no_other_change(kustomize, workloads):
    custom = [
        {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "custom"}}
        for kind in ("Pod", "Deployment")
    ]
    objects = [ETC, *custom, *(obj for obj, _ in workloads.values())]
    hashes = config_hashes(objects, [], "home")
    renderer = post_renderer({"gpu": "true"}, {"tier": "2", "n": "on", "empty": ""}, hashes)
    built = kustomize(as_flux_does(renderer, objects))
    for name, (obj, path) in workloads.items():
        expected = copy.deepcopy(obj)
        pod = dig(expected, *path)
        pod["spec"]["nodeSelector"] = {"disk": "ssd", "gpu": "true"}
        pod["metadata"]["labels"] = {"app": "on", "tier": "2", "n": "on", "empty": ""}
        if name != "job":
            pod["metadata"]["annotations"] = {ANNOTATION: hashes.workloads[0].digest}
        assert built[obj["kind"], name] == expected
    assert [built[obj["kind"], obj["metadata"]["name"]] for obj in objects[:3]] == objects[:3]


def test_maps_that_are_missing_or_null_are_made(kustomize):
    text = "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {template: {spec: "
    bare = load(text + "{nodeSelector: null}}}}", "object")
    built = kustomize(as_flux_does(post_renderer({"a": "1"}, {"b": "2"}, NO_HASHES), [bare]))
    assert built["DaemonSet", "a"]["spec"]["template"] == {
        "metadata": {"labels": {"b": "2"}},
        "spec": {"nodeSelector": {"a": "1"}},
    }


def test_a_hash_reaches_only_its_own_workload(kustomize, workloads):
    user = {**workloads["deployment"][0], "metadata": {"name": "a.b"}}
    others = [{**user, "metadata": {"name": name}} for name in ("a-b", "a.b-2")]
    renderer = post_renderer({}, {}, config_hashes([user, ETC], [], "home"))
    built = kustomize(as_flux_does(renderer, [user, *others]))
    assert [name for (_, name), obj in built.items() if ANNOTATION in str(obj)] == ["a.b"]


def test_nothing_to_add_gives_no_post_renderer():
    assert post_renderer({}, {}, NO_HASHES) is None
