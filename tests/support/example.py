"""A copy of the example application, which a test may change."""

import shutil

from support.cli import ROOT


def copy_example(folder, helm=None):
    """`helm` aims it at that major version."""
    for name in ("charts", "patches", "values"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "build").mkdir()
    for name in ("chartquilt.yaml", "metadata.yaml", "build/.gitignore"):
        shutil.copy(ROOT / name, folder / name)
    if helm:
        with open(folder / "chartquilt.yaml", "a") as config:
            config.write(f"target: {{helm: {helm}}}\n")
    return folder
