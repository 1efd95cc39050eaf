"""The files of ``target.objects``: what the cluster holds before the application is installed."""

from __future__ import annotations

import glob

from chartquilt.project.project import Project


def object_files(project: Project) -> dict[str, bytes]:
    """Return each file's content, by its label.

    A folder stands for the YAML and JSON files below it.
    """
    files: dict[str, bytes] = {}
    for index, pattern in enumerate(project.config.target.objects):
        keys = ("target", "objects", index)
        place = project.root / pattern
        wanted = f"{glob.escape(pattern)}/**/*" if place.is_dir() else pattern
        names = (
            [pattern]
            if place.is_file()
            else glob.glob(wanted, root_dir=project.root, recursive=True)
        )
        names = sorted(name for name in names if not (project.root / name).is_dir())
        if place.is_dir():
            names = [name for name in names if name.endswith((".yaml", ".yml", ".json"))]
        if not names:
            raise project.error(keys, f"matches no file: {pattern}")
        files |= {project.label(project.root / name): project.read(name, keys) for name in names}
    return files
