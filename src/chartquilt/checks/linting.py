"""Real ``helm lint``, on every chart and subchart with its default values, as upload runs it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chartquilt.application import Application
from chartquilt.base import cache, disk, parallel, settings, tools
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.helm import run_helm, without_schemas
from chartquilt.charts.packaged import PackagedChart, all_files, with_subcharts
from chartquilt.charts.read import LoadedChart, pack

# Starting Helm costs as much as linting a small chart, so one process takes several.
_BATCH = 8
_MESSAGE = re.compile(r"^(?=\[(?:INFO|WARNING|ERROR)\] |Error )", re.MULTILINE)
_UNCHECKED = (
    "[WARNING] values.schema.json: refers to an address or file outside the chart, "
    "so values were not checked against it"
)


@dataclass(frozen=True)
class Linted:
    """A chart, or a subchart at `prefix`."""

    prefix: str
    digest: str
    foreign_schema: bool


@dataclass(frozen=True)
class Complaint:
    member: str
    prefix: str
    message: str


def lint_charts(application: Application, helm: int) -> list[Complaint]:
    """What Helm objects to. It needs no release, so it may begin before they are read."""
    key = cache.key("complaints", tools.helm(helm).version, application.digest)
    return cache.memo(key, list[Complaint], lambda: _lint_charts(application, helm))


def _lint_charts(application: Application, helm: int) -> list[Complaint]:
    has_plugins = any(path.startswith("plugins/") for path in application.files)
    parts = [
        (chart, part)
        for chart in application.charts
        if not chart.error
        for part in chart.cached(_parts, list[Linted])
        if not (has_plugins and "charts/helm-toolkit" in part.prefix)
    ]
    # A library chart is linted once, as a chart of its own where it is one.
    unique = {p.digest: (c, p) for c, p in sorted(parts, key=lambda pair: not pair[1].prefix)}
    messages = _messages(list(unique.values()), helm)
    return [
        Complaint(chart.member, part.prefix, message)
        for chart, part in unique.values()
        for message in _without_repeats(messages[part.digest])
    ]


def _without_repeats(messages: list[str]) -> list[str]:
    """Each of Helm's linters complains of a values.yaml that does not load; the first will do."""
    signs = ("values.yaml: unable to parse YAML", "cannot load values.yaml")
    repeats = [message for message in messages if any(sign in message for sign in signs)][1:]
    return [message for message in messages if message not in repeats]


def _parts(chart: LoadedChart) -> list[Linted]:
    return [
        Linted(prefix, part.files.digest, without_schemas(files) is not files)
        for prefix, part in with_subcharts(chart)
        for files in [all_files(part)]
    ]


def _messages(parts: Sequence[tuple[PackagedChart, Linted]], helm: int) -> dict[str, list[str]]:
    def key(part: Linted) -> str:
        return cache.key("lint", tools.helm(helm).version, part.digest)

    known = {part.digest: cache.recall(key(part), list[str]) for _, part in parts}
    todo = sorted((p for p in parts if known[p[1].digest] is None), key=lambda p: -len(p[0].data))
    count = min(len(todo), max(settings.current().jobs, -(-len(todo) // _BATCH)))
    batches = [todo[start::count] for start in range(count)]
    results = parallel.each(lambda batch: _lint(batch, helm), batches, "linting charts")
    for batch, result in zip(batches, results, strict=True):
        for (_, part), messages in zip(batch, result, strict=True):
            cache.remember(key(part), messages)
            known[part.digest] = messages
    return {digest: messages or [] for digest, messages in known.items()}


def _lint(batch: Sequence[tuple[PackagedChart, Linted]], helm: int) -> list[list[str]]:
    names = [f"./{index}.tgz" for index in range(len(batch))]
    with disk.scratch() as folder:
        for name, (chart, part) in zip(names, batch, strict=True):
            data = chart.data
            if part.prefix or part.foreign_schema:
                subchart = dict(with_subcharts(chart.loaded))[part.prefix]
                data = pack(subchart.name, without_schemas(all_files(subchart)), level=1)
            (folder / name).write_bytes(data)
        result = run_helm(helm, ["lint", *names], folder)
        output = re.sub(rf"\S*{re.escape(folder.name)}/[^/\s]+/", "", result.text)
    sections = re.split(r"^==> Linting \./\d+\.tgz\n", output, flags=re.MULTILINE)[1:]
    if len(sections) != len(batch):
        raise ChartquiltError("helm lint failed", details=result.stderr.splitlines()[-10:])
    return [
        [
            " ".join(re.sub(r"\d+ chart\(s\) linted.*", "", message).split())
            for message in _MESSAGE.split(section)
            if message.strip() and not message.startswith(("[INFO]", "\n"))
        ]
        + [_UNCHECKED] * part.foreign_schema
        for section, (_, part) in zip(sections, batch, strict=True)
    ]
