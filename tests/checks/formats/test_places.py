import pytest

from chartquilt.checks.findings import Place, Report
from chartquilt.checks.formats.places import in_repository


@pytest.mark.parametrize(
    ("git", "workspace", "file", "expected"),
    [
        ("repo/app/.git", "", "a.yaml", "a.yaml"),
        ("repo/.git", "", "a.yaml", "app/a.yaml"),
        ("repo/.git", ".", "../shared/a.yaml", "shared/a.yaml"),
        ("repo/.git", "", "../../outside.yaml", None),
        ("other/.git", "repo", "a.yaml", "app/a.yaml"),
        ("other/.git", "other", "a.yaml", "a.yaml"),
    ],
)
def test_paths_count_from_the_repository(tmp_path, monkeypatch, git, workspace, file, expected):
    (tmp_path / git).parent.mkdir(parents=True)
    (tmp_path / git).touch()  # A file, as in a work tree.
    monkeypatch.setenv("GITHUB_WORKSPACE", workspace and str(tmp_path / workspace))
    report = Report("kit.tgz", (), root=str(tmp_path / "repo/app"))
    assert in_repository(report, Place(file, 3)) == (expected and Place(expected, 3))
