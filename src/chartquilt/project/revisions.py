"""The number that ``{revision}`` stands for, counted as StarlingX's Debian build counts it.

It is `add`, plus for each folder the commits that touch it and its lines of ``git status``. So it
rises when a file is edited, and falls again when the edits of several files become one commit.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from chartquilt.base import cache, parallel, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import turn
from chartquilt.base.text import count
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.project.config import CommitCounter, Revision
from chartquilt.project.project import Project
from chartquilt.tools.git import run_git
from chartquilt.yaml.data import KeyPath, spell_path


def with_revisions(project: Project, *, app: bool = True) -> Project:
    """Return `project` with ``{revision}`` filled in: in its sources and, with `app`, in
    `app.version`.
    """
    config, counter = project.config, RevisionCounter(project)
    settings, sources = config.app, dict(config.sources)
    if app and (number := counter.count(("app",), settings.revision, settings.version)) is not None:
        version = settings.version.replace(PLACEHOLDER, number)
        settings = structs.replace(settings, version=version, revision=None)
    for name, source in config.sources.items():
        stamps = {"version": source.version, "app_version": source.app_version}
        number = counter.count(("sources", name), source.revision, *stamps.values())
        if number is not None:
            filled = {key: one and one.replace(PLACEHOLDER, number) for key, one in stamps.items()}
            sources[name] = structs.replace(source, revision=None, **filled)
    if settings is config.app and sources == config.sources:
        return project
    return replace(project, config=structs.replace(config, app=settings, sources=sources))


@dataclass(frozen=True)
class _History:
    """A git repository, and the commit up to which it is counted."""

    top: Path
    commit: str
    is_checkout: bool
    """Whether the files on the disk count too."""


class RevisionCounter:
    """Counts a project's revisions, and asks git about each repository and folder once."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.root = project.at[0] if project.at else project.root
        self.histories: dict[Path, _History] = {}
        self.uncommitted: dict[Path, int] = {}

    def count(self, at: KeyPath, revision: Revision | None, *versions: str | None) -> str | None:
        """Return the revision of the section `at`; None if none of its `versions` asks for one."""
        if not any(PLACEHOLDER in version for version in versions if version):
            if revision is not None:
                name = spell_path((*at, "revision"))
                progress.warn(f"{name} has no effect, as the version holds no {PLACEHOLDER}")
            return None
        if revision is None:
            raise self.project.error(
                (*at, "version"),
                f"holds {PLACEHOLDER}, but there is no revision beside it",
                next="add revision: {commits: [{path: FOLDER}]}",
            )
        places = [((*at, "revision", "commits", n), one) for n, one in enumerate(revision.commits)]
        counts = parallel.in_threads(lambda place: self._folder(*place), places, "counting commits")
        total = revision.add + sum(map(sum, counts))
        if edits := sum(uncommitted for _, uncommitted in counts):
            changes = count(edits, "uncommitted change")
            progress.say_once(f"{spell_path(at)}: revision {total} includes {changes}")
        return str(total)

    def _folder(self, at: KeyPath, counter: CommitCounter) -> tuple[int, int]:
        """Return the commits that touch the folder, and its uncommitted changes."""
        folder = Path(os.path.realpath(self.root / counter.path))
        with turn(id(self)):
            history = self._history(at, counter, folder)
        if history.is_checkout and not folder.exists():
            raise self.project.error((*at, "path"), f"names {counter.path}, which does not exist")
        path = folder.relative_to(history.top).as_posix()
        since = counter.since and self._commit(at, history, counter.since)

        def ask_git() -> tuple[int, bool]:
            start = [f"^{self._commit(at, history, since, look_up=True)}"] if since else []
            commits = _commits(history, path, *start)
            return commits, bool(commits or _commits(history, path, "--max-count=1"))

        key = cache.key("commits", history.commit, since, path)
        commits, is_tracked = cache.memo(key, tuple[int, bool], ask_git)
        if history.is_checkout and folder not in self.uncommitted:
            options = "--porcelain", "--untracked-files=normal", "--", f":(literal){path}"
            self.uncommitted[folder] = run_git(history.top, "status", *options).stdout.count(b"\n")
        if not is_tracked and not self.uncommitted.get(folder):
            raise self.project.error(
                (*at, "path"), f"names {counter.path}, of which git has no file in {history.top}"
            )
        return commits, self.uncommitted.get(folder, 0)

    def _history(self, at: KeyPath, counter: CommitCounter, folder: Path) -> _History:
        top = _repository_of(folder)
        if top is None:
            raise self.project.error(
                (*at, "path"),
                f"names {counter.path}, which is in no git repository, so no commit can be counted",
                next=f"build from a clone, or write the number in place of {PLACEHOLDER}",
            )
        if top not in self.histories:
            # Another repository is taken as it stands, as its files are.
            past = self.project.at if top == _repository_of(self.root.resolve()) else None
            asked = "--is-shallow-repository", "--verify", past[1] if past else "HEAD"
            try:
                result = run_git(top, "rev-parse", *asked, check=False, search_above=False)
            except ChartquiltError as error:
                raise self.project.error(at, f"cannot be counted: {error.message}") from None
            if result.status:
                reason = " ".join(result.stderr.split()) if not result.text else "it has no commit"
                raise self.project.error(at, f"cannot be counted in {top}: {reason}")
            is_shallow, commit = result.text.split()
            if is_shallow == "true":
                raise self.project.error(
                    at,
                    f"cannot be counted, as {top} is a shallow clone",
                    next="git fetch --unshallow; in CI, check out the whole history",
                )
            self.histories[top] = _History(top, commit, is_checkout=past is None)
        return self.histories[top]

    def _commit(self, at: KeyPath, history: _History, name: str, *, look_up: bool = False) -> str:
        """Return the id of the commit `name`. A full id is taken on trust, but for `look_up`."""
        if not look_up and re.fullmatch(r"[0-9a-f]{40}", name):
            return name
        asked = "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        result = name.isprintable() and run_git(history.top, "rev-parse", *asked, check=False)
        if not result or result.status:
            raise self.project.error(
                (*at, "since"),
                f"names {name}, which is no commit in {history.top}",
                next="fetch the history that holds it, or correct it",
            )
        return result.text.strip()


def _repository_of(folder: Path) -> Path | None:
    return next((one for one in (folder, *folder.parents) if os.path.exists(one / ".git")), None)


def _commits(history: _History, path: str, *limits: str) -> int:
    # A commit that only points .gitreview at another branch is no new revision.
    paths = f":(literal){path}", f":(literal,exclude){path}/.gitreview"
    return int(
        run_git(history.top, "rev-list", "--count", history.commit, *limits, "--", *paths).text
    )
