"""A chart's folder in a source, with links followed and .helmignore applied."""

from __future__ import annotations

import posixpath
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from chartquilt.base import limits
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.charts.hollow import refuse_hollow
from chartquilt.charts.ignore import excluded_by, read_rules
from chartquilt.charts.read import BOM, OPENED_MARK, Allowance, opened_marks, unpack
from chartquilt.tools.git import SUBMODULE_MARK

FILE_BYTES = 5 * limits.MIB
"""Helm loads no chart with a larger file."""

_PARSED = ("values.yaml", "values.schema.json", "requirements.yaml")


@dataclass(frozen=True)
class Collected:
    """A chart's files before its subcharts are resolved."""

    source: str
    folder: str
    label: str
    """How errors name the folder, with its final ``/`` or ``:``."""
    files: Tree
    paths: Mapping[str, str]
    links: frozenset[str] = frozenset()
    packaged: bool = False
    """It came from an archive, and so already has what it depends on."""

    def entry(self, path: str) -> Collected:
        """Return the subchart at `path`: a folder or an archive."""
        label, folder = self.label + path, posixpath.join(self.folder, path)
        if path in self.files and path.endswith(".tgz"):
            files = unpack(self.files[path].data, label)
            paths = dict.fromkeys(files, self.paths[path]) if self.paths else {}
            return Collected(self.source, folder, f"{label}:", files, paths, packaged=True)
        files = self.files.under(path)
        if "Chart.yaml" not in files:
            raise ChartquiltError(
                "not a chart, but Helm takes all that lies in charts/ for one",
                file=label,
                next="remove it, or list it in the chart's .helmignore",
            )
        packaged = self.packaged or OPENED_MARK in files
        files = files.changed({}, removed=[OPENED_MARK])
        paths = {name: self.paths[f"{path}/{name}"] for name in files} if self.paths else {}
        return Collected(self.source, folder, f"{label}/", files, paths, packaged=packaged)


class SourceTree:
    """A source's tree, with quick access to its folders."""

    def __init__(self, name: str, tree: Tree, label: str) -> None:
        self.name = name
        self.tree = tree
        self.label = label
        self.sorted = list(tree)

    def below(self, folder: str) -> list[str]:
        """Return the sorted paths of all files below `folder`."""
        if not folder:
            return self.sorted
        # "0" is the character after "/".
        start, end = (bisect_left(self.sorted, folder + sign) for sign in "/0")
        return self.sorted[start:end]

    def resolve(self, path: str) -> str:
        """Return where `path` leads once links are followed. An error names the source."""
        try:
            return self.tree.resolve(path)
        except ChartquiltError as error:
            raise ChartquiltError(error.message, file=self.label + path, next=error.next) from None

    def chart_at(self, path: str) -> str | None:
        """Return the folder that `path` leads to, if that is a chart within the source."""
        try:
            folder = self.tree.resolve(path)
        except ChartquiltError:
            return None
        return folder if posixpath.join(folder, "Chart.yaml") in self.tree else None

    def collect(self, folder: str) -> Collected:
        """Return the files of the chart in `folder` that .helmignore leaves in."""
        files = tuple((path, self.tree[path]) for path in self.below(folder))
        if any(file.mode == LINK for _, file in files):
            return _ChartWalk(self, folder).collected()
        return _without_links(self.name, self.label, folder, files)


@lru_cache(maxsize=1024)
def _without_links(
    source: str, label: str, folder: str, files: tuple[tuple[str, File], ...]
) -> Collected:
    """Such a folder depends on nothing outside it, and most are the same at the next patch."""
    return _ChartWalk(SourceTree(source, Tree(dict(files)), label), folder).collected()


