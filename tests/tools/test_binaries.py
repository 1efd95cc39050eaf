import os
import sys

import pytest

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.tools import binaries, process


def test_the_users_helm_is_taken_only_where_its_version_suits(monkeypatch):
    three = binaries.install("kubernetes-helm", binaries.HELM_VERSIONS[3], "")
    monkeypatch.setenv("PATH", f"{three}{os.pathsep}{os.defpath}")
    assert (binaries.helm(3).origin, binaries.helm(3).path) == ("PATH", three / "helm")
    assert (binaries.helm(4).origin, binaries.helm(4).version) == (
        "conda-forge",
        binaries.HELM_VERSIONS[4],
    )


def test_a_named_binary_wins_and_a_wrong_name_is_refused(monkeypatch):
    monkeypatch.setenv("CHARTQUILT_KUSTOMIZE", str(binaries.kustomize().path))
    assert binaries.kustomize().origin == "environment"
    monkeypatch.setenv("CHARTQUILT_KUSTOMIZE", "/no/such/kustomize")
    with pytest.raises(UsageError, match="CHARTQUILT_KUSTOMIZE names /no/such/kustomize"):
        binaries.kustomize()


def test_offline_says_what_is_missing_and_how_to_supply_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CHARTQUILT_TOOLS", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with settings.override(offline=True), pytest.raises(ChartquiltError) as caught:
        binaries.helm(4)
    assert "kubernetes-helm 4.2.0 is not installed" in str(caught.value)
    assert "CHARTQUILT_HELM" in caught.value.next


def test_a_failed_program_shows_its_command_and_output():
    with pytest.raises(ChartquiltError, match=r"(?s)status 1.*\$ .*it broke"):
        process.run([sys.executable, "-c", "raise SystemExit('it broke')"])


def test_a_killed_program_is_never_taken_for_an_answer():
    with pytest.raises(ChartquiltError, match="status -9"):
        process.run([sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"], check=False)
