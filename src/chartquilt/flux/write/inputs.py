"""All that the manifests are made from on disk, read once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.project.project import Project


@dataclass(frozen=True)
class ManifestInputs:
    """These are the project's files from which manifests are made."""

    handwritten: Tree
    values: Tree
    """Each release's values file, under the release's name."""
    templates: Tree


def read_inputs(project: Project, *, handwritten: bool = True) -> ManifestInputs:
    """Read the project's manifests, values and templates.

    Without `handwritten`, the folder that ``manifests`` names is left unread.
    """
    config = project.config
    values = {
        name: project.read(release.values, ("releases", name, "values"))
        for name, release in config.releases.items()
        if release.values
    }
    return ManifestInputs(
        _read_folder(project, config.manifests if handwritten else None, "manifests"),
        Tree.of(values),
        _read_folder(project, config.templates, "templates"),
    )


def _read_folder(project: Project, name: str | None, setting: str) -> Tree:
    if name is None:
        return Tree()
    tree = project.read_folder(name, (setting,))
    try:
        return Tree(dict(_plain_files(tree, "", ())))
    except ChartquiltError as error:
        error.file = project.label(project.root / name / (error.file or ""))
        raise


def _plain_files(tree: Tree, folder: str, above: tuple[str, ...]) -> Iterator[tuple[str, File]]:
    """Yield the files below `folder`, each link replaced by what it leads to."""
    for name, file in tree.under(folder).items():
        path = f"{folder}/{name}" if folder else name
        target = tree.resolve(path) if file.mode == LINK else path
        if target in tree:
            yield name, File(tree[target].data)
        elif path in above:
            raise ChartquiltError("symbolic links form a loop", file=path)
        elif not tree.under(target):
            raise ChartquiltError("symbolic link leads to nothing", file=path)
        else:
            for below, found in _plain_files(tree, target, (*above, path)):
                yield f"{name}/{below}", found
