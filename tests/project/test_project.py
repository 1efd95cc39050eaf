from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies as st

from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.project.project import find_config, load_project, parse_project
from support.cli import ROOT, write

CLEAN = """\
app:
  name: café
  version: 1.10
sources:
  up:
    path: my charts
releases:
  nova:
    chart: nova
"""
EXAMPLE = (ROOT / "chartquilt.yaml").read_text(encoding="utf-8")


def parse(data):
    data = data.encode() if isinstance(data, str) else data
    return parse_project(data, Path("chartquilt.yaml")).config


def with_source(settings):
    return CLEAN.replace("path: my charts", settings)


def test_text_is_as_typed_and_a_spec_is_as_kustomize_reads_it():
    config = parse(
        CLEAN + "    podLabels: {on: no, 1e3: 010}\n    spec: {a: no, b: 010, 1.50: {c: false}}\n"
    )
    assert (config.app.version, config.namespace) == ("1.10", "café")
    assert config.releases["nova"].pod_labels == {"on": "no", "1e3": "010"}
    assert config.releases["nova"].spec == {"a": "no", "b": 8, "1.50": {"c": False}}


def test_anchors_and_empty_sections_are_read():
    config = parse(
        CLEAN.replace("nova:\n", "nova: &n\n")
        + "  api: {<<: *n, configHash: yes}\n  bare:\ntokens:"
    )
    assert (config.releases["api"].chart, config.releases["api"].config_hash) == ("nova", True)
    assert (config.releases["bare"].chart, config.tokens) == (None, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "chartquilt.yaml: the file is empty"),
        ("- a", ":1: the file must be a map"),
        (CLEAN + "---\na: 1", ":11: a second YAML document"),
        (CLEAN + "\tx: 1", ":10: not valid YAML"),
        (CLEAN.encode("latin-1"), ":2: byte 0xe9 is not valid UTF-8"),
        (CLEAN + "    dependson: []", ":10: releases.nova.dependson is an unknown key; did you"),
        (CLEAN + "zzz: 1", ":10: zzz is an unknown key; known here: format, output,"),
        (CLEAN + "    chart: b", ":10: releases.nova.chart stands twice"),
        (CLEAN.replace("  version: 1.10\n", ""), ":1: app.version is required"),
        (CLEAN.replace("1.10", ""), ":3: app.version must not be empty"),
        (CLEAN.replace("1.10", "[1]"), ":3: app.version must be a single value"),
        (CLEAN + "    dependsOn: a", ":10: releases.nova.dependsOn must be a list"),
        (CLEAN + "    configHash: 1", ":10: releases.nova.configHash must be true or false"),
        (CLEAN + "format: 2", ":10: format must be 1, not '2'"),
        (CLEAN + "target: {helm: 2}", ":10: target.helm must be 3 or 4"),
        (CLEAN + "target: {nodes: 0}", ":10: target.nodes must be a whole number of at least 1"),
        (CLEAN + "target: {kubernetes: new}", ":10: target.kubernetes cannot be 'new'. A Kube"),
        (CLEAN + "tokens: {'': a}", ":10: tokens has an empty key"),
        (CLEAN + "external: [ceph]", ":10: external[0] cannot be 'ceph'. Kind/name"),
        (CLEAN + "waivers:\n- rule: a", ":11: waivers[0].reason is required"),
        (CLEAN + "waivers: [{rule: a, reason: ' '}]", ":10: waivers[0].reason cannot be ' '"),
        (CLEAN + "  ../x: {}", ':10: releases["../x"] cannot be the name of a release\'s folder'),
        (CLEAN.partition("releases")[0], "releases or manifests is required"),
        (CLEAN.replace("  up:\n    path: my charts\n", ""), ":4: sources must name at least one"),
        (CLEAN.replace("up:", "a/b:"), ':5: sources["a/b"] needs a name of letters'),
        (with_source("fuzz: 1"), ":5: sources.up needs exactly one of path, git, archive and helm"),
        (with_source("{path: a, git: b}"), ":5: sources.up needs exactly one of"),
        (with_source("git: a"), ":5: sources.up.ref is required with git"),
        (with_source("{path: a, ref: b}"), ":6: sources.up.ref goes only with git"),
        (with_source("{archive: a, sha256: 12}"), ":6: sources.up.sha256 cannot be '12'"),
        (with_source("{path: a, fuzz: 4}"), "fuzz must be a whole number from 0 to 3"),
        (with_source('path: "a\\0"'), ":6: sources.up.path cannot be 'a\\x00'"),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_is_a_usage_error_with_its_line(text, message):
    with pytest.raises(UsageError) as raised:
        parse(text)
    assert message in str(raised.value)


