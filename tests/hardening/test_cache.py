"""The cache changes nothing but time."""

import random

import pytest

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.running import running
from chartquilt.yaml import read as yamlread
from support import apps
from support.cli import chartquilt, write

WEB = "charts/web/templates"
HELPER, COLOUR = "lib/templates/_colour.tpl", '{{ define "colour" }}red{{ end }}\n'
NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: demo\n  labels: {round: r%d}\n"


def configure(folder, change):
    config = yamlread.load((folder / "chartquilt.yaml").read_bytes(), "")
    change(config)
    write(folder, {"chartquilt.yaml": apps.as_text(config)})


def add_patch(folder, n):
    faulty = f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: p{n}\ndatum: {{}}\n"
    series = (folder / "patches/series").read_text() + f"{n}.patch\n"
    change = apps.patch(f"web/templates/p{n}.yaml", "", faulty)
    write(folder, {f"patches/{n}.patch": change, "patches/series": series})


def prepend(path, text):
    return lambda folder, _: write(folder, {path: text + (folder / path).read_bytes()})


def setting(change):
    return lambda folder, n: configure(folder, lambda config: change(config, n))


def own_template(folder, n):
    write(folder, {"templates/namespace.yaml.j2": NAMESPACE % n})
    configure(folder, lambda config: config.update(templates="templates"))


def profile(folder, n):
    write(folder, {"p.yaml": f"a: 1\na: {n}\n" if n % 2 else "a: 1\n"})
    configure(folder, lambda config: config.update(profiles={"p": {"web": "p.yaml"}}))


def edit_hunk(folder, n):
    data = (folder / "patches/size.patch").read_bytes()
    write(folder, {"patches/size.patch": data.replace(b"+size: b", b"+size: b%d" % n)})


def reverse_series(folder, _):
    lines = (folder / "patches/series").read_text().splitlines(keepends=True)
    write(folder, {"patches/series": "".join(reversed(lines))})


def library_patch(folder, n):
    change = apps.patch(HELPER, COLOUR, COLOUR.replace("red", f"red{n}"))
    write(folder, {"patches/colour.patch": change})


def drop_patch(folder, _):
    series = (folder / "patches/series").read_text()
    write(folder, {"patches/series": series.replace("colour.patch\n", "")})


def with_library(folder):
    """A patched library reaches a ConfigMap of db, and through its hash a Deployment."""
    user = {"envFrom": [{"configMapRef": {"name": "colour"}}]}
    data = 'data: {colour: {{ include "colour" . }} }\n'
    files = {
        "charts/lib/Chart.yaml": apps.chart_yaml("lib", type="library"),
        f"charts/{HELPER}": COLOUR,
        "charts/db/Chart.yaml": apps.chart_yaml("db", "lib"),
        "charts/db/templates/c.yaml": apps.as_text(apps.obj("ConfigMap", "colour")) + data.encode(),
        "charts/db/templates/d.yaml": apps.as_text(
            apps.workload("Deployment", "d", container=user)
        ),
        "patches/series": (folder / "patches/series").read_text() + "colour.patch\n",
    }
    library_patch(write(folder, files), -1)
    configure(folder, lambda config: config["releases"]["db"].update(configHash=True))


EDITS = [
    add_patch,
    edit_hunk,
    reverse_series,
    library_patch,
    drop_patch,
    own_template,
    profile,
    lambda folder, n: write(folder, {f"patches/unlisted{n}.patch": "x"}),
    lambda folder, n: write(folder, {"values/web.yaml": f"site: s{n}\nleft: x-@T{n}@\n"}),
    lambda folder, n: write(folder, {f"{WEB}/b.yaml": apps.as_text(apps.obj("Secret", f"S{n}"))}),
    lambda folder, n: write(folder, {"meta.yaml": f"disabled_charts: {['web'] * (n % 2)}\n"}),
    prepend("patches/size.patch", b"One more line of message\n"),
    prepend("values/web.yaml", b"# Moves each line down\n"),
    prepend("chartquilt.yaml", b"# Moves each line down\n"),
    setting(lambda config, n: config["tokens"].update({"@OS@": f"os{n}"})),
    setting(lambda config, n: config.update(target={"helm": 3})),
    setting(lambda config, n: config.update(target={"helm": 4, "kubernetes": "1.30"})),
    setting(lambda config, n: config.update(waivers=[{"rule": "schema", "reason": f"r{n}"}])),
    setting(lambda config, n: config["releases"]["web"].update(podLabels={"n": str(n)})),
    setting(lambda config, n: config["sources"]["upstream"].update(version=f"2.0.{n}")),
]


def result(folder):
    workspace = apps.workspace(folder)
    return apps.packed(workspace.build), workspace.report()


@pytest.mark.parametrize("seed", [1, 2])
def test_after_any_edits_a_cached_build_equals_an_uncached_one(
    project, tmp_path, monkeypatch, seed
):
    edits = random.Random(seed).sample(EDITS, len(EDITS))
    with_library(project)
    seen = [result(project)]
    for number, edit in enumerate(edits):
        edit(project, number)
        seen.append(result(project))
        with monkeypatch.context() as patch:
            patch.setenv("CHARTQUILT_CACHE", str(tmp_path / f"cache{number}"))
            assert result(project) == seen[-1], number
    assert len({report for _, report in seen}) > 5
    assert len({tarball for tarball, _ in seen}) > 5


def test_damaged_entries_are_never_believed(project, empty_cache):
    add_patch(project, 1)
    wanted, chance = result(project), random.Random(1)
    entries = sorted((empty_cache / "entries").glob("*/*"))
    contents = [entry.read_bytes() for entry in entries]
    for entry, data in zip(entries, contents, strict=True):
        at = chance.randrange(len(data))
        flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        entry.write_bytes(chance.choice([b"", data[:at], flipped, chance.choice(contents)]))
    assert result(project) == wanted


def test_a_failure_is_not_cached_past_its_cause(project):
    good = (project / "patches/size.patch").read_bytes()
    wanted = result(project)
    write(project, {"patches/size.patch": good.replace(b"-size: a", b"-size: z")})
    with pytest.raises(ChartquiltError, match="does not apply"):
        result(project)
    write(project, {"patches/size.patch": good})
    assert result(project) == wanted


def test_a_wrong_bound_is_refused_before_any_work(project):
    result = chartquilt(project, "build-helm-charts", env={"CHARTQUILT_CACHE_MIB": "1G"}, status=2)
    assert "must be a whole number" in result.stderr
    assert not (project / "build").exists()


def test_a_run_that_fails_keeps_the_bound_too(project, empty_cache):
    write(project, {"charts/web/values.yaml": "size: z\n"})
    chartquilt(project, "build-helm-charts", env={"CHARTQUILT_CACHE_MIB": 0}, status=1)
    assert list(empty_cache.glob("entries/*/*")) == []


def test_only_its_owner_reads_the_cache_be_it_new_or_found_open(empty_cache):
    entries = empty_cache / "entries"
    cache.put("name", b"password")
    assert entries.stat().st_mode & 0o777 == 0o700
    entries.chmod(0o755)
    with running({}):
        assert cache.get("name") == b"password"
    assert entries.stat().st_mode & 0o777 == 0o700
