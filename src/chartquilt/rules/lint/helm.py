"""Real ``helm lint``, through the cache, with several charts to each process."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from chartquilt.base import cache, disk, parallel, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart, all_files, with_subcharts
from chartquilt.charts.read import LoadedChart, pack_for_helm
from chartquilt.charts.values_schema import local_schemas, with_local_schemas, without_schemas
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.helmtext import locations_in, setting_line
from chartquilt.render.template import with_values_files
from chartquilt.rules.lint.lasting_apis import without_lasting_apis
from chartquilt.tools import binaries
from chartquilt.tools.helm import run_helm
from chartquilt.tools.process import LimitError

# Starting Helm costs as much as linting a small chart, so one process takes several.
_BATCH = 16
_MESSAGE = re.compile(r"^(?=\[(?:INFO|WARNING|ERROR)\] |Error )", re.MULTILINE)
_DEPRECATED = re.compile(r"\[WARNING\] \S+: (\S+) (\w+) is deprecated in ")


@dataclass(frozen=True)
class Linted:
    """A chart, or a subchart at `prefix`."""

    prefix: str
    digest: str
    foreign_schema: bool


@dataclass(frozen=True)
class LintSettings:
    """How a chart will be installed. The default is Helm's own."""

    flags: tuple[str, ...] = ()
    values: bytes = b""
    values_files: tuple[str, ...] = ()
    skip_schema: bool = False


@dataclass(frozen=True)
class LintJob:
    chart: PackagedChart
    part: Linted
    settings: LintSettings = field(default_factory=LintSettings)


@dataclass(frozen=True)
class Complaint:
    member: str
    prefix: str
    message: str
    is_runaway: bool = False
    """Whether Helm did not finish, but was stopped at a limit."""

    @property
    def deprecated_api(self) -> tuple[str, str] | None:
        """The apiVersion and kind, if the complaint is that they are deprecated."""
        found = _DEPRECATED.match(self.message)
        return (found[1], found[2]) if found else None


def lintable_parts(chart: PackagedChart) -> list[Linted]:
    """Return the chart itself, and then each of its subcharts."""
    return chart.cached(_parts, list[Linted])


def run_lint(jobs: Sequence[LintJob], helm: int) -> list[list[Complaint]]:
    """Return what Helm objects to in each job."""
    version = binaries.helm(helm).version
    keys = [cache.key("lint", version, job.part.digest, job.settings) for job in jobs]
    known = {key: cache.recall(key, list[str]) for key in keys}
    todo = {key: job for key, job in zip(keys, jobs, strict=True) if known[key] is None}
    stopped: set[str] = set()

    def run(batch: list[str]) -> None:
        try:
            results = _lint([todo[key] for key in batch], helm)
        except LimitError as error:
            # Linting each chart again to find which it was would take as long again.
            others = [todo[key].chart.name for key in batch[1:]]
            together = f" (linted together with {', '.join(others)})" if others else ""
            known[batch[0]] = [f"[ERROR] {error.message}{together}"]
            stopped.add(batch[0])
            return
        for key, messages in zip(batch, results, strict=True):
            cache.remember(key, messages)
            known[key] = messages

    parallel.in_threads(run, _batches(todo), "linting charts")
    return [
        [
            Complaint(job.chart.member, job.part.prefix, m, key in stopped)
            for m in _without_repeats(known[key] or [])
        ]
        for key, job in zip(keys, jobs, strict=True)
    ]


def lint_finding(chart: PackagedChart, complaint: Complaint, release: str | None) -> Finding:
    prefix, message = complaint.prefix, complaint.message
    text = re.sub(r"^(\[\w+\]|Error) (: )?", "", message)
    named = re.match(r"(Chart\.yaml|values\.yaml|values\.schema\.json):", text)
    file = prefix + (named[1] if named else "Chart.yaml")
    locations = locations_in(text, chart, prefix)
    return Finding(
        f"helm lint {chart.name}/{prefix}".rstrip("/") + f": {text}",
        severity="warning" if message.startswith("[WARNING]") else "error",
        release=release,
        locations=locations or (Location(chart.member, setting_line(text, chart, file), file),),
        symptom="runaway" if complaint.is_runaway else None,
    )


