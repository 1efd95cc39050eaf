"""The files of a profile: values that stand in for those which an install adds."""

from __future__ import annotations

from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.base.tokens import replace_tokens
from chartquilt.project.project import Project


def profile_files(project: Project | None, name: str) -> dict[str, tuple[str, bytes]]:
    """Return each file's label, and its content with tokens replaced.

    The key is the release's name or, in a folder, the file's name without its ending.
    """
    profiles = project.config.profiles if project else {}
    if project is None or name not in profiles:
        raise UsageError(f"there is no profile {name!r}{did_you_mean(name, profiles)}")
    given, keys = profiles[name], ("profiles", name)
    if isinstance(given, str):
        names = [p for p in project.read_folder(given, keys) if p.endswith((".yaml", ".yml"))]
        given = {p.rpartition(".")[0]: f"{given}/{p}" for p in names if p[0] != "."}
        if not given:
            raise project.error(keys, f"names {profiles[name]}, which holds no .yaml file")
    files = {}
    for key, file in given.items():
        label = project.label(project.root / file)
        data = project.read(file, (*keys, key))
        files[key] = label, replace_tokens(data, project.config.tokens, label)
    return files
