"""A commit's files, exactly as committed. Nothing is checked out, so no filter or hook runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import cache, disk, limits, progress, settings
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.base.tree import REGULAR, File, Tree, inside
from chartquilt.tools import download, lfs, process
from chartquilt.tools.git import MODES, SUBMODULE_MARK, batch_request, read_batch, run_git

_SLOW_SERVER = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def commit_of(address: str, ref: str, root: Path) -> str:
    """Return the commit that `ref` means today. A relative `address` starts from `root`."""
    with _open(address, root) as repository:
        if repository.is_copy:
            refs = repository.remote_refs()
            for prefix in ("", "refs/", "refs/tags/", "refs/heads/"):
                if commit := refs.get(f"{prefix}{ref}^{{}}") or refs.get(prefix + ref):
                    return commit
            if not re.fullmatch(r"[0-9a-fA-F]{4,64}", ref):
                raise _no_ref(address, ref, [name.split("/", 2)[-1] for name in refs])
            repository.fetch_history()
        commit = repository.find(ref)
        if commit is None:
            names = repository.git("for-each-ref", "--format=%(refname:short)").text
            raise _no_ref(address, ref, names.split())
        if repository.is_copy:
            cache.remember(_entry(commit), repository.read(commit))
        return commit


def refs_of(address: str, root: Path) -> dict[str, str]:
    """Return the commit of each branch and tag, by its full name, such as ``refs/tags/v1``."""
    with _open(address, root) as repository:
        refs = repository.remote_refs()
    # An annotated tag is listed twice, and the second entry has its commit.
    return {name.removesuffix("^{}"): refs[name] for name in sorted(refs)}


def is_ancestor(address: str, earlier: str, later: str, root: Path) -> bool:
    """Return whether the commit `later` holds the commit `earlier`."""
    with _open(address, root, later) as repository:
        if repository.is_copy:
            repository.fetch_history()
        return not repository.git("merge-base", "--is-ancestor", earlier, later, check=False).status


def tree_of(address: str, commit: str, root: Path) -> Tree:
    """Return the files of `commit`, without its submodules, and with the LFS content that is at
    hand.
    """
    tree = lfs.with_content(marked_tree_of(address, commit, root), root / address)
    return tree.changed({}, removed=[p for p in tree if p.endswith(f"/{SUBMODULE_MARK}")])


def marked_tree_of(address: str, commit: str, root: Path) -> Tree:
    """Return the files of `commit`, with a `SUBMODULE_MARK` for each submodule.

    Once they are in the cache, the repository is not needed.
    """

    def read() -> Tree:
        # An entry without marks still serves those who are offline, if it needs none.
        unmarked = cache.recall(f"git-tree-1:{commit}", Tree)
        if unmarked and ".gitmodules" not in unmarked:
            return unmarked
        with _open(address, root, commit) as repository:
            if repository.is_copy:
                repository.fetch_commit(commit)
            if repository.find(commit) is None:
                raise _no_ref(address, commit, [])
            return repository.read(commit)

    return cache.memo(_entry(commit), Tree, read)


def _entry(commit: str) -> str:
    # Not cache.key: a download must outlast an upgrade of chartquilt, for those who are offline.
    return f"git-tree-2:{commit}"


def _no_ref(address: str, ref: str, known: list[str]) -> ChartquiltError:
    return ChartquiltError(
        f"{download.public(address)} has no commit, tag or branch {ref!r}{did_you_mean(ref, known)}"
    )


@contextmanager
def _open(address: str, root: Path, commit: str = "") -> Iterator[_Repository]:
    """A folder is read where it lies. All else is fetched into a repository of our own."""
    # As git has it: a colon before the first slash makes a URL.
    if ":" not in address.partition("/")[0]:
        path = root / address
        if path.is_dir():
            yield _Repository(path.resolve())
            return
        if not path.exists():
            raise ChartquiltError(f"the git repository {address} does not exist")
        address = str(path)
    elif settings.current().offline and not address.startswith("file://"):
        raise ChartquiltError(
            f"--offline forbids fetching {download.public(address)}",
            next="run once without --offline",
        )
    with disk.scratch() as folder:
        repository = _Repository(folder, address)
        algorithm = "sha256" if len(commit) == 64 else "sha1"
        repository.git("init", "-q", "--bare", "--template=", f"--object-format={algorithm}")
        yield repository


@dataclass(frozen=True)
class _Repository:
    folder: Path
    remote: str = ""

    @property
    def is_copy(self) -> bool:
        return bool(self.remote)

    def git(self, *arguments: str, input: bytes = b"", check: bool = True) -> process.Result:
        # The address may hold a password, and a command line is shown.
        remote = ["--git-dir=.", "--config-env=remote.chartquilt.url=CHARTQUILT_REMOTE"]
        result = run_git(
            self.folder,
            *(remote if self.is_copy else []),
            *arguments,
            input=input,
            check=False,
            config=_SLOW_SERVER,
            env={"CHARTQUILT_REMOTE": self.remote or None},
            search_above=False,
            timeout=download.TOTAL_SECONDS,
        )
        if check and result.status:
            said = re.sub(r"\w+://\S+", lambda url: download.public(url[0]), result.stderr)
            raise ChartquiltError(
                f"git cannot read {download.public(self.remote) or self.folder}",
                details=[line for line in said.splitlines() if line][-5:],
                next="check the address, and that git can reach it without asking for a password",
            )
        return result

    def remote_refs(self) -> dict[str, str]:
        with progress.bar(f"asking {download.public(self.remote) or self.folder}"):
            lines = self.git("ls-remote", "chartquilt" if self.is_copy else ".").text.splitlines()
        return {name: commit for commit, _, name in (line.partition("\t") for line in lines)}

    def fetch_commit(self, commit: str) -> None:
        # Not every server hands out a single commit, or a shallow history.
        if self._fetch("--depth=1", "chartquilt", commit, check=False).status:
            self.fetch_history()

    def fetch_history(self) -> None:
        self._fetch("chartquilt", *_BRANCHES_AND_TAGS)

    def _fetch(self, *arguments: str, check: bool = True) -> process.Result:
        with progress.bar(f"fetching {download.public(self.remote)}"):
            return self.git("fetch", "-q", "--no-tags", *arguments, check=check)

    def find(self, ref: str) -> str | None:
        answer = self.git("cat-file", "--batch-check", input=f"{ref}^{{commit}}\n".encode()).text
        match = re.fullmatch(r"([0-9a-f]+) commit \d+\n", answer)
        return match[1] if match else None

    def read(self, commit: str) -> Tree:
        listing = self.git("ls-tree", "-r", "-z", "--long", "--full-tree", commit).stdout
        blobs = re.findall(rb"(\d+) blob (\w+) +(\w+)\t([^\0]*)\0", listing)
        if not all(size.isdigit() for _, _, size, _ in blobs):
            raise ChartquiltError(f"{self.folder} lacks files of commit {commit}")
        if sum(int(size) for _, _, size, _ in blobs) > limits.ARCHIVE_BYTES:
            most = limits.ARCHIVE_BYTES // limits.MIB
            raise ChartquiltError(f"commit {commit} holds more than the limit of {most} MiB")
        ids = [blob.decode() for _, blob, _, _ in blobs]
        output = self.git("cat-file", "--batch", "--buffer", input=batch_request(ids)).stdout
        rows = zip(blobs, read_batch(output, ids, self.folder), strict=True)
        files = {
            _path(name): File(data, MODES.get(mode, REGULAR)) for (mode, *_, name), data in rows
        }
        for id, name in re.findall(rb"(?:^|(?<=\0))160000 commit (\w+) +-\t([^\0]*)", listing):
            files[f"{_path(name)}/{SUBMODULE_MARK}"] = File(id + b"\n")
        return Tree(files)


def _path(name: bytes) -> str:
    path = name.decode(errors="replace")
    if path.encode() != name or inside(path) != path or ".git" in path.lower().split("/"):
        raise ChartquiltError(f"the commit holds a file with the unusable name {name!r}")
    return path
