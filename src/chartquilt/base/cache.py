"""The content-addressed cache. Deleting it, or damage to it, changes nothing but time."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from chartquilt.base import limits, progress, settings
from chartquilt.base.disk import user_folder, write_atomic
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.once import turn
from chartquilt.base.tree import File, Tree

T = TypeVar("T")

_LIBRARIES = "pyyaml-", "unidiff-", "jinja2-", "deflate-", "jsonschema_rs-", "kubernetes_validate-"
_MARK = b"\xc1"
"""Starts an entry that holds warnings beside its value. No MessagePack starts with it."""
_WARNED = msgspec.msgpack.Decoder(tuple[msgspec.Raw, list[str]])
_grown = threading.Event()


def folder() -> Path:
    """Return where the cache lies."""
    return _folder(os.environ.get("CHARTQUILT_CACHE"))


@cache
def _folder(named: str | None) -> Path:
    return user_folder(named, "CHARTQUILT_CACHE", "cache")


def sha256(data: bytes) -> str:
    """Return the SHA-256 of `data` in hex."""
    return hashlib.sha256(data).hexdigest()


def key(*inputs: object) -> str:
    """Return the digest of `inputs` and of our own code.

    Inputs are plain data, dataclasses or Trees.
    """
    settings.check_interrupted()
    return sha256(msgspec.msgpack.encode([_own_code(), *inputs], enc_hook=_name_of))


def get(name: str) -> bytes | None:
    """Return the entry called `name` (a key, or a download's digest), if it is there and whole."""
    path = _path(name)
    try:
        with open(path, "rb", buffering=0) as stream:
            checksum, data = stream.read(32), stream.read()
    except OSError:
        return None
    if checksum != _checksum(name, data):
        return None
    with suppress(OSError):
        os.utime(path)  # The time says only which entries to evict first.
    return data


def put(name: str, data: bytes) -> None:
    """Store `data`, if the disk allows: a cache that cannot be written fails no build."""
    with suppress(OSError, ChartquiltError):
        os.makedirs(f"{folder()}/entries", mode=0o700, exist_ok=True)
        make_private()
        write_atomic(_path(name), _checksum(name, data) + data, durable=False)
        _grown.set()


def make_private() -> None:
    """Close the entries, which hold passwords, to other users. Raise OSError if that fails.

    The cache's folder itself may be one that the user keeps other things in, and stays as it is.
    """
    entries = f"{folder()}/entries"
    if (mode := os.stat(entries).st_mode) & 0o077:
        os.chmod(entries, mode & 0o700)


def bound() -> int:
    """Return the most bytes that the cache may hold."""
    named = os.environ.get("CHARTQUILT_CACHE_MIB") or str(limits.CACHE_BYTES // limits.MIB)
    if not named.isdecimal():
        raise UsageError(f"CHARTQUILT_CACHE_MIB must be a whole number, not {named!r}")
    return int(named) * limits.MIB


def trim() -> None:
    """If this run added entries, evict the least recently used until the bound is kept."""
    if _grown.is_set():
        _grown.clear()
        evict(bound())


def evict(bound: int) -> int:
    """Delete entries, least recently used first, down to `bound`; return the bytes freed."""
    entries = []
    # The folder may be one of the user's, so only what has the shape of an entry is touched.
    for parent in folder().glob("entries/?"):
        with suppress(OSError), os.scandir(parent) as found:
            for entry in found:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    entries.append((status.st_mtime, status.st_size, entry.path))
    excess, freed = sum(size for _, size, _ in entries) - bound, 0
    for _, size, path in sorted(entries):
        if bound and freed >= excess:
            break
        with suppress(OSError):
            os.unlink(path)
            freed += size
    return freed


def recall(name: str, kind: type[T]) -> T | None:
    """Return the value that `remember` stored under `name`. Its warnings are printed again."""
    data = get(name)
    if data is None:
        return None
    stored, warnings = _WARNED.decode(data[1:]) if data.startswith(_MARK) else (data, [])
    try:
        value = msgspec.msgpack.decode(stored, type=kind, dec_hook=_to_tree)
    except msgspec.DecodeError:  # Another version wrote it, under a name that outlasts versions.
        return None
    for warning in warnings:
        progress.warn(warning)
    return value


def remember(name: str, value: object, warnings: Iterable[str] = ()) -> None:
    """Store `value`. Prefer `memo`, which also keeps the warnings that computing it gave."""
    unique = list(dict.fromkeys(warnings))
    data = msgspec.msgpack.encode((value, unique) if unique else value, enc_hook=_from_tree)
    put(name, _MARK + data if unique else data)


def memo(name: str | Callable[[], str], kind: type[T], compute: Callable[[], T]) -> T:
    """Return the value under the key `name`, computed and stored with its warnings if it is not
    there.

    A function as `name` is asked again after `compute`, for a key that the work itself changes.
    """
    first = name if isinstance(name, str) else name()
    # Of two threads that want one value, the second waits for the first.
    with turn(first):
        value = recall(first, kind)
        if value is None:
            with progress.recording() as recorded:
                value = compute()
            if not recorded.transient:
                remember(name if isinstance(name, str) else name(), value, recorded.warnings)
    return value


def _path(name: str) -> str:
    hashed = sha256(name.encode())
    return f"{folder()}/entries/{hashed[0]}/{hashed[1:]}"


def _checksum(name: str, data: bytes) -> bytes:
    state = hashlib.sha256(name.encode())
    state.update(data)
    return state.digest()


def _name_of(value: object) -> str:
    if isinstance(value, Tree):
        return value.digest
    raise TypeError(f"{type(value).__name__} cannot be part of a cache key")


def _from_tree(value: object) -> object:
    if isinstance(value, Tree):
        return [(path, *file) for path, file in value.items()]
    raise TypeError(f"{type(value).__name__} cannot be cached")


def _to_tree(_kind: type, rows: Any) -> Tree:
    return Tree({path: File(data, mode) for path, data, mode in rows})


@cache
def _own_code() -> str:
    """Return a digest that changes with each edit to our source, and with our libraries."""
    package = Path(__file__).parent.parent
    state = hashlib.sha256()
    for parent, folders, files in os.walk(package):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(files):
            with open(f"{parent}/{name}", "rb", buffering=0) as stream:
                state.update(name.encode() + stream.read())
    # Folder names tell the installed versions far sooner than importlib.metadata does.
    installed = map(str.lower, os.listdir(Path(msgspec.__file__).parent.parent))
    state.update(repr(sorted(name for name in installed if name.startswith(_LIBRARIES))).encode())
    return state.hexdigest()
