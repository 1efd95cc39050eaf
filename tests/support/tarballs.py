"""Tarballs as another tool might have built them."""

from chartquilt.base.archive import write_archive
from chartquilt.starlingx.tarball import read_tarball, write_tarball
from chartquilt.workspace import Workspace


def repacked(application, changes, *, prefix="./", checksums=False):
    """The tarball of `application`, with members added, removed (None) or edited (old, new)."""
    whole = write_tarball(
        metadata=application.metadata_file,
        charts={chart.member.removeprefix("charts/"): chart.data for chart in application.charts},
        manifests=application.manifests,
        plugins=application.plugins,
        build_time=None,
    )
    files = {path: file.data for path, file in read_tarball(whole, "").files.items()}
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
    return Workspace(tarball=read_tarball(data, name)).report().findings
