"""Attribution where the series does not render in the middle."""

import json

import pytest

from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from support import apps

LATE = 'late: {{ include "late" . }}'
HELPER = '{{ define "late" }}here{{ end }}\n'


def config_map(name, *lines):
    head = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n"
    return head + "".join(f"  {line}\n" for line in lines)


def edit(chart, name, before, after):
    old = config_map(name, *before) if before else ""
    return apps.patch(f"{chart}/templates/{name}.yaml", old, config_map(name, *after))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    patches = [
        edit("web", "weak", ["a: a", "gap: g", "b: a"], ["a: a", "gap: g", "b: a", LATE]),
        edit("web", "sound", ["x: a"], ["x: b"]),
        edit("web", "added", [], ["y: a"]),
        edit("web", "sound", ["x: b"], ["x: c"]),
        edit("web", "weak", ["a: a", "gap: g", "b: a", LATE], ["a: b", "gap: g", "b: a", LATE]),
        apps.patch("web/templates/_late.tpl", "", HELPER),
        edit("knot", "c", ["a: a"], ["a: b", LATE]),
        edit("knot", "c", ["a: b", LATE], ["a: c", LATE]),
        apps.patch("knot/templates/_late.tpl", "", HELPER),
        apps.patch("web/README.md", "", "Notes\n") + apps.patch("off/README.md", "", "Notes\n"),
    ]
    charts = {
        "web": {
            "templates/weak.yaml": config_map("weak", "a: a", "gap: g", "b: a"),
            "templates/sound.yaml": config_map("sound", "x: a"),
        },
        "knot": {"templates/c.yaml": config_map("c", "a: a")},
        "off": {"templates/c.yaml": config_map("c", 'x: {{ fail "no luck" }}')},
    }
    files = {f"patches/{n:02}.patch": text for n, text in enumerate(patches, 1)}
    folder = apps.project(tmp_path_factory.mktemp("broken"), charts, files)
    (folder / "metadata.yaml").write_text("disabled_charts: [off]\n".replace("off", '"off"'))
    config = folder / "chartquilt.yaml"
    config.write_text(
        config.read_text().replace("  version:", "  metadata: metadata.yaml\n  version:", 1)
    )
    return folder


@pytest.fixture(scope="module")
def result(project):
    return review(str(project), DiffRequest())


def fields(changes, release):
    return {
        f"{change.object[10:]}.{field.path[5:]}": (
            [name[:2] for name in field.patches],
            field.uncertain,
        )
        for change in changes
        for field in change.fields
        if change.release == release and field.path.startswith("data.")
    }


def test_each_field_names_only_the_patches_that_changed_it(result):
    assert fields(result.changes, "web") == {
        "added.y": (["03"], False),
        "sound.x": (["02", "04"], False),
        "weak.a": (["05"], False),
        "weak.late": (["01"], False),
    }


def test_a_patchs_own_page_has_only_its_own_fields(result):
    own = {patch.name[:2]: list(fields(patch.changes, "web")) for patch in result.patches[:6]}
    assert own == {
        "01": ["weak.late"],
        "02": ["sound.x"],
        "03": ["added.y"],
        "04": ["sound.x"],
        "05": ["weak.a"],
        "06": [],
    }


def test_what_no_experiment_explains_is_labelled_and_counted_in_every_format(result):
    assert fields(result.changes, "knot")["c.late"] == (["07", "09"], True)
    for format in ("text", "markdown", "html"):
        assert "2 of 9 fields" in formats.write(result, format)
    assert "ConfigMap/c  (uncertain: 07.patch" in formats.write(result, "text")
    changes = json.loads(formats.write(result, "json"))["changes"]
    assert {c["release"] for c in changes for f in c["fields"] if f.get("uncertain")} == {"knot"}


def test_a_disabled_release_that_does_not_render_leaves_no_effect_unknown(result):
    last = result.patches[-1]
    assert (last.effect, last.note) == ("none", "not judged in off, disabled and not rendering")


@pytest.mark.parametrize(
    ("patch", "expected", "how"),
    [("05", "weak.a", "the finished series"), ("02", "sound.x", "without templates/weak.yaml")],
)
def test_one_patch_alone_shows_its_changes_though_its_place_does_not_render(
    project, patch, expected, how
):
    result = review(str(project), DiffRequest(patch=patch))
    assert fields(result.changes, "web") == {expected: ([patch], False)}
    assert all(one.compared and how in one.note for one in result.unrendered)


def test_an_idle_patch_within_a_broken_run_has_no_effect_and_a_reason(tmp_path):
    patches = [
        edit("web", "weak", ["a: a"], ["a: a", LATE]),
        apps.patch("web/values.yaml", "spare: 1\n", "spare: 2\n"),
        apps.patch("web/values.yaml", "spare: 2\n", "spare: 3\n"),
        apps.patch("web/templates/_late.tpl", "", HELPER),
    ]
    chart = {f"templates/{name}.yaml": config_map(name, "a: a") for name in ("weak", "sound")}
    files = {f"patches/{n}.patch": text for n, text in enumerate(patches, 1)}
    folder = apps.project(tmp_path, {"web": chart | {"values.yaml": "spare: 1\n"}}, files)
    patch = review(str(folder), DiffRequest()).patches[1]
    assert (patch.effect, patch.reasons[0].message) == ("none", "no object depends on spare")
