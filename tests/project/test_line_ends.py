from chartquilt.base import disk
from chartquilt.project.line_ends import file_as_committed, tree_as_committed
from support.cli import commit_all, git, write


def test_clone_with_autocrlf_gives_what_any_other_clone_has(tmp_path):
    files = {"c/é.yaml": b"a\n", "c/dos": b"a\r\n", "c/run.bat": b"a\n", "c/logo": b"\0\r\n"}
    commit_all(write(tmp_path / "origin", files | {".gitattributes": "*.bat eol=crlf\n"}))
    for name in ("true", "false"):
        git(tmp_path, "clone", "-c", f"core.autocrlf={name}", "origin", name)
    folder, wanted = tmp_path / "true/c", disk.read_folder(tmp_path / "false/c")
    converted = disk.read_folder(folder)
    assert converted != wanted == tree_as_committed(folder, converted)
    for path, file in converted.items():
        assert file_as_committed(folder / path, file.data) == wanted[path].data
