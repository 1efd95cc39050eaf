"""git on a repository of our own, cut off from the user's configuration, hooks and attributes."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.series.mail import Message, as_text
from chartquilt.tools import process
from chartquilt.tools.git import MODES, batch_request, read_batch, run_git

# These also go into the repository, so that the user's own git leaves every byte alone.
_SETTINGS = {
    "core.autocrlf": "false",
    "core.attributesFile": os.devnull,
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_ATTRIBUTES = b"* -text -eol -filter -ident -working-tree-encoding !merge !diff\n"
_EXCLUDE = b".DS_Store\n*.orig\n*.rej\n*~\n.*.sw?\n"
_HERE = ("--git-dir=.git", "--work-tree=.")
_COMMITTER = "chartquilt <chartquilt@chartquilt.invalid>"
# A row of "git diff-tree -z": the new mode, blob and path of a file, or else a commit's id.
_RAW = re.compile(rb":\d+ (\d+) \w+ (\w+) \w+\0([^\0]+)\0|([0-9a-f]+)\0")


@dataclass(frozen=True)
class Commit:
    """A patch as a change between trees. `name` is None until the series has it."""

    name: str | None
    message: Message
    before: Tree
    after: Tree
    id: str = ""


def differing(before: Tree, after: Tree) -> list[str]:
    """Return the paths that come, go or change between two trees, sorted."""
    old, new = dict(before.items()), dict(after.items())
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def with_files(tree: Tree, files: dict[str, File | None]) -> Tree:
    """Return `tree` with these files put in. None removes a file."""
    kept = {path: file for path, file in files.items() if file}
    return tree.changed(kept, removed=files.keys() - kept.keys())


def run(
    folder: Path, *arguments: str, input: bytes = b"", check: bool = True, index: Path | None = None
) -> process.Result:
    """Run git in `folder`, where it finds no repository but ``folder/.git``."""
    return run_git(
        folder,
        *arguments,
        input=input,
        check=check,
        config=_SETTINGS,
        env={"GIT_INDEX_FILE": str(index) if index else None},
        search_above=False,
        as_user=False,
    )


@dataclass(frozen=True)
class Repository:
    """A git repository that chartquilt made, with its work tree in `folder`."""

    folder: Path

    @property
    def private(self) -> Path:
        """The ``.git`` folder."""
        return self.folder / ".git"

    def git(self, *arguments: str, input: bytes = b"", check: bool = True) -> process.Result:
        return run(self.folder, *_HERE, *arguments, input=input, check=check)

    def ask(self, *arguments: str) -> str:
        """Return the output of a git command, or an empty text if it fails."""
        result = self.git(*arguments, check=False)
        return "" if result.status else result.text.strip()

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        run(self.folder, "init", "-q", "--template=", "--object-format=sha1")
        (self.private / "info").mkdir(exist_ok=True)
        (self.private / "info/attributes").write_bytes(_ATTRIBUTES)
        (self.private / "info/exclude").write_bytes(_EXCLUDE)
        with open(self.private / "config", "a", encoding="utf-8") as config:
            for name, value in _SETTINGS.items():
                section, _, key = name.partition(".")
                config.write(f"[{section}]\n\t{key} = {value}\n")

    def store(self, commits: Sequence[Commit], parent: str | None) -> list[str]:
        """Add `commits`, one upon the other, and return their ids. No branch moves."""
        if not commits:
            return []
        stream = [b"reset refs/chartquilt/work\n"]
        for mark, commit in enumerate(commits, 1):
            message = commit.message
            text = message.text.encode()
            head = (
                f"commit refs/chartquilt/work\nmark :{mark}\n"
                f"author {message.author} {message.date}\ncommitter {_COMMITTER} {message.date}\n"
            )
            stream += [head.encode(), b"data %d\n%s\n" % (len(text), text)]
            if parent and mark == 1:
                stream.append(f"from {parent}\n".encode())
            paths = differing(commit.before, commit.after)
            stream += [b"D %s\n" % _quoted(path) for path in paths if path not in commit.after]
            for path in (path for path in paths if path in commit.after):
                data, mode = commit.after[path]
                stream += [b"M %o inline %s\ndata %d\n" % (mode, _quoted(path), len(data)), data]
            stream.append(b"\nget-mark :%d\n" % mark)
        quick = ("-c", "pack.compression=1", "-c", "fastimport.unpackLimit=0")
        result = self.git(*quick, "fast-import", "--quiet", "--force", input=b"".join(stream))
        return result.text.split()

    def history(self, tip: str) -> list[Commit]:
        """Return every commit up to `tip`, first to last, with its trees."""
        rows = [
            r.split() for r in self.git("rev-list", "--reverse", "--parents", tip).text.split("\n")
        ]
        if merges := [row[0] for row in rows if len(row) > 2]:
            raise ChartquiltError(
                f"commit {merges[0][:12]} is a merge, and a series is a straight line",
                next="straighten the branch with: git rebase upstream",
            )
        ids = [row[0] for row in rows if row]
        flags = ("--stdin", "--root", "--always", "-r", "-z", "--no-renames", "--no-abbrev")
        listing = self.git("diff-tree", *flags, input=batch_request(ids)).stdout
        commits, tree = [], Tree()
        for id, raw, files in zip(ids, self._objects(ids), self._changes(listing), strict=True):
            before, tree = tree, with_files(tree, files)
            commits.append(Commit(None, _message(raw), before, tree, id))
        return commits

    def changed_to(self, tree: Tree, commit: str, other: str) -> Tree:
        """Return the files of `other`, given that `tree` holds those of `commit`."""
        flags = ("-r", "-z", "--no-renames", "--no-abbrev")
        # Given two commits, git prints no id before their changes, so one is put there.
        (files,) = self._changes(b"0\0" + self.git("diff-tree", *flags, commit, other).stdout)
        return with_files(tree, files)

    def commit_id(self, name: str) -> str:
        """The commit of ``HEAD`` or of a branch; empty where there is none."""
        return self.ask("rev-parse", "--verify", name if name == "HEAD" else f"refs/heads/{name}")

    def tree_id(self, commit: str) -> str:
        return self.ask("rev-parse", f"{commit}^{{tree}}")

    def paths_between(self, first: str, second: str) -> set[str]:
        """The paths that differ between two commits or trees."""
        flags = ("-r", "-z", "--name-only", "--no-renames")
        return set(self.git("diff-tree", *flags, first, second).text.split("\0")) - {""}

    def snapshot(self, *, staged: bool = False) -> str:
        """The id of a tree with the files as they are on disk. The index stays as it is.

        With `staged`, the files are those of the index, and only unmerged ones come from the disk.
        """
        with disk.scratch() as folder:
            if (self.private / "index").exists():
                shutil.copy2(self.private / "index", folder / "index")
            git = partial(run, self.folder, *_HERE, index=folder / "index")
            if not staged:
                watch_every_file(git)
                git("add", "--all")
            elif rows := git("ls-files", "--unmerged", "-z").stdout:
                paths = dict.fromkeys(re.findall(rb"\t([^\0]+\0)", rows))
                git("update-index", "--add", "--remove", "-z", "--stdin", input=b"".join(paths))
            return git("write-tree").text.strip()

    def _changes(self, listing: bytes) -> list[dict[str, File | None]]:
        """Return the files that each commit in a ``git diff-tree`` listing changes or removes."""
        rows = _RAW.findall(listing)
        blobs = list({blob.decode() for mode, blob, _, _ in rows if mode in MODES})
        contents = dict(zip(blobs, self._objects(blobs), strict=True))
        changes: list[dict[str, File | None]] = []
        for mode, blob, name, commit in rows:
            path = name.decode(errors="replace")
            if commit:
                changes.append({})
            elif path.encode() != name or mode == b"160000":
                raise ChartquiltError(
                    f"a patch cannot hold {path}: it is a submodule, or its name is not UTF-8",
                    next="take it out of the commit",
                )
            else:
                changes[-1][path] = (
                    File(contents[blob.decode()], MODES[mode]) if int(mode) else None
                )
        return changes

    def _objects(self, ids: Sequence[str]) -> list[bytes]:
        output = self.git("cat-file", "--batch", "--buffer", input=batch_request(ids)).stdout
        return read_batch(output, ids, self.folder)


@contextmanager
def scratch() -> Iterator[Repository]:
    """Give an empty repository, which is deleted afterwards."""
    with disk.scratch() as folder:
        repository = Repository(folder)
        repository.create()
        yield repository


def _quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda m: b"\\%03o" % m[0][0], path.encode())


def _message(raw: bytes) -> Message:
    head, _, text = as_text(raw).partition("\n\n")
    author = re.search(r"^author (.*>) (\d+ [+-]\d{4})$", head, re.MULTILINE)
    return Message(author[1], author[2], text) if author else Message(text=text)


def watch_every_file(git: Callable[..., process.Result]) -> None:
    """Clear assume-unchanged and skip-worktree, under which git overlooks a file's edits."""
    listing = git("ls-files", "-vz").stdout
    if marked := b"".join(re.findall(rb"(?<![^\0])[hsS] ([^\0]+\0)", listing)):
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            git("update-index", flag, "-z", "--stdin", input=marked)
