"""build/edit/<source>/: a git work tree with a commit per patch.

Commits are made apart from the work tree. The session is then written, and only then checked out,
so a run that dies leaves either the old session or one that the next run checks out again.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec.structs import replace as changed

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.project import journal
from chartquilt.project.project import Project, find_config, load_project
from chartquilt.series import shelf
from chartquilt.series.mail import Message
from chartquilt.series.merge import Outcome
from chartquilt.series.repository import Commit, Repository, watch_every_file, with_files
from chartquilt.series.session import Record, Session, Stop, name_commits
from chartquilt.series.shelf import BRANCH, TAG

_UNFINISHED = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "REVERT_HEAD", "CHERRY_PICK_HEAD")
_LOCKS = ("index.lock", "HEAD.lock", f"refs/heads/{BRANCH}.lock", f"refs/tags/{TAG}.lock")


@contextmanager
def held_project(config: str | None) -> Iterator[Project]:
    """Give the project, which no other run changes until the block ends."""
    file = find_config(config)
    with journal.held(file.parent if file else load_project(config).root):
        yield load_project(config)


class WorkTree:
    """One source's work tree, whether or not it exists yet."""

    def __init__(self, project: Project, source: str) -> None:
        self.project, self.source = project, source
        self.folder = project.output("edit", source)
        self.label = project.label(self.folder)
        self.repository = Repository(project.output("edit", source, ".git").parent)
        self._file = self.repository.private / "chartquilt.json"

    def command(self, task: str, flags: str = "") -> str:
        """Return the command line of a patch task for this source, to show to the user."""
        return f"chartquilt patch.{task} --source {self.source} {flags}".rstrip()

    def recorded(self) -> Session | None:
        """Return the session as its file has it, and write nothing."""
        if not self._file.exists():
            return None
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=Session)
        except msgspec.DecodeError:
            raise self._foreign() from None

    def session(self) -> Session | None:
        """Return the session, after finishing its checkout if a run was interrupted."""
        session = self.recorded()
        if session is None or session.checked_out:
            return session
        for name in _LOCKS:
            (self.repository.private / name).unlink(missing_ok=True)
        # The packager may have worked on in what the interrupted run left.
        ours = self.repository.ask("log", "-1", "--format=%H", "--committer=^chartquilt <", "HEAD")
        shelf.shelve(self.repository, [session.head, *ours.split()], [session.shown])
        return self._check_out(session)

    def _foreign(self) -> ChartquiltError:
        message = "the folder is no work tree of this version of chartquilt"
        return ChartquiltError(message, file=self.label, next="move it away, or delete it")

    def store_upstream(self, tree: Tree) -> str:
        """Make the repository if need be, and add `tree` as a first commit."""
        if not self._file.exists():
            own = self.folder.exists() and [path.name for path in self.folder.iterdir()]
            if own and (own != [".git"] or (self.repository.private / "index").exists()):
                raise self._foreign()
            shutil.rmtree(self.repository.private, ignore_errors=True)
            with disk.writing(self.label):
                self.repository.create()
        message = Message(text=f"Upstream of source {self.source}\n")
        return self.repository.store([Commit(None, message, Tree(), tree)], None)[0]

    def store(self, commits: Sequence[Commit], parent: str) -> list[Commit]:
        """Add `commits` after `parent`, and return them with their ids."""
        ids = self.repository.store(commits, parent)
        return [replace(commit, id=id) for commit, id in zip(commits, ids, strict=True)]

    def store_conflict(self, outcome: Outcome, message: Message, head: str) -> Stop:
        """Store a conflict as three commits: its base, the patch's side, and the marked files."""
        onto, conflicts = outcome.onto, outcome.conflicts
        base = with_files(onto, {file.path: file.base for file in conflicts})
        patch = with_files(outcome.tree(), {file.path: file.patch for file in conflicts})
        steps = ((onto, base), (base, patch), (patch, outcome.tree(marked=True)))
        ids = self.repository.store([Commit(None, message, *trees) for trees in steps], head)
        reasons = {file.path: file.conflict or "" for file in conflicts}
        return Stop(Record(outcome.name, ids[1], message), ids[0], ids[2], reasons, outcome.hint)

    def publish(self, session: Session, files: Mapping[Path, bytes | None] | None = None) -> None:
        """Record `session` in one step with the project's `files`, then check it out.

        Whatever the checkout would overwrite, and is not saved, is first put on a branch.
        """
        if not session.checked_out and (old := self.recorded()):
            safe = [session.head] if old.has_resolutions else [session.head, old.head]
            shelf.shelve(self.repository, safe, [old.shown, session.shown])
        journal.commit(
            self.project.root, {**(files or {}), self._file: msgspec.json.encode(session)}
        )
        if not session.checked_out:
            with disk.writing(self.label):
                self._check_out(session)

    def is_untouched(self, session: Session) -> bool:
        """Whether nobody has made anything here, so that deleting the folder loses nothing."""
        repository = self.repository
        tips = {self.head(), repository.commit_id(BRANCH)}
        trees = {repository.snapshot(), repository.snapshot(staged=True)}
        as_left = tips == {session.head} and trees == {repository.tree_id(session.shown)}
        return as_left and not session.has_resolutions and not shelf.holds_more(repository)

    def remove(self) -> None:
        trash = self.folder.with_name(f".{self.source}.removed")
        shutil.rmtree(trash, ignore_errors=True)
        self.folder.rename(trash)
        shutil.rmtree(trash, ignore_errors=True)

    def _check_out(self, session: Session) -> Session:
        git, private, stop = self.repository.git, self.repository.private, session.stop
        for name in (*_UNFINISHED, "MERGE_MSG", "sequencer"):
            shutil.rmtree(private / name, ignore_errors=True)
            (private / name).unlink(missing_ok=True)
        git("read-tree", "--reset", "-u", session.shown)
        git("update-ref", "-m", "chartquilt", f"refs/heads/{BRANCH}", session.head)
        git("update-ref", f"refs/tags/{TAG}", session.base)
        git("symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")
        if stop:
            self._show_conflict(stop, session.head)
        session = changed(session, checked_out=True)
        disk.write_atomic(self._file, msgspec.json.encode(session))
        return session

    def _show_conflict(self, stop: Stop, head: str) -> None:
        """Leave the index as a cherry-pick does, for git status, mergetool and commit."""
        paths = {path.encode() for path in stop.reasons}
        rows = [b"0 %s\t%s\0" % (b"0" * 40, path) for path in paths]
        for stage, commit in enumerate((stop.base, head, stop.record.commit), 1):
            listing = self.repository.git("ls-tree", "-r", "-z", commit).stdout
            for mode, blob, path in re.findall(rb"(\d+) blob (\w+)\t([^\0]+)\0", listing):
                if path in paths:
                    rows.append(b"%s %s %d\t%s\0" % (mode, blob, stage, path))
        self.repository.git("update-index", "-z", "--index-info", input=b"".join(rows))
        (self.repository.private / "MERGE_MSG").write_bytes(stop.record.message.text.encode())
        (self.repository.private / "CHERRY_PICK_HEAD").write_text(f"{stop.record.commit}\n")

    def head(self) -> str:
        return self.repository.commit_id("HEAD")

    def changes(self) -> dict[str, str]:
        """Return git's two-letter status for each path that differs from HEAD."""
        watch_every_file(self.repository.git)
        flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
        rows = self.repository.git("status", *flags).text.split("\0")
        return {row[3:]: row[:2] for row in rows if row}

    def unfinished(self, session: Session) -> bool:
        """Whether one of git's own operations waits in the work tree."""
        # At a conflict, the cherry-pick that git sees is our own.
        names = set(_UNFINISHED) - {"CHERRY_PICK_HEAD"} if session.stop else _UNFINISHED
        return any((self.repository.private / name).exists() for name in names)

    def has_unsaved_work(self, session: Session) -> bool:
        """Return whether the commits or the files hold what the project's patches lack."""
        tips = {self.head(), self.repository.commit_id(BRANCH)}
        if not session.saved or tips - {""} != {session.head} or self.unfinished(session):
            return True
        if session.stop is None:
            return bool(self.changes())
        on_disk, shown = self.repository.snapshot(), self.repository.tree_id(session.shown)
        return "??" in self.changes().values() or on_disk != shown

    def commits(self, session: Session) -> tuple[Tree, list[Commit]]:
        """Return upstream and the commits upon it, each with its patch's name if it has one."""
        if self.unfinished(session):
            message = "git is in the middle of a rebase, merge or the like"
            raise ChartquiltError(message, file=self.label, next="finish or abort it: git status")
        if self.repository.ask("symbolic-ref", "HEAD") != f"refs/heads/{BRANCH}":
            message = f"the series is the branch {BRANCH}, which is not checked out"
            raise ChartquiltError(message, file=self.label, next=f"git switch {BRANCH}")
        base, *commits = self.repository.history("HEAD")
        if base.id != session.base:
            raise ChartquiltError(
                "the first commit is upstream's, and it was changed",
                file=self.label,
                next=f"make your change a commit of its own, after the tag {TAG}",
            )
        waiting = [session.stop.record] if session.stop else []
        return base.after, name_commits(commits, [*session.records, *waiting])

    def require_committed(self, changes: Mapping[str, str]) -> None:
        """Raise if there are `changes`, and warn of files that a ``.gitignore`` hides."""
        if changes:
            raise ChartquiltError(
                "the work tree has changes that no commit holds",
                file=self.label,
                details=[f"{state} {path}" for path, state in changes.items()][:20],
                next="add and commit them, or undo them, with git",
            )
        flags = ("-z", "--others", "--ignored", "--exclude-per-directory=.gitignore")
        for path in filter(None, self.repository.git("ls-files", *flags).text.split("\0")):
            progress.warn(f"{path} is in no patch, as upstream's .gitignore hides it: git add -f")
