"""Tarballs as another tool might have built them."""

from chartquilt.base.archive import write_archive
from chartquilt.bundle.read import read_bundle
from chartquilt.subject import Subject


def repacked(bundle, changes, *, prefix="./", checksums=False):
    """The bytes of `bundle` with members added, removed (None) or edited (old text, new text)."""
    files = {path: file.data for path, file in bundle.files.items()}
    if not checksums:
        del files["checksum.md5"]
    for path, change in changes.items():
        if isinstance(change, tuple):
            assert change[0].encode() in files[path], (change, files[path])
            files[path] = files[path].replace(change[0].encode(), change[1].encode())
        elif change is None:
            del files[path]
        else:
            files[path] = change.encode() if isinstance(change, str) else change
    return write_archive((prefix + path, data) for path, data in files.items())


def findings_in(data, name="demo-1.0-0.tgz"):
    return Subject(bundle=read_bundle(data, name)).report().findings
