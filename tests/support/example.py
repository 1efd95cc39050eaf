"""A copy of the example application, which a test may change."""

import shutil

from support.cli import ROOT


def copy_example(folder):
    for name in ("charts", "patches", "values"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "build").mkdir()
    for name in ("chartquilt.yaml", "metadata.yaml", "build/.gitignore"):
        shutil.copy(ROOT / name, folder / name)
    return folder
