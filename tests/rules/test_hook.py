import pytest

from support import apps

HOOK, WEIGHT, POLICY = "helm.sh/hook", "helm.sh/hook-weight", "helm.sh/hook-delete-policy"
FAULTS = {
    "misspelt": (HOOK, "post-instal", "in silence; did you mean 'post-install'?"),
    "comma": (HOOK, "post-install,", "an empty event"),
    "helm-2": (HOOK, "crd-install", "now CRDs go in crds/"),
    "fraction": (WEIGHT, "1.5", "no integer, so Helm takes 0"),
    "padded": (WEIGHT, " 5", "no integer"),
    "policy": (POLICY, "hook-failed,hook-succeded", "did you mean 'hook-succeeded'?"),
    "key": ("helm.sh/hook-wieght", "1", "did you mean 'helm.sh/hook-weight'?"),
}
SOUND = {HOOK: "Post-Install, post-upgrade", WEIGHT: "-05", POLICY: "Hook-Failed, hook-succeeded,"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    annotations = {name: SOUND | {key: value} for name, (key, value, _) in FAULTS.items()}
    chart = {
        f"templates/{name}.yaml": apps.workload("Job", name, annotations=own)
        for name, own in (annotations | {"sound": SOUND}).items()
    }
    return apps.project(tmp_path_factory.mktemp("hooks"), {"web": chart})


@pytest.mark.parametrize("name", FAULTS)
def test_a_misread_annotation_is_an_error_at_its_line(folder, name):
    key, _, words = FAULTS[name]
    (found,) = [one for one in apps.findings(folder) if one.object == f"Job/{name}"]
    assert (found.rule, found.severity) == ("hook", "error")
    assert words in found.message
    assert f"{key}:" in (folder / found.edit.file).read_text().splitlines()[found.edit.line - 1]


def test_case_spaces_and_signs_that_helm_reads_pass(folder):
    assert {one.object for one in apps.findings(folder)} == {f"Job/{name}" for name in FAULTS}