def test_one_run_reports_every_mistake_in_the_order_of_the_file():
    with pytest.raises(UsageError, match=r"(?s):2: app.nmae is .*:10: format must be 1"):
        parse(CLEAN.replace("name", "nmae") + "format: 0")


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be-without-bom": CLEAN.encode("utf-16-be"),
    "no-final-newline": CLEAN.rstrip(),
    "trailing-spaces": CLEAN.replace("\n", " \t\n"),
    "markers-and-comments": f"# title\n---\n{CLEAN}...\n",
    "trailing-marker": f"{CLEAN}---\n",
    "indented": CLEAN.replace("  ", "    "),
}


@pytest.mark.parametrize("variant", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(variant):
    assert parse(SAVED[variant]) == parse(CLEAN)


def test_the_configuration_is_found_above_the_current_folder_or_by_name(tmp_path, monkeypatch):
    write(tmp_path, {"é a/chartquilt.yaml": CLEAN, "é a/deep/er/file": ""})
    file = tmp_path.resolve() / "é a/chartquilt.yaml"
    monkeypatch.chdir(file.parent / "deep/er")
    assert find_config() == find_config("../..") == find_config("../../chartquilt.yaml") == file
    with pytest.raises(UsageError, match="--config names absent"):
        load_project("absent")


def test_a_link_may_not_lead_outside_the_project(tmp_path):
    write(tmp_path, {"p/chartquilt.yaml": CLEAN, "outside": "text"})
    (tmp_path / "p/link").symlink_to("../outside")
    (tmp_path / "p/build").symlink_to("..")
    project = load_project(str(tmp_path / "p"))
    assert project.read("../outside", ("manifests",)) == b"text"
    with pytest.raises(UsageError, match="a symbolic link leads outside the project"):
        project.read("link", ("manifests",))
    with pytest.raises(ChartquiltError, match="output is not written through a symbolic link"):
        project.output("a.tgz")


def reads_or_is_refused(data):
    try:
        return parse(data).format == 1
    except UsageError as error:
        return "chartquilt.yaml" in str(error)


PIECES = [*"[]{}:,-?&*!|>'\"#%@`~ \t\n", "<<: ", "null", "&a ", "*a", "!!int ", "---\n", "\\ud800"]
KEYS = st.sampled_from(
    [
        *("format", "app", "target", "helm", "nodes", "flux", "spec", "path", "fuzz", "copy"),
        *("charts", "waivers", "rule", "reason", "external", "configHash", "sha256", "", 1.5, None),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, len(EXAMPLE)), st.integers(0, 9), st.sampled_from(PIECES)))
)
def test_no_slip_of_the_keyboard_gives_a_traceback(slips):
    text = EXAMPLE
    for place, length, piece in slips[:3]:
        text = text[:place] + piece + text[place + length :]
    assert reads_or_is_refused(text)


@settings(max_examples=300)
@given(st.sampled_from(["", "app", "sources.up", "releases.nova", "releases"]), KEYS, VALUES)
def test_no_value_of_any_shape_gives_a_traceback(section, key, value):
    data = place = yaml.safe_load(CLEAN)
    for step in filter(None, section.split(".")):
        place = place[step]
    place[key] = value
    assert reads_or_is_refused(yaml.safe_dump(data, sort_keys=False))
