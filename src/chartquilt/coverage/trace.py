"""Follow a chart's templates to some of their arms, and note the conditions on the way.

The result is a tree of regions. A region is an arm as one chain of includes reaches it, so the
guards from the root down to it are one way to make the arm run.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.charts.packaged import all_files
from chartquilt.coverage.follow import Follower, Region
from chartquilt.coverage.functions import UNKNOWN
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.terms import Guard, OutOfSteps, Steps, Term, World, choice, const, get
from chartquilt.gotemplate.arms import arms_of
from chartquilt.gotemplate.lexer import (
    defined_names,
    is_template,
    names_after,
    scan,
    text_of,
)
from chartquilt.gotemplate.parser import (
    Unknowable,
)
from chartquilt.render.chart_uses import ChartUse, chart_uses, values_with_defaults
from chartquilt.render.release import Release
from chartquilt.render.template import reported_version
from chartquilt.tools import binaries
from chartquilt.yaml.data import KeyPath, dig

_MOST_STATEMENTS = 60_000
_COMPUTED = re.compile(r"\binclude\s+[$(.]")
_REFUSES = re.compile(r"\b(fail|required)\s+[\"`($.]|\|\s*fail\b")


def inputs_of(release: Release, served: Collection[str]) -> World:
    """Return the inputs of `release` as the project renders it."""
    data = {
        "Values": values_with_defaults(release),
        "Release": {"IsUpgrade": False},
        "apis": dict.fromkeys(served, True),
        "lookups": {},
    }
    return World(data, Steps(0))


class Trace:
    """The regions of one release. An include is followed where it may lead to one of `wanted`.

    With `deep`, it is also followed from within these, and to each ``fail`` and ``required``.
    """

    def __init__(
        self, release: Release, kubernetes: str, world: World, wanted: Collection[ArmId], deep: bool
    ) -> None:
        assert release.chart is not None
        self.release, self.kubernetes, self.world = release, kubernetes, world
        self.wanted = set(wanted) if deep else set()
        files = all_files(release.chart.loaded)
        self.texts = {path: text_of(file.data) for path, file in files.items() if is_template(path)}
        self.uses = chart_uses(release.chart.loaded)
        self.homes = {
            f"{use.name}/{path.removeprefix(use.folder)}": path
            for use in self.uses
            for path in self.texts
            if path.startswith(f"{use.folder}templates/")
        }
        self.rendered = [
            (use, path)
            for use in self.uses
            for path in self.texts
            if path.startswith(f"{use.folder}templates/")
            and not posixpath.basename(path).startswith("_")
            and use.chart.metadata.get("type") != "library"
        ]
        # Of two definitions, Helm keeps the one nearest the top, then the first by name.
        for path in sorted(self.texts, key=lambda path: (path.count("/"), path), reverse=True):
            self.homes |= dict.fromkeys(defined_names(self.texts[path]), path)
        self.followed = self._leading_to({path for path, _ in wanted}, deep)
        self.root = Region(None, "", None, ())
        self.regions: dict[ArmId, list[Region]] = defaultdict(list)
        self.writes: list[tuple[KeyPath, Region]] = []
        """The values that ``set`` writes, and where it does."""
        self.ranges: list[Guard] = []
        self.statements_left = _MOST_STATEMENTS
        for use, path in self.rendered:
            with suppress(Unknowable, RecursionError, OutOfSteps):
                self._render(use, path)
        # One loop that names the keys shows that a value is a map.
        maps = {guard.term.spelt_path() for guard in self.ranges if guard.names_key} - {None}
        for guard in self.ranges:
            guard.names_key |= guard.term.spelt_path() in maps
        # A value that the templates keep for themselves is not for us to know or to set.
        for place, region in self.writes:
            if dig(world.data, *place) is None and isinstance(dig(world.data, *place[:-1]), dict):
                is_default = any(place in guard.term.inputs() for guard in region.guards)
                if not is_default:
                    world = world.set(place, UNKNOWN)
        self.world = World(world.data, world.steps)

    @lazy
    def can_fail(self) -> bool:
        """Whether any region calls ``fail``."""
        return any(region.fails for regions in self.regions.values() for region in regions)

    def _leading_to(self, paths: set[str], deep: bool) -> set[str]:
        """Return `paths`, and the files whose includes may lead to one of them."""
        paths |= {path for path, text in self.texts.items() if deep and _can_refuse(text)}
        callers = defaultdict(set)
        for path, text in self.texts.items():
            for name in _included(text):
                callers[self.homes.get(name)].add(path)
        todo = list(paths)
        for path in todo:
            todo += callers[path] - set(todo)
        return {*todo, *(path for path, text in self.texts.items() if _computes_an_include(text))}

    def _render(self, use: ChartUse, path: str) -> None:
        guards = []
        for keys in use.switches:
            switch = _values(keys)
            guards.append(Guard(choice([Guard(Term("present", (switch,)))], switch, const(True))))
        holder = use.folder.rpartition("charts/")[0]
        region = self.add_region(self.root, f"{holder}Chart.yaml", None, *guards)
        dot = self._context(use, f"{use.name}/{path.removeprefix(use.folder)}")
        arms = arms_of(self.texts[path])
        Follower(self, get(dot, const("Values")), path, arms, (path,), True).run(
            arms.template.body, region, dot
        )

    def _context(self, use: ChartUse, name: str) -> Term:
        upgrade = get(Term("input", data=("Release",)), const("IsUpgrade"))
        assert self.release.chart is not None
        major, minor, patch = binaries.numbers(
            reported_version(self.release.chart, self.kubernetes)
        )
        version = f"v{major}.{minor}.{patch}"
        kube = {"Major": str(major), "Minor": str(minor), "Version": version, "GitVersion": version}
        metadata = {key[:1].upper() + key[1:]: value for key, value in use.chart.metadata.items()}
        release = _map(
            Name=const(self.release.helm_name),
            Namespace=const(self.release.target_namespace),
            Service=const("Helm"),
            Revision=choice([Guard(upgrade)], const(2), const(1)),
            IsUpgrade=upgrade,
            IsInstall=Term("not", (upgrade,)),
        )
        values = _values(use.keys)
        if use.keys:
            values = Term("set", (values, const("global"), _values(("global",))))
        return _map(
            Values=values,
            Release=release,
            Chart=const(metadata | {"Name": posixpath.basename(use.name)}),
            Capabilities=_map(KubeVersion=const(kube), APIVersions=const(UNKNOWN)),
            Template=const({"Name": name, "BasePath": f"{use.name}/templates"}),
            Files=const(UNKNOWN),
            Subcharts=const(UNKNOWN),
        )

    def add_region(self, parent: Region, path: str, number: int | None, *guards: Guard) -> Region:
        """Add and return a region below `parent`, which runs where `guards` hold too."""
        parent.children.append(region := Region(parent, path, number, (*parent.guards, *guards)))
        region.is_wanted = parent.is_wanted or (path, number) in self.wanted
        return region

    def known(self, term: Term) -> Any:
        """Return the value of `term` under the project's own values."""
        self.world.steps.left = 2000
        with suppress(OutOfSteps):
            return self.world.value(term)
        return UNKNOWN


def _values(keys: tuple[str, ...]) -> Term:
    term = Term("input", data=("Values",))
    for key in keys:
        term = get(term, const(key))
    return term


def _map(**fields: Term) -> Term:
    return Term("dict", tuple(part for key, term in fields.items() for part in (const(key), term)))


@lru_cache(maxsize=4096)
def _included(text: str) -> frozenset[str]:
    return frozenset(name for _, name in names_after(text, "include", "template"))


@lru_cache(maxsize=4096)
def _computes_an_include(text: str) -> bool:
    """Return whether a template includes by a name that is no constant."""
    return _COMPUTED.search(_code(text)) is not None


@lru_cache(maxsize=4096)
def _can_refuse(text: str) -> bool:
    """Return whether a template calls ``fail`` or ``required``."""
    return _REFUSES.search(_code(text)) is not None


def _code(text: str) -> str:
    return "\n".join(action.code for action in scan(text))
