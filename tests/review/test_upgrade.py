from support import apps
from support.apps import workload
from support.cli import chartquilt

ENV = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
FRESH = [
    "randAlphaNum 5 | lower",
    "randAlpha 5 | lower",
    "randNumeric 5",
    "uuidv4",
    'now | date "20060102150405"',
    "now | unixEpoch",
]


def after_patch(folder, diff, text):
    """The diff of a chart in which a patch turns OLD into NEW."""
    patch = apps.patch("web/templates/a.yaml", text, text.replace("OLD", "NEW"))
    charts = {"web": {"templates/a.yaml": text}}
    return diff(apps.project(folder, charts, {"patches/1.patch": patch}))


def test_a_job_that_each_upgrade_names_anew_may_change(tmp_path, diff):
    names = [f"j{i}-{{{{ {call} }}}}" for i, call in enumerate([*FRESH, ".Release.Revision"])]
    text = "".join(
        f"---\napiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\n"
        "spec: {template: {spec: {containers: [{name: a, image: OLD}]}}}\n"
        for name in [*names, "plain"]
    )
    result = after_patch(tmp_path, diff, text)
    assert len(result["changes"]) == len(names) + 1
    refused = [one["object"] for one in result["findings"] if one["rule"] == "immutable-field"]
    assert refused == ["Job/plain"]


def test_a_pod_with_a_random_annotation_gets_its_new_configuration(tmp_path, diff):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: OLD}\n" + "".join(
        f"---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: w{i}}}\nspec:\n"
        f"  template:\n    metadata:\n      annotations:\n        roll: {{{{ {call} | quote }}}}\n"
        "    spec: {containers: [{name: a, envFrom: [{configMapRef: {name: c}}]}]}\n"
        for i, call in enumerate(['"same"', *FRESH])
    )
    result = after_patch(tmp_path, diff, text)
    assert len(result["restarts"]) == len(FRESH)
    assert [finding["object"] for finding in result["findings"]] == ["Deployment/w0"]


def test_a_restart_alone_is_a_difference(tmp_path):
    old, new = (
        apps.as_text(workload("Deployment", "w", container={"env": env})).decode()
        for env in (ENV, ENV[::-1])
    )
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", old, new)}
    apps.project(tmp_path, {"web": {"templates/a.yaml": old}}, files)
    assert "1 restart" in chartquilt(tmp_path, "diff", "--exit-code", status=1).stdout
