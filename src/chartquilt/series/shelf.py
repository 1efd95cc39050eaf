"""Keep what a person made in a work tree, before a checkout would overwrite it.

A checkout replaces the files, the index and the branch ``patches``. Whatever those hold that
neither the project nor the next checkout has goes to a branch ``unsaved-<commit>``. Other
branches, tags and the stash are never touched.
"""

from __future__ import annotations

from collections.abc import Collection

from chartquilt.base import progress
from chartquilt.series.repository import Repository, watch_every_file

BRANCH = "patches"
TAG = "upstream"

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_WHO = ("-c", "user.name=chartquilt", "-c", "user.email=chartquilt@chartquilt.invalid")
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")


def shelve(repository: Repository, safe: Collection[str], shown: Collection[str]) -> None:
    """Put unsaved commits and edits on a branch.

    The commits `safe` and their ancestors need no keeping, nor do files as these or `shown` have.
    """
    git, head = repository.git, repository.commit_id("HEAD")
    history = git("log", "--format=%H %T", *safe, "--").text.split()
    known = {_EMPTY_TREE, *history, *map(repository.tree_id, filter(None, (head, *shown)))}
    watch_every_file(git)
    _stash_autostashes(repository)
    _stage_ignored_files_in_the_way(repository, shown)
    on_disk, staged = repository.snapshot(), repository.snapshot(staged=True)
    others = [on_disk, head or _EMPTY_TREE, *shown]
    only_staged = set.intersection(*(repository.paths_between(staged, other) for other in others))
    edits = []
    if only_staged and staged not in known:
        edits.append(("Staged edits", staged))
    if edits or on_disk not in known:
        edits.append(("Uncommitted edits", on_disk))
    for message, tree in edits:
        parent = ["-p", head] if head else []
        head = git(*_WHO, "commit-tree", *parent, "-m", message, tree).text.strip()
    tips = [tip for tip in (head, repository.commit_id(BRANCH)) if tip and tip not in history]
    if tips:
        tips = git("merge-base", "--independent", *tips).text.split()
    for commit in tips:
        git("update-ref", f"refs/heads/unsaved-{commit[:7]}", commit)
        progress.say(f"your unsaved work is kept on the branch unsaved-{commit[:7]}")
    # Once the index knows the new files, the checkout removes them.
    git("add", "--all")


def holds_more(repository: Repository) -> bool:
    """Whether there is more than the series: a branch, tag, stash, work tree or ignored file."""
    refs = repository.git("for-each-ref", "--format=%(refname)").text.split()
    own = f"refs/heads/{BRANCH}", f"refs/tags/{TAG}"
    theirs = [ref for ref in refs if ref not in own and not ref.startswith("refs/chartquilt/")]
    # A commit that a reset left behind is in the reflog alone.
    committers = repository.ask("log", "--reflog", "--format=%cn").splitlines()
    linked = (repository.private / "worktrees").exists()
    return bool(theirs or linked or set(committers) - {"chartquilt"} or _ignored(repository))


def _ignored(repository: Repository) -> list[bytes]:
    listing = repository.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    return listing.stdout.split(b"\0")[:-1]


def _stage_ignored_files_in_the_way(repository: Repository, commits: Collection[str]) -> None:
    """Stage the ignored files that a checkout of `commits` would overwrite without a word."""
    ignored = _ignored(repository)
    if not ignored:
        return
    paths: set[bytes] = set()
    for commit in commits:
        paths.update(repository.git("ls-tree", "-rz", "--name-only", commit).stdout.split(b"\0"))
    folders = {folder for path in paths for folder in _folders_of(path)}
    if names := [p for p in ignored if p in folders or paths & {p, *_folders_of(p)}]:
        flags = ("--add", "--replace", "-z", "--stdin")
        repository.git("update-index", *flags, input=b"".join(name + b"\0" for name in names))


def _folders_of(path: bytes) -> list[bytes]:
    return [path[:at] for at, sign in enumerate(path) if sign == ord("/")]


def _stash_autostashes(repository: Repository) -> None:
    """Move the edits that git put aside for an unfinished rebase or merge to the stash."""
    for file in (repository.private / name for name in _AUTOSTASHES):
        if file.is_file():
            repository.git(*_WHO, "stash", "store", "-m", "autostash", file.read_text().strip())
            file.unlink()
            progress.say("the edits that git had put aside are kept in git stash")
