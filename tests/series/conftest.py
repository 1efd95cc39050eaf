from pathlib import Path

import pytest

from chartquilt.base import disk
from chartquilt.patches.apply import apply_series
from chartquilt.project.project import load_project
from chartquilt.series import edit
from support import apps
from support.cli import commit_all, git, write

CONFIG = """
# The application.
app: {name: demo, version: "1.0"}
sources:
  up:
    path: old  # The pin.
    patches: patches/series
releases:
  web: {}
"""
FILES = {
    "web/Chart.yaml": apps.chart_yaml("web"),
    "web/values.yaml": "image: app\nreplicas: 1\nport: 80\n",
    "web/templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
    "data:\n  a: '1'\n  b: '1'\n  c: '1'\n",
    "web/notes.txt": "one\n",
}
HEADER = (
    "From 1234567890123456789012345678901234567890 Mon Sep 17 00:00:00 2001\n"
    "From: chartquilt maintainers <maintainers@chartquilt.invalid>\n"
    "Date: Tue, 2 Jan 2024 10:00:00 +0100\n"
    "Subject: [PATCH 1/9] {}\n\nWhy.\n# A remark.\n---\n"
)
EDITS = {
    "0001-replicas.patch": {"web/values.yaml": ("replicas: 1", "replicas: 2")},
    "0002-data.patch": {
        "web/templates/map.yaml": ("b: '1'", "b: '2'"),
        "web/notes.txt": ("one", "two"),
    },
    "0003-notes.patch": {"web/notes.txt": ("two", "three")},
}


class Shop:
    """A project with a series, and a packager's hands."""

    def __init__(self, root, edits=EDITS, files=FILES):
        self.root, self.work, self.upstream = Path(root), Path(root, "build/edit/up"), files
        write(root, {"chartquilt.yaml": CONFIG, **{f"old/{p}": t for p, t in files.items()}})
        current = dict(files)
        for name, changes in edits.items():
            data = HEADER.format(f"Change {name[5:-6]}").encode()
            for path, change in changes.items():
                old, current[path] = current[path], current[path].replace(*change)
                data += apps.patch(path, old, current[path])
            write(root, {f"patches/{name}": data})
        write(root, {"patches/series": "# Ours.\n" + "".join(f"{name}\n" for name in edits)})

    def do(self, job, *arguments, **options):
        return job(load_project(str(self.root)), "up", *arguments, **options)

    def files(self):
        tree = disk.read_folder(self.root, skip=[self.root / "build"])
        return {path: file.data for path, file in tree.items()}

    def patched(self):
        inputs = self.do(edit.Inputs.read)
        return apply_series(inputs.upstream, inputs.series).tree

    def configure(self, old, new):
        file = self.root / "chartquilt.yaml"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def git(self, *arguments):
        return git(self.work, *arguments)

    def commit(self, files, message):
        return commit_all(write(self.work, files), message)

    def release(self, changes, folder="new"):
        """Write a new upstream. A change is (old, new), a whole text, or None for no file."""
        files = self.upstream | {
            path: self.upstream[path].replace(*change) if isinstance(change, tuple) else change
            for path, change in changes.items()
        }
        write(self.root / folder, {path: text for path, text in files.items() if text is not None})
        return folder


@pytest.fixture
def make_shop():
    return Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "my café")
