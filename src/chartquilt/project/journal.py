"""Change several of a project's files as one step, whenever the process dies.

New content is first written beside each file, which is where a full disk shows. Then a journal
appears that lists the files: from that moment the change counts as made. What remains is to
rename and delete, and any later run can finish that.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.paths import ignore_output

FILE_NAME = ".chartquilt-journal"

_STAGED = ".chartquilt-new"


class _Item(msgspec.Struct, frozen=True):
    path: str
    old: str | None
    """The digest of the file that is replaced; None where there is none."""
    delete: bool


@contextmanager
def held(root: Path) -> Iterator[None]:
    """Be the only one to change the project, after finishing what an earlier run began."""
    if (root / "build").is_symlink():
        raise ChartquiltError("output is not written through a symbolic link", file="build")
    ignore_output(root)
    with disk.exclusive(root / "build" / ".patch.lock"):
        if (root / FILE_NAME).exists():
            _finish(root)
            progress.say("finished the change to the patches that an earlier run had begun")
        yield


def finish_interrupted(root: Path) -> None:
    """Call this before reading a project, so that half of a change is never seen."""
    if (root / FILE_NAME).exists():
        with held(root):
            pass


def commit(root: Path, files: Mapping[Path, bytes | None]) -> None:
    """Write `files`, where None deletes. The caller has the project `held`."""
    targets = {(path if data is None else path.resolve()): data for path, data in files.items()}
    items = [_Item(os.path.relpath(p, root), _digest(p), d is None) for p, d in targets.items()]
    journal = root / FILE_NAME
    # A file to delete gets a mark too, so that a journal alone can touch nothing.
    contents = {path: data or b"" for path, data in targets.items()}
    contents[journal] = msgspec.json.encode(items)
    for folder in {path.parent for path in contents}:
        for leftover in folder.glob(f".*{_STAGED}"):
            leftover.unlink()
    try:
        for path, data in contents.items():
            _stage(path, data)
        for folder in {path.parent for path in contents}:
            _sync(folder)
        _staged(journal).replace(journal)
    except BaseException:
        if not journal.exists():  # Once it does, the next run finishes the change.
            for path in contents:
                _staged(path).unlink(missing_ok=True)
        raise
    _sync(root)
    _finish(root)


def _staged(path: Path) -> Path:
    # A digest, because the file's own name may already be as long as a name can be.
    name = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    return path.with_name(f".{name}{_STAGED}")


def _stage(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(_staged(path), "xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, _staged(path))
    except OSError as error:
        raise ChartquiltError(
            f"cannot write: {error.strerror}",
            file=str(path),
            next="nothing was changed; remove the cause and run the command again",
        ) from None


def _finish(root: Path) -> None:
    try:
        items = msgspec.json.decode((root / FILE_NAME).read_bytes(), type=list[_Item])
    except msgspec.DecodeError:
        remedy = "compare the patches with version control, then delete this file"
        raise ChartquiltError("the journal is damaged", file=FILE_NAME, next=remedy) from None
    paths = {item: Path(os.path.normpath(root / item.path)) for item in items}
    todo = {item: path for item, path in paths.items() if _staged(path).is_file()}
    for item, path in todo.items():
        if _digest(path) not in (item.old, None):
            raise ChartquiltError(
                "the file was edited after a change to it was interrupted",
                file=item.path,
                next="move it away, run the command again, then repeat your edit",
            )
    for item, path in todo.items():
        if item.delete:
            path.unlink(missing_ok=True)
            _staged(path).unlink()
        else:
            _staged(path).replace(path)
    for folder in {path.parent for path in todo.values()}:
        _sync(folder)
    (root / FILE_NAME).unlink()


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
