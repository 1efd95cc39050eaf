"""Read and write files and Trees. What we write appears whole or not at all."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import platformdirs

from chartquilt.base import limits
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR, File, Tree, inside

_PARTIAL = f".{'[0-9a-f]' * 16}.partial"


def read_file(path: Path) -> bytes:
    """Return a file's bytes, unless it is beyond the limit."""
    _check_size(path, path.stat().st_size)
    return path.read_bytes()


def _check_size(path: str | Path, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise ChartquiltError(
            f"the file is larger than the limit of {limits.in_mib(limits.FILE_BYTES)}",
            file=os.path.relpath(path),
            next="move it out of what the configuration names",
        )


def read_folder(folder: Path, *, skip: Collection[Path] = ()) -> Tree:
    """Return every file below `folder`, but for ``.git`` and the folders in `skip`.

    Links stay links.
    """
    skipped = {os.path.realpath(path) for path in skip}
    files: dict[str, File] = {}
    pending = [("", os.path.realpath(folder))]
    size = 0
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
                    with open(entry.path, "rb", buffering=0) as stream:
                        status = os.fstat(stream.fileno())
                        _check_size(entry.path, status.st_size)
                        if (size := size + status.st_size) > limits.FOLDER_BYTES:
                            raise _folder_too_large(folder)
                        runs = status.st_mode & stat.S_IXUSR
                        files[path] = File(stream.read(), EXECUTABLE if runs else REGULAR)
    return Tree(files)


def _folder_too_large(folder: Path) -> ChartquiltError:
    return ChartquiltError(
        f"the folder holds more than the limit of {limits.in_mib(limits.FOLDER_BYTES)}",
        file=os.path.relpath(folder),
        next="name only the folder that holds the charts or manifests",
    )


def _utf8_name(entry: os.DirEntry[str]) -> str:
    # A Tree's paths must not depend on the locale.
    try:
        return os.fsencode(entry.name).decode()
    except UnicodeDecodeError:
        raise ChartquiltError(
            f"the name of {os.fsencode(entry.path)!r} is not UTF-8", next="rename the file"
        ) from None


def write_tree(tree: Tree, folder: Path) -> None:
    """Write `tree` into a folder that has none of its files. Nothing is written through a link."""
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
                _make_plain_folder(target)
                made.add(target)
        target += b"/" + name
        if mode == LINK:
            os.symlink(data, target)
            continue
        permissions = 0o777 if mode == EXECUTABLE else 0o666
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as out:
            out.write(data)


def _make_plain_folder(path: bytes) -> None:
    """Make the folder unless it is there. A link or a file in its place is an error."""
    if os.path.islink(path) or not os.path.isdir(path):
        os.mkdir(path)


def replace_folder(tree: Tree, folder: Path) -> None:
    """Make `folder` hold exactly `tree`, whatever it held. The caller is `changing` its parent."""
    fresh, stale = folder.with_name(_partial_name()), folder.with_name(_partial_name())
    try:
        with writing(folder):
            write_tree(tree, fresh)
            if os.path.lexists(folder):
                folder.rename(stale)
            fresh.rename(folder)
    finally:
        if os.path.lexists(stale) and not os.path.lexists(folder):
            stale.rename(folder)
        for leftover in (fresh, stale):
            if leftover.is_dir() and not leftover.is_symlink():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                with suppress(OSError):
                    leftover.unlink()


def remove_folder(folder: Path) -> None:
    """Remove `folder`, if it is there, in one step. The caller is `changing` its parent."""
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(folder.with_name(_partial_name())), ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread holds `folder`. This leaves no lock file in it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Make `folder`, be the only one to change it, and remove what a killed run left in it."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        for leftover in leftovers(folder):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def leftovers(folder: Path) -> list[Path]:
    """Return the unfinished folders in `folder`. While it is `locked`, they are a killed run's."""
    return sorted(path for path in folder.glob(_PARTIAL) if path.is_dir())


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Name `path` in the error of a failed write. The system names no file for a full disk."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ChartquiltError(f"cannot write: {error.strerror}", file=str(path)) from None


def write_atomic(path: str | Path, data: bytes, *, durable: bool = True) -> None:
    """Replace `path` by rename, keeping its permissions. `durable` also outlasts a power cut."""
    # A build writes a thousand cache entries, which would take twice as long with pathlib.
    folder = os.path.dirname(path) or "."
    partial, is_done = f"{folder}/{_partial_name()}", False
    try:
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
        with open(partial, "xb") as stream:
            if durable:
                _sweep(Path(folder))
                fcntl.flock(stream, fcntl.LOCK_EX)
            stream.write(data)
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
            if os.path.isfile(path) and not os.path.islink(path):
                shutil.copymode(path, partial)
            os.replace(partial, path)
            is_done = True
    except OSError as error:
        raise ChartquiltError(f"cannot write: {error.strerror}", file=str(path)) from None
    finally:
        if not is_done:
            with suppress(OSError):
                os.unlink(partial)


def refuse_links(root: Path, relative: Path) -> None:
    """Fail if a part of `relative` is a link, by which a pull request could redirect output."""
    for part in (relative, *relative.parents[:-1]):
        if (root / part).is_symlink():
            raise ChartquiltError(
                "output is not written through a symbolic link",
                file=str(part),
                next="replace the link with a folder, or remove it",
            )


def _sweep(folder: Path) -> None:
    """Remove the partial files of killed writers. A live writer holds a lock on its file."""
    for partial in folder.glob(_PARTIAL):
        with suppress(OSError), open(partial, "rb") as stream:
            if os.fstat(stream.fileno()).st_size:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                partial.unlink()


def _partial_name() -> str:
    return f".{os.urandom(8).hex()}.partial"


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield a private temporary folder, removed on the way out."""
    try:
        with tempfile.TemporaryDirectory(prefix="chartquilt-", ignore_cleanup_errors=True) as name:
            yield Path(name)
    except OSError as error:
        # A failed write names no file.
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            parent = tempfile.gettempdir()
            if os.fsdecode(error.filename or parent).startswith(parent):
                error.filename = parent
                error.add_note("free some space there, or set TMPDIR to another folder")
        raise


def user_folder(named: str | None, variable: str, kind: Literal["cache", "data"]) -> Path:
    """Return the folder `named` by the environment's `variable`, else ours in the user's home."""
    with suppress(RuntimeError):  # There is neither HOME nor an entry in /etc/passwd.
        if named:
            return Path(named).expanduser().absolute()
        find = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_data_path
        if (found := find("chartquilt")).is_absolute():
            return found
    raise UsageError(
        "this user has no home folder", next=f"set HOME, or {variable}, to a folder's full path"
    )


def is_writable(folder: Path) -> bool:
    """Return whether files can be made in `folder`, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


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
