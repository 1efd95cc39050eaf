from dataclasses import replace

import pytest

from chartquilt.checks.findings import Finding, Place, Report, Waived


@pytest.fixture
def ci_report(tmp_path, monkeypatch):
    """An error, a warning and a waived finding, of a project below its repository's root."""
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    root = tmp_path / "apps" / "my kit"
    root.mkdir(parents=True)
    (root / "chartquilt.yaml").touch()
    (tmp_path / ".git").mkdir()
    error = Finding(
        "100% <wrong> & {0} [a](b) \x1b\n::error::second line",
        rule="schema",
        profile="tls",
        release="nova",
        object="Job/cell-setup",
        source="upstream",
        file="nova/job.yaml",
        line=12,
        patches=("a,é.patch",),
        edit=Place("patches/a,é.patch", 31),
    )
    return Report(
        "kit-1.0.tgz",
        (error, Finding("unused", rule="waiver", severity="warning")),
        (Waived(replace(error, message="known"), "set at deploy time"),),
        rules=(("lint", "Helm's linter passes."), ("schema", "Objects fit their schemas.")),
        root=str(root),
    )
