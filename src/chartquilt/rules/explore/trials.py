"""From a batch that reaches lines, make the further batches that a user's values would be."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from chartquilt.base.once import lazy
from chartquilt.coverage.explore import NOT_YAML, REFUSAL
from chartquilt.coverage.fitting import Fitter, Values, doubled, numbered, of_first_entries, part_of
from chartquilt.coverage.landings import Misfit
from chartquilt.coverage.model import Batch
from chartquilt.coverage.scenario import Scenario, mentions_invented, without
from chartquilt.rules.explore.bench import Bench
from chartquilt.yaml.data import dig, leaves

_MOST_SPLIT = 24
"""Of a batch that fails under fitting values, so many members are tried alone."""


@dataclass(frozen=True)
class Trial:
    """A batch to judge. Where Helm fails under it, the failure is the fault."""

    batch: Batch
    is_doubled: bool = False
    """Whether its invented maps and lists have a second entry."""


@dataclass
class Trials:
    """Makes the trials of one release."""

    bench: Bench
    skipped: list[Scenario] = field(default_factory=list)
    """The members that were not tried alone, though their batch failed."""

    def of(self, batch: Batch) -> Iterator[Trial]:
        """Yield `batch` as it is, under fitting values, and without its undefined switches."""
        yield Trial(batch)
        if mentions_invented(batch.scenario.values):
            yield from self._as_users_write(batch)
        defined = self._with_defined_switches(batch)
        if defined and not self.bench.render(defined.scenario).error:
            yield Trial(defined)

    @lazy
    def _fitter(self) -> Fitter:
        return Fitter(self.bench.plain.release)

    def _as_users_write(self, batch: Batch) -> Iterator[Trial]:
        unique = fitting = numbered(batch.scenario.values)
        has_misfits = bool(self._misfits(batch.scenario))
        if has_misfits:
            misfits = self._misfits(replace(batch.scenario, values=unique))
            fitting = self._fitter.fitted(unique, misfits)
        twice = doubled(fitting)
        if twice == unique and not has_misfits:
            return
        if not self._error(batch, twice):
            # A first entry that is glued to the line above lands in no field, but the second does.
            misfits = self._misfits(replace(batch.scenario, values=twice))
            fitting = self._fitter.fitted(fitting, of_first_entries(misfits, fitting, twice))
            twice = doubled(fitting)
        if not self._error(batch, twice):
            yield Trial(_with_values(batch, twice), twice != fitting)
        elif batch.members[1:]:
            members = [one for one in batch.members if mentions_invented(one.scenario.values)]
            self.skipped += [one.scenario for one in members[_MOST_SPLIT:]]
            for one in members[:_MOST_SPLIT]:
                alone = Batch(one.scenario, (one,), batch.opened)
                if not self.bench.render(one.scenario).error:
                    yield from self._as_users_write(alone)
        elif not (error := self._error(batch, fitting)):
            yield Trial(_with_values(batch, fitting))
            if not REFUSAL.search(self._error(batch, twice)):
                yield Trial(_with_values(batch, twice), is_doubled=True)
        elif NOT_YAML.search(error) and not self._error(batch, unique):
            # Any other failure says that the template takes this value in another form.
            yield Trial(_with_values(batch, fitting))

    def _misfits(self, scenario: Scenario) -> list[Misfit]:
        resources = self.bench.changed(scenario).resources
        return [one for resource in resources for one in self.bench.kinds.misfits(resource)]

    def _error(self, batch: Batch, values: Values) -> str:
        return self.bench.render(replace(batch.scenario, values=values)).error or ""

    def _with_defined_switches(self, batch: Batch) -> Batch | None:
        """Return `batch` without the members that need a switch which no values file has.

        A user does not know of such a switch, so it must not hide what the others lack.
        """
        known = self._fitter.known
        undefined = [
            path
            for path, value in leaves(batch.scenario.values)
            if value is True and dig(known, *path) is None
        ]
        members = [
            one
            for one in batch.members
            if not any(dig(one.scenario.values, *path) for path in undefined)
        ]
        if not members or not undefined:
            return None
        values = batch.scenario.values
        for path in undefined:
            values = without(values, path)
        return Batch(replace(batch.scenario, values=values), tuple(members), batch.opened)


def _with_values(batch: Batch, values: Values) -> Batch:
    """Return `batch` with `values` in place of its own, and each member with its part of them."""
    members = [
        replace(one, scenario=replace(one.scenario, values=part_of(values, one.scenario.values)))
        for one in batch.members
    ]
    return Batch(replace(batch.scenario, values=values), tuple(members), batch.opened)
