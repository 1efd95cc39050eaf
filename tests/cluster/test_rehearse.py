import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import apps, programs
from support.cli import CHARTQUILT, chartquilt
from support.clusters import app_in, mounting, until, waiting
from support.example import copy_example


def events(result):
    """The timeline's lines, without times or padding."""
    return [" ".join(line.split()[2:]) for line in re.findall(r"(?m)^ *[\d.]+ s .*", result.stdout)]


def test_without_its_nova_patch_the_example_stalls_where_validate_says(tmp_path):
    folder = copy_example(tmp_path, 4)
    series = folder / "patches/series"
    series.write_text(series.read_text().replace("0002-nova-hooks.patch\n", ""))

    report = json.loads(chartquilt(folder, "validate", "--format=json", status=1).stdout)
    result = chartquilt(folder, "cluster.rehearse", status=1)

    [loop] = [found for found in report["findings"] if found["rule"] == "install-deadlock"]
    assert loop["release"] == "nova"
    waiter, hook = re.search(r"1\. (\S+) waits for (\S+)", loop["message"]).groups()
    assert f"{waiter} waits for {hook}, which does not exist; it is a post-install" in result.stdout
    assert re.search(r"Helm waits for Job/nova-(bootstrap|cell-setup)\n", result.stdout)
    assert "libvirt installed" in events(result)
    assert "stalled: nova; not started: nova-api-proxy, pci-irq-affinity-agent" in result.stderr


def test_an_upgrade_is_rehearsed_with_the_profile_and_what_is_external(tmp_path):
    settings = {
        "profiles": {"lab": {"web": "lab.yaml"}},
        "external": [
            "Secret/outside",
            "ServiceAccount/guest",
            "CustomResourceDefinition/a.x.example",
        ],
    }
    files = {"lab.yaml": "secret: outside\n"}
    secret = "{{ .Values.secret | default `nowhere` }}"
    pod = mounting(secret) | {"serviceAccountName": "guest", "nodeSelector": {"role": "web"}}
    web = [waiting("Deployment", "web", pod=pod), apps.obj("Thing", "t", "x.example/v1", spec={})]
    same = {"same": [apps.obj("ConfigMap", "same")]}
    before = same | {"web": web, "gone": [waiting("Deployment", "gone")]}
    old = app_in(tmp_path / "old", "demo", before, files, **settings)
    (tmp_path / "old.tgz").write_bytes(apps.tarball(old))
    after = same | {"web": [*web, waiting("Job", "step", hook="post-upgrade")]}
    new = app_in(tmp_path / "new", "demo", after, files, **settings)

    result = chartquilt(new, "cluster.rehearse", "--from", "../old.tgz", "--profile", "lab")

    steps = [
        "web installed",
        "web Job/step finished",
        "web upgraded",
        "gone removed",
        "web removed",
    ]
    assert [event for event in events(result) if event in steps] == steps
    assert "same unchanged" in events(result)


def test_storage_balancers_and_what_jobs_create_are_stood_in_for(tmp_path):
    rbac = "rbac.authorization.k8s.io/v1"
    told = {"env": [{"name": "TARGET", "value": "keyring"}, {"name": "B", "value": "forbidden"}]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "maker"}
    account = {"kind": "ServiceAccount", "name": "maker"}
    forbidden = {"volumes": [{"name": "etc", "configMap": {"name": "forbidden"}}]}
    objects = {
        "fine": [
            apps.obj("PersistentVolumeClaim", "data", spec=claim),
            apps.obj("Service", "lb", spec={"type": "LoadBalancer", "ports": [{"port": 80}]}),
            apps.obj("ServiceAccount", "maker"),
            apps.obj("Role", "maker", rbac, rules=[rule]),
            apps.obj("RoleBinding", "maker", rbac, roleRef=role, subjects=[account]),
            apps.workload("Job", "maker", container=told, pod={"serviceAccountName": "maker"}),
            waiting("Deployment", "user", pod=mounting("keyring"), spec={"minReadySeconds": 590}),
        ],
        "lacks": [waiting("Deployment", "lacks", pod=forbidden)],
        "refused": [waiting("Deployment", "refused", pod={"priorityClassName": "high"})],
        "invalid": [apps.obj("ConfigMap", "Not_A_Name")],
    }

    result = chartquilt(app_in(tmp_path, "demo", objects), "cluster.rehearse", status=1)

    assert {"fine installed", "lacks stalled", "invalid failed"} <= set(events(result))
    assert "ConfigMap/forbidden, which does not exist; no release makes it" in result.stdout
    assert re.search("Deployment/refused .* no PriorityClass with name high", result.stdout)
    assert "Not_A_Name" in result.stdout


def test_the_server_checks_the_flux_objects_before_anything_is_installed(tmp_path):
    releases = {"a": {"spec": {"intervall": "1m"}}, "b": {"spec": {"timeout": "soon"}}}
    objects = {name: [apps.obj("ConfigMap", name)] for name in releases}
    folder = app_in(tmp_path, "demo", objects, releases=releases)

    result = chartquilt(folder, "cluster.rehearse", status=1)

    assert re.search(r"a/helmrelease.yaml: .* refuses HelmRelease/a: .*intervall", result.stderr)
    assert re.search(r"b/helmrelease.yaml: .* refuses HelmRelease/b: .*timeout", result.stderr)
    assert "installing" not in result.stdout


def processes():
    """Each live process's parent."""
    command = [programs.debian("ps", "procps"), "-A", "-o", "pid=,ppid=,stat="]
    rows = map(str.split, subprocess.check_output(command, text=True).splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def signalled(tmp_path, moment, ending):
    """Send `ending` once the output has `moment`. Gives the exit status, and a look at the rest."""
    stuck = [waiting("Job", "first"), waiting("Job", "second", JOBS="never")]
    folder = app_in(tmp_path / "project", "demo", {"stuck": stuck})
    outside = tmp_path / "outside"
    outside.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    with subprocess.Popen(
        [CHARTQUILT, "cluster.rehearse", "--verbose"],
        cwd=folder,
        env=env | {"TMPDIR": str(outside), "HOME": str(outside)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell starts its background jobs with Ctrl-C switched off.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(moment in line for line in process.stdout)
        started = {pid for pid, parent in processes().items() if parent == process.pid}

        planes = [file.parent for file in outside.glob("*/reaper.log")]

        def leftovers():
            # Killed outright, a run may leave another temporary folder, but not the servers' own.
            folders = filter(Path.exists, planes) if ending == signal.SIGKILL else outside.iterdir()
            return [*folders, *started.intersection(processes())]

        assert started
        assert planes
        process.send_signal(ending)
        assert "Traceback" not in process.stdout.read()
    return process.returncode, leftovers


@pytest.mark.parametrize(
    ("moment", "ending"),
    [("Job/first finished", signal.SIGINT), ("kube-apiserver --", signal.SIGTERM)],
    ids=["Ctrl-C while Helm waits", "terminated while the servers start"],
)
def test_an_interrupted_rehearsal_leaves_no_process_and_no_file(tmp_path, moment, ending):
    status, leftovers = signalled(tmp_path, moment, ending)
    assert (status, leftovers()) == (130, [])


def test_the_control_plane_goes_even_when_chartquilt_is_killed(tmp_path):
    status, leftovers = signalled(tmp_path, "control plane ready", signal.SIGKILL)
    assert status == -signal.SIGKILL
    until(lambda: not leftovers())
