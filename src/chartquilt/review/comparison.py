"""Two sides under one profile: each release's states between them, its causes and its upgrade."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache as remembered, partial

from chartquilt.base import parallel, settings
from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.base.once import lazy
from chartquilt.checks.findings import Finding
from chartquilt.history import effects
from chartquilt.history.blame import blame_along
from chartquilt.history.broken import ComparedStates, compared_states
from chartquilt.history.causes import Cause, series_steps
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory, RenderedStep, render_states
from chartquilt.history.upgrading import objects_left_by
from chartquilt.kube import workloads
from chartquilt.kube.apis import Object
from chartquilt.kube.shape import plain
from chartquilt.masking.known import credentials_in
from chartquilt.masking.masker import Masker
from chartquilt.render.release import require_releases
from chartquilt.review.foresight import BlamedUpgrade, Foresight, as_helm_upgrades, upgrade_of
from chartquilt.review.mask import names_in_pod
from chartquilt.yaml.data import dig_map


class Comparison:
    """Each part is worked out when it is first needed. `releases` limits it to those."""

    def __init__(
        self,
        old: ProjectState,
        new: ProjectState,
        profile: str | None = None,
        releases: Sequence[str] = (),
        *,
        server: bool = False,
        show_secrets: bool = False,
    ) -> None:
        self.old, self.new, self.profile, self.releases = old, new, profile, releases
        self.server, self.show_secrets = server, show_secrets
        self.profiles = tuple(dict.fromkeys((*old.workspace.profiles, *new.workspace.profiles)))
        if self.profile is not None and self.profile not in self.profiles:
            hint = did_you_mean(self.profile, self.profiles)
            raise UsageError(f"there is no profile {self.profile!r}{hint}")
        self.names = list(new.releases(self.profile) | old.releases(self.profile))
        require_releases(releases, self.names)
        self.series_steps = series_steps(old, new)
        self.histories = self._histories(self.profile)
        self.changed_histories = [history for history in self.histories if history.steps]

    def _histories(self, profile: str | None) -> list[ReleaseHistory]:
        """Return the history of each release that was asked for, under `profile`."""
        wanted = self.releases or self.names
        return [self._history(name, profile) for name in self.names if name in wanted]

    def _history(self, name: str, profile: str | None) -> ReleaseHistory:
        return ReleaseHistory(name, self.old, self.new, self.series_steps, profile)

    @lazy
    def compared(self) -> dict[str, ComparedStates]:
        """The two states that are compared of each release that differs, by its name."""
        render_states(self.changed_histories)
        found = parallel.in_threads(
            compared_states, self.changed_histories, "comparing releases", extra=1
        )
        return {
            history.name: compared
            for history, compared in zip(self.changed_histories, found, strict=True)
        }

    @lazy
    def verdicts(self) -> dict[Cause, effects.Verdict]:
        """The effect of each patch that differs; with ``--release``, of each that reaches one."""
        histories = self.changed_histories
        causes = [step.cause for step in self.series_steps if step.cause.patch]
        if self.releases:
            causes = [cause for cause in causes if effects.reached(cause, histories)]
        if not causes:
            return {}
        other_profiles = []
        for profile in (None, *self.profiles):
            if profile != self.profile:
                pairs = zip(self._histories(profile), self.histories, strict=True)
                other_profiles.append([other for other, own in pairs if _ends_differ(other, own)])
        seen = {
            history.name: effects.effects_seen(history, self.compared[history.name].steps)
            for history in histories
        }
        return effects.judge_patches(causes, histories, other_profiles, seen)

    @lazy
    def steps(self) -> dict[str, list[RenderedStep]]:
        """The rendered steps of each release that differs, in the order of their causes.

        A patch whose effect shows only at the end of the series gets a further step for that.
        """
        indirect = [cause for cause, verdict in self.verdicts.items() if verdict.indirect]
        found = {}
        for history in self.changed_histories:
            compared = self.compared[history.name]
            steps = [self._without_idle_patches(step) for step in compared.steps]
            for cause in indirect:
                if compared.note or not history.number_of(cause):
                    continue
                step = effects.step_to_finished(cause, history)
                if step and not step.before.error:
                    steps.append(step)
            # The values and the manifest have no position in the series, and come after it.
            steps.sort(key=lambda step: step.causes[-1].position or len(self.series_steps))
            found[history.name] = steps
        return found

    def _without_idle_patches(self, step: RenderedStep) -> RenderedStep:
        """Return a step of several patches without those that have no effect anywhere."""
        idle = [c for c in step.causes if c in self.verdicts and self.verdicts[c].effect == "none"]
        causes = tuple(cause for cause in step.causes if cause not in idle)
        return replace(step, causes=causes or step.causes)

    @lazy
    def upgrades(self) -> list[BlamedUpgrade]:
        """Each release that differs, from the first state that renders."""
        return [
            upgrade_of(
                history, self.compared[history.name], blame_along(history, self.steps[history.name])
            )
            for history in self.changed_histories
        ]

    @lazy
    def future(self) -> Foresight:
        """The upgrade from the old side to the new."""
        cluster = remembered(self._old_objects)

        def upgrade(pair: tuple[ReleaseHistory, BlamedUpgrade]) -> BlamedUpgrade:
            history, as_installed = pair
            return as_helm_upgrades(as_installed, history, self.compared[history.name], cluster)

        pairs = list(zip(self.changed_histories, self.upgrades, strict=True))
        upgrades = parallel.in_threads(upgrade, pairs, "rendering upgrades", extra=1)
        return Foresight(self.old, self.new, self.profile, self.histories, upgrades, self.server)

    def upgrade_findings(self) -> list[Finding]:
        """Return the findings of the upgrade, masked."""
        findings = self.future.findings(all=not self.releases)
        return [replace(one, message=self.masker.text(one.message)) for one in findings]

    def _old_objects(self) -> list[Object]:
        starts = [self._history(name, self.profile).start for name in self.names]
        enabled = [
            one for one in starts if one.packaged and one.release and not one.release.disabled
        ]
        return list(objects_left_by(one.render() for one in enabled))

    @lazy
    def masker(self) -> Masker:
        """The run's masker, once it knows the credentials and the names of both sides."""
        if self.show_secrets:
            return Masker(active=False)
        masker = settings.run_state().masker
        _introduce(masker, self.histories, self.upgrades)
        return masker


def _ends_differ(one: ReleaseHistory, other: ReleaseHistory) -> bool:
    return (one.start.key, one.end.key) != (other.start.key, other.end.key)


def _introduce(
    masker: Masker, histories: Sequence[ReleaseHistory], upgrades: Sequence[BlamedUpgrade]
) -> None:
    """Tell `masker` the compared defaults and Secrets, and the names of the compared objects.

    It has seen the values and the manifests already, but not the defaults of an unpatched chart.
    """
    holders = []
    names = [history.name for history in histories]
    for history in histories:
        for state in (history.start, history.end):
            if state.packaged and not state.packaged.error:
                holders.append(state.packaged.defaults)
    for upgrade in upgrades:
        for key, body in (*upgrade.old.items(), *upgrade.new.items()):
            if key.kind == "Secret":
                # Shaping has decoded the data.
                holders.append({"kind": "Secret", "stringData": dig_map(body, "data")})
            names.append(key.name)
            names += names_in_pod(plain(workloads.pod_spec(body)))
    masker.learn(partial(credentials_in, holders))
    masker.learn_object_names(names)
