"""Tree: an immutable map of path to bytes and mode. The stages of a build are functions of it."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from typing import NamedTuple

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy

# The three modes that git tells apart.
REGULAR = 0o100644
EXECUTABLE = 0o100755
LINK = 0o120000

_LINK_HOPS = 40


class File(NamedTuple):
    """A file's content; for a symbolic link, its target."""

    data: bytes
    mode: int = REGULAR


class Tree(Mapping[str, File]):
    """Paths are relative, with ``/``, and iterate in sorted order. Folders are implied."""

    def __init__(self, files: Mapping[str, File] | None = None) -> None:
        self._files = {path: files[path] for path in sorted(files)} if files else {}

    @classmethod
    def of(cls, files: Mapping[str, str | bytes]) -> Tree:
        """Return a tree of regular files."""
        return cls(
            {
                path: File(data.encode() if isinstance(data, str) else data)
                for path, data in files.items()
            }
        )

    def __getitem__(self, path: str) -> File:
        return self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    # Mapping's own would make a call for each file.
    def items(self) -> ItemsView[str, File]:
        """Return each path with its file, without a look-up for each."""
        return self._files.items()

    def values(self) -> ValuesView[File]:
        """Return the files, in the order of their paths."""
        return self._files.values()

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"Tree({list(self._files)})"

    @lazy
    def digest(self) -> str:
        """SHA-256 over every path, mode and content."""
        state = hashlib.sha256()
        for path, (data, mode) in self._files.items():
            state.update(f"{path}\0{mode:o}\0{len(data)}\0".encode())
            state.update(data)
        return state.hexdigest()

    def under(self, folder: str) -> Tree:
        """Return the files below `folder`, with paths relative to it.

        ``""`` and ``"."`` are the root.
        """
        if folder in ("", "."):
            return self
        prefix = folder.rstrip("/") + "/"
        return Tree({p[len(prefix) :]: f for p, f in self._files.items() if p.startswith(prefix)})

    def prefixed(self, folder: str) -> Tree:
        """Return the same files, moved below `folder`."""
        return Tree({f"{folder}/{path}": file for path, file in self._files.items()})

    def changed(self, files: Mapping[str, File], *, removed: Iterable[str] = ()) -> Tree:
        """Return a copy without `removed`, and with `files` added or replaced."""
        merged = dict(self._files)
        for path in removed:
            merged.pop(path, None)
        merged.update(files)
        return Tree(merged)

    def resolve(self, path: str) -> str:
        """Return where `path` leads once links are followed.

        A link that leaves the tree is an error.
        """
        done: list[str] = []
        todo = path.split("/")[::-1]
        hops = 0
        while todo:
            part = todo.pop()
            if part == "..":
                if not done:
                    raise _leaves(path)
                done.pop()
            elif part not in ("", "."):
                file = self._files.get("/".join([*done, part]))
                if file is None or file.mode != LINK:
                    done.append(part)
                    continue
                hops += 1
                if hops > _LINK_HOPS:
                    raise ChartquiltError("symbolic links form a loop", file=path)
                if file.data.startswith(b"/"):
                    raise _leaves(path)
                todo += file.data.decode(errors="replace").split("/")[::-1]
        return "/".join(done)


def _leaves(path: str) -> ChartquiltError:
    return ChartquiltError(
        "symbolic link leads outside its tree",
        file=path,
        next="replace the link with a copy of the file",
    )


def inside(path: str) -> str | None:
    """Return `path` in a Tree's spelling (``""`` for the root),
    or None if it could leave the tree.
    """
    if path.startswith("/") or "\0" in path or ".." in path.split("/"):
        return None
    clean = posixpath.normpath(path)
    return "" if clean == "." else clean
