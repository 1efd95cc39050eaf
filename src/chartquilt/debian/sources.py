"""The sources that a package's charts come from."""

from __future__ import annotations

import json
import posixpath
import re
from typing import Any

from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.layout import Layout, chart_layout
from chartquilt.debian.overlay import laid_over, own_makefile_steps, steps_before_rules
from chartquilt.debian.packages import Package, read_yaml
from chartquilt.debian.recipe import Packaging, Recipe
from chartquilt.yaml.data import dig, dig_text

_ARRANGING = ("copy", "append", "rename", "exclude", "charts", "chartNames")


def add_sources(draft: ConfigDraft, package: Package, recipe: Recipe, *, is_main: bool) -> None:
    """Add what `recipe` packages. The application's own package need not hold a chart."""
    adder = _PackageSources(draft, package, recipe)
    for chart in recipe.charts:
        adder.add(chart)
    if not recipe.charts and not is_main and (origin := adder.origin()):
        name = adder.source(package.folder.name, origin)
        draft.note(f"sources.{name}.charts: not found in the rules; every chart is taken")
        # Without a chart to trace, no move can be told from one that changes it.
        draft.note_steps(package, [move.step for move in recipe.moves])
    for name, folders in adder.unchecked.items():
        draft.note(
            f"sources.{name}.charts: these targets of the archive's Makefile are taken for folders "
            f"of charts, which the first build checks: {', '.join(folders)}"
        )
    if dig(package.meta, "dl_files"):
        draft.note(f"{draft.label(package.meta_file)}: dl_files is not carried over")
    draft.note_steps(package, [*steps_before_rules(package), *recipe.unknown])