class _ChartWalk:
    def __init__(self, source: SourceTree, folder: str) -> None:
        self.source = source
        self.folder = folder
        self.label = source.label + posixpath.join(folder, "")
        ignore = source.tree.get(source.resolve(posixpath.join(folder, ".helmignore")))
        self.rules = read_rules(ignore.data if ignore else b"", f"{self.label}.helmignore")
        self.kept_folders = {"": True}
        # No rule applies within an archive, and so none within a subchart that was one.
        self.opened = tuple(p.removesuffix(OPENED_MARK) for p in opened_marks(source.below(folder)))
        self.links: set[str] = set()
        self.allowance = Allowance()

    def collected(self) -> Collected:
        if rule := excluded_by(self.rules, "Chart.yaml", is_folder=False):
            why = ["to Helm, !x means: leave out everything that is not x"] if rule.negated else []
            raise ChartquiltError(
                f"{rule.text!r} leaves Chart.yaml out of the chart",
                file=f"{self.label}.helmignore",
                line=rule.line,
                details=why,
                next="remove the line, and list only what is to be left out",
            )
        paths = dict(self.walk(self.folder, "", ()))
        refuse_hollow(self.source.tree, paths.values(), self.source.label, self.label)
        files = Tree({path: self.content(path, real) for path, real in paths.items()})
        links = frozenset(self.links)
        return Collected(self.source.name, self.folder, self.label, files, paths, links)

    def walk(self, folder: str, prefix: str, via: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Yield each file's path in the chart and in the source.

        `via` are the links that led here.
        """
        tree, start = self.source.tree, len(posixpath.join(folder, ""))
        for real in self.source.below(folder):
            path = prefix + real[start:]
            is_opened = real.startswith(self.opened)
            if not is_opened and not self.keeps_folder(path.rpartition("/")[0]):
                continue
            if tree[real].mode == LINK:
                yield from self.follow(real, path, via)
            elif real.endswith(f"/{SUBMODULE_MARK}"):
                # Only a rule for its folder leaves a submodule out; one for dot files does not.
                yield path, real
            elif is_opened or not excluded_by(self.rules, path, is_folder=False):
                self.allowance.spend([tree[real]], self.label)
                yield path, real

    def follow(self, link: str, path: str, via: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        as_file = not excluded_by(self.rules, path, is_folder=False)
        try:
            target = self.source.resolve(link)
        except ChartquiltError:
            if as_file and self.keeps_folder(path):
                raise
            return
        found = self.source.tree.get(target)
        is_kept = as_file if found else self.keeps_folder(path)
        if not is_kept:
            return
        self.links.add(link)
        self.allowance.spend([found or File(b"")], self.label)
        if found:
            yield path, target
        elif link in via or len(via) > 40:
            raise ChartquiltError("symbolic links form a loop", file=self.source.label + link)
        elif self.source.below(target):
            yield from self.walk(target, f"{path}/", (*via, link))
        else:
            raise ChartquiltError(
                f"symbolic link leads to {target}, which is not in the source",
                file=self.source.label + link,
                next="remove the link, or list it in the chart's .helmignore",
            )

    def keeps_folder(self, folder: str) -> bool:
        kept = self.kept_folders.get(folder)
        if kept is None:
            parts = folder.split("/")
            kept = self.kept_folders[folder] = not any(
                excluded_by(self.rules, "/".join(parts[: end + 1]), is_folder=True)
                for end in range(len(parts))
            )
        return kept

    def content(self, path: str, real: str) -> File:
        data, label = self.source.tree[real].data, self.source.label + real
        if len(data) > FILE_BYTES:
            raise ChartquiltError(
                f"Helm loads no chart with a file of more than {FILE_BYTES // limits.MIB} MiB",
                file=label,
                next="list it in the chart's .helmignore",
            )
        # Helm would garble what it parses; any other file may be data in any encoding.
        if data[:2] in (b"\xff\xfe", b"\xfe\xff") and _is_parsed(path):
            return File(decode(data, label).encode())
        return File(data.removeprefix(BOM))


def _is_parsed(path: str) -> bool:
    while path.startswith("charts/"):
        path = path.removeprefix("charts/").partition("/")[2]
    return path in _PARSED or path.startswith("templates/")
