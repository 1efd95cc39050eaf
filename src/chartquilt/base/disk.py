"""Trees and files to and from the disk. What we write appears whole or not at all."""

from __future__ import annotations

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR, File, Tree, inside


def read_folder(folder: Path, *, skip: Collection[Path] = ()) -> Tree:
    """Every file below `folder`, but for ``.git`` and the folders in `skip`. Links stay links."""
    skipped = {os.path.realpath(path) for path in skip}
    files: dict[str, File] = {}
    pending = [("", os.path.realpath(folder))]
    while pending:
        prefix, current = pending.pop()
        with os.scandir(current) as entries:
            for entry in entries:
                if entry.name == ".git" or entry.path in skipped:
                    continue
                path = prefix + _utf8_name(entry)
                if entry.is_symlink():
                    files[path] = File(os.fsencode(os.readlink(entry.path)), LINK)
                elif entry.is_dir():
                    pending.append((f"{path}/", entry.path))
                elif entry.is_file():
                    with open(entry.path, "rb") as stream:
                        runs = os.fstat(stream.fileno()).st_mode & stat.S_IXUSR
                        files[path] = File(stream.read(), EXECUTABLE if runs else REGULAR)
    return Tree(files)


def _utf8_name(entry: os.DirEntry[str]) -> str:
    # A Tree's paths must not depend on the locale.
    try:
        return os.fsencode(entry.name).decode()
    except UnicodeDecodeError:
        raise ChartquiltError(
            f"the name of {os.fsencode(entry.path)!r} is not UTF-8", next="rename the file"
        ) from None


def write_tree(tree: Tree, folder: Path) -> None:
    """Write `tree` into a new or empty folder. Nothing is written through a link."""
    root = os.fsencode(folder)
    os.makedirs(root, exist_ok=True)
    made = {root}
    # Links come last, so that no file's folder can be one.
    for path, (data, mode) in sorted(tree.items(), key=lambda item: item[1].mode == LINK):
        if not inside(path):
            raise ChartquiltError(f"the path {path!r} leads outside {folder}")
        target = root
        *parents, name = path.encode().split(b"/")
        for part in parents:
            target += b"/" + part
            if target not in made:
                os.mkdir(target)
                made.add(target)
        target += b"/" + name
        if mode == LINK:
            os.symlink(data, target)
            continue
        permissions = 0o777 if mode == EXECUTABLE else 0o666
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as out:
            out.write(data)


def replace_folder(tree: Tree, folder: Path) -> None:
    """Make the output folder `folder` hold exactly `tree`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    fresh, stale = _beside(folder), _beside(folder)
    try:
        write_tree(tree, fresh)
        if os.path.lexists(folder):
            folder.rename(stale)
        fresh.rename(folder)
    finally:
        for leftover in (fresh, stale):
            if leftover.is_dir() and not leftover.is_symlink():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                leftover.unlink(missing_ok=True)


def write_atomic(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace `path` by rename, keeping its permissions. `durable` also outlasts a power cut."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    partial = _beside(path)
    try:
        with open(partial, "xb") as stream:
            if durable:
                _sweep(path.parent)
                fcntl.flock(stream, fcntl.LOCK_EX)
            stream.write(data)
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
            if path.is_file() and not path.is_symlink():
                shutil.copymode(path, partial)
            partial.replace(path)
    except OSError as error:
        raise ChartquiltError(f"cannot write: {error.strerror}", file=str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def refuse_links(root: Path, relative: Path) -> None:
    """A stranger's pull request could lead our output elsewhere by a link below `root`."""
    for part in (relative, *relative.parents[:-1]):
        if (root / part).is_symlink():
            raise ChartquiltError(
                "output is not written through a symbolic link",
                file=str(part),
                next="replace the link with a folder, or remove it",
            )


def _sweep(folder: Path) -> None:
    """Remove what killed writers left: a live one locks its file before it writes to it."""
    for partial in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError), open(partial, "rb") as stream:
            if os.fstat(stream.fileno()).st_size:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                partial.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.partial")


@contextmanager
def scratch() -> Iterator[Path]:
    """A private temporary folder, removed on the way out."""
    with tempfile.TemporaryDirectory(prefix="chartquilt-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    """Wait until no other process holds `lock_file`. A killed holder lets go by itself."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(lock_file, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