class _PackageSources:
    def __init__(self, draft: ConfigDraft, package: Package, recipe: Recipe) -> None:
        self.draft, self.package, self.recipe = draft, package, recipe
        self.unchecked: dict[str, list[str]] = {}
        """By source, the targets of make that may or may not be folders."""

    def add(self, chart: Packaging) -> None:
        draft, package = self.draft, self.package

        def supplied(path: str) -> dict[str, str]:
            return {name: draft.label(file) for name, file in package.supplied_at(path).items()}

        layout = chart_layout(chart, self.recipe.moves, supplied)
        draft.note_steps(package, layout.unknown)
        draft.note_steps(package, own_makefile_steps(package, chart, layout.folder))
        is_untouched = layout == Layout(chart.folder)
        if not self.lies_apart(layout):
            for path, file in laid_over(package, layout.folder).items():
                layout.copy = {path: draft.label(file), **layout.copy}
            name, origin = package.folder.name, self.origin()
        elif place := package.supplied(layout.folder):
            root = place.parents[layout.folder.count("/")]
            name, origin = place.name, {"path": draft.label(root), **self.series()}
        else:
            self.note_other_repository(layout.folder, chart)
            return
        if not origin:
            return
        if chart.step and is_untouched and not self.may_be_folder(origin, layout.folder):
            draft.note_steps(package, [chart.step])
            return
        name = self.source(name, origin | self.stamps(chart))
        self.arrange(draft.sources[name], layout)
        draft.must_exist.update((package.debian, path) for path in layout.must_exist)
        self.rename(draft.sources[name], chart, layout)
        if chart.step and is_untouched and "archive" in origin and not package.helper():
            self.unchecked.setdefault(name, []).append(layout.folder)
        if (chart.version or "").endswith(".stx"):
            better = (chart.version or "").removesuffix("stx") + PLACEHOLDER
            counted = draft.counted(package, version=better).items()
            draft.note(
                f"sources.{name}.version: the Debian build takes the word stx for the revision, so "
                f"no edit raises {chart.version}; to count, write "
                + " and ".join(f"{key}: {json.dumps(value)}" for key, value in counted)
            )

    def may_be_folder(self, origin: dict[str, str], folder: str) -> bool:
        return "path" not in origin or (self.draft.home / origin["path"] / folder).is_dir()

    def origin(self) -> dict[str, str]:
        """The settings that fetch and patch the package's build folder."""
        package = self.package
        url, digest = (dig_text(package.meta, "dl_path", key) for key in ("url", "sha256sum"))
        if url and re.fullmatch(r"[0-9a-fA-F]{64}", digest):
            origin = {"archive": url, "sha256": digest}
        elif package.root:
            origin = {"path": self.draft.label(package.root)}
        else:
            lacks = "sha256sum for its dl_path" if url else "dl_path, nor a src_path that is here"
            file = self.draft.label(package.meta_file)
            self.draft.note(f"sources: add one for {package.folder.name}; {file} has no {lacks}")
            return {}
        return origin | self.series()

    def series(self) -> dict[str, str]:
        places = [self.package.debian / one / "series" for one in ("deb_folder/patches", "patches")]
        found = [self.draft.label(place) for place in places if place.is_file()]
        return {"patches": found[0]} if found else {}

    def lies_apart(self, layout: Layout) -> bool:
        """Whether src_files, rather than the package's own folder or archive, bring the chart."""
        package, file = self.package, posixpath.normpath(f"{layout.folder}/Chart.yaml")
        if file in layout.copy or (package.root and (package.root / file).is_file()):
            return False
        if package.supplied(layout.folder) and not package.supplied(file):
            return False  # It only adds files to the archive's chart.
        return any(one.name == layout.folder.split("/")[0] for one in package.supplies)

    def note_other_repository(self, folder: str, chart: Packaging) -> None:
        first = folder.partition("/")[0]
        given = [one.given for one in self.package.supplies if one.name == first][-1]
        settings = {
            "path": posixpath.dirname(given.rstrip("/")),
            **self.series(),
            "charts": f"[{folder}]",
            **self.stamps(chart),
        }
        self.draft.note(
            f"sources: add one for {posixpath.basename(folder)}, which lies in another repository: "
            + ", ".join(f"{key}: {value}" for key, value in settings.items())
        )

    def stamps(self, chart: Packaging) -> dict[str, Any]:
        return self.draft.counted(self.package, version=chart.version, appVersion=chart.app_version)

    def source(self, wanted: str, settings: dict[str, Any]) -> str:
        """The name of the source with `settings`, which is added if need be."""
        sources = self.draft.sources
        for name, source in sources.items():
            if settings == {key: one for key, one in source.items() if key not in _ARRANGING}:
                return name
        stem = re.sub(r"[^\w.+-]|^\W", "_", wanted)
        names = [stem, *(f"{stem}-{number + 2}" for number in range(len(sources)))]
        name = next(name for name in names if name not in sources)
        sources[name] = dict(settings)
        return name

    def arrange(self, source: dict[str, Any], layout: Layout) -> None:
        copies = self.needed_copies(layout)
        for key, entries in (
            ("copy", copies),
            ("append", layout.append),
            ("rename", layout.rename),
        ):
            if entries:
                source.setdefault(key, {}).update(entries)
        for key, items in (("exclude", layout.exclude), ("charts", [layout.folder])):
            if items:
                source[key] = list(dict.fromkeys([*source.get(key, ()), *items]))

    def needed_copies(self, layout: Layout) -> dict[str, str]:
        """Return the layout's copies, less those that put a file back where the source has it."""
        root, copies = self.package.root, dict(layout.copy)
        if root is None:
            return copies
        for target, given in layout.copy.items():
            own = self.draft.label(root / target)
            # A folder of src_files passes through the top of the build folder.
            through = given.removeprefix("source:")
            if given == own:
                copies.pop(target, None)
            elif layout.copy.get(through) == own and not (root / through).exists():
                del copies[target]
                if not any(one.startswith(given) for one in copies.values()):
                    copies.pop(through, None)
        return copies

    def rename(self, source: dict[str, Any], chart: Packaging, layout: Layout) -> None:
        for change in self.recipe.new_names:
            if change.folder not in (chart.folder, layout.folder) and self.recipe.charts[1:]:
                if all(change.folder != other.folder for other in self.recipe.charts):
                    self.draft.note_steps(self.package, [change.step])
                continue
            own = self.package.root and self.package.root / layout.folder / "Chart.yaml"
            old = change.old or (dig_text(read_yaml(own), "name") if own and own.is_file() else "")
            if not old and not own and layout.folder != ".":
                old = posixpath.basename(layout.folder)
                self.draft.note(
                    f"chartNames: the chart that becomes {change.new} is taken to have the name "
                    f"of its folder, {old}, which the first build checks"
                )
            if old:
                source.setdefault("chartNames", {})[old] = change.new
            else:
                self.draft.note_steps(self.package, [change.step])