def _batches(jobs: dict[str, LintJob]) -> list[list[str]]:
    """Divide the jobs' keys among Helm processes. The jobs of one process share their settings."""
    groups: dict[LintSettings, list[str]] = {}
    for key in sorted(jobs, key=lambda key: -len(jobs[key].chart.data)):
        groups.setdefault(jobs[key].settings, []).append(key)
    batches = []
    for keys in groups.values():
        count = min(len(keys), max(settings.current().jobs, math.ceil(len(keys) / _BATCH)))
        batches += [keys[start::count] for start in range(count)]
    return batches


def _without_repeats(messages: list[str]) -> list[str]:
    """Keep only the first complaint of a values.yaml that does not load; each linter makes one."""
    signs = ("values.yaml: unable to parse YAML", "cannot load values.yaml")
    repeats = [message for message in messages if any(sign in message for sign in signs)][1:]
    return [message for message in messages if message not in repeats]


def _parts(chart: LoadedChart) -> list[Linted]:
    return [
        Linted(prefix, part.files.digest, bool(local_schemas(files)))
        for prefix, part in with_subcharts(chart)
        for files in [all_files(part)]
    ]


def _files(job: LintJob) -> tuple[str, Tree]:
    part, how = dict(with_subcharts(job.chart.loaded))[job.part.prefix], job.settings
    files = with_values_files(all_files(part), how.values_files)
    return part.name, without_schemas(files) if how.skip_schema else with_local_schemas(files)


def _whole(job: LintJob) -> bytes:
    """Return the archive of the job's chart, with nothing hidden from Helm."""
    how = job.settings
    if not (job.part.prefix or job.part.foreign_schema or how.values_files or how.skip_schema):
        return job.chart.data
    return pack_for_helm(*_files(job))


def _without_apis(job: LintJob) -> bytes | None:
    """Return the archive with its lasting APIs hidden, or None where there is none to hide."""
    name, files = _files(job)
    hidden = without_lasting_apis(files, job.settings.values)
    return None if hidden is files else pack_for_helm(name, hidden)


def _lint(batch: Sequence[LintJob], helm: int) -> list[list[str]]:
    """Lint with the lasting APIs hidden, and a chart with an error again as it is."""
    copies = [_without_apis(job) for job in batch]
    archives = [copy or _whole(job) for job, copy in zip(batch, copies, strict=True)]
    results = _messages(batch, archives, helm)
    for index, job in enumerate(batch):
        errors = (one for one in results[index] if not one.startswith("[WARNING]"))
        if copies[index] and any(errors):
            (results[index],) = _messages([job], [_whole(job)], helm)
    return results


def _messages(batch: Sequence[LintJob], archives: Sequence[bytes], helm: int) -> list[list[str]]:
    names, how = [f"./{index}.tgz" for index in range(len(batch))], batch[0].settings
    with disk.scratch() as folder:
        for name, archive in zip(names, archives, strict=True):
            (folder / name).write_bytes(archive)
        flags = list(how.flags)
        if how.values:
            (folder / "values.json").write_bytes(how.values)
            flags.append("--values=values.json")
        alone = batch[0].chart.digest if len(batch) == 1 and not batch[0].part.prefix else ""
        result = run_helm(helm, ["lint", *flags, *names], folder, chart=alone)
        output = re.sub(rf"\S*{re.escape(folder.name)}/[^/\s]+/", "", result.text)
    sections = re.split(r"^==> Linting \./\d+\.tgz\n", output, flags=re.MULTILINE)[1:]
    if len(sections) != len(batch):
        raise ChartquiltError("helm lint failed", details=result.stderr.splitlines()[-10:])
    return [_warnings_and_errors(section) for section in sections]


def _warnings_and_errors(section: str) -> list[str]:
    """Split what Helm prints for one chart into messages, each on one line."""
    messages = []
    for text in _MESSAGE.split(section):
        if text.strip() and not text.startswith(("[INFO]", "\n")):
            without_total = re.sub(r"\d+ chart\(s\) linted.*", "", text)
            messages.append(" ".join(without_total.split()))
    return messages
