"""Each step of a package is carried over, is known to change no chart, or is an error."""

import pytest
import yaml

from chartquilt.base.errors import UsageError
from chartquilt.project.project import load_project
from chartquilt.sources.arrange import arrangement
from chartquilt.starlingx.adopt.application import adopt
from support import apps
from support.cli import write

RULES = "lamp-helm/debian/deb_folder/rules"
MAKEFILE = "lamp-helm/src/Makefile"
META = "lamp-helm/debian/meta_data.yaml"
USUAL = """\
NAMES := $(notdir $(wildcard */))
$(NAMES):
\t@if [ -d $@ ]; then $(MAKE) pack-$@; fi
check-%:
\tif [ -f $*/Makefile ]; then make -C $*; fi
\tif grep -q dependencies $*/Chart.yaml; then helm dep up $*; fi
pack-%: check-%
\thelm package --version $(V) $*
tidy:
\t./tidy.sh
"""
CHART = {"Chart.yaml": apps.chart_yaml("lamp"), "files/a.txt": "a", "files/b.txt": "b"}


def rules(*steps):
    """The steps start on line 3."""
    return "TO = usr/lib/helm\noverride_dh_auto_build:\n" + "".join(f"\t{one}\n" for one in steps)


def adopted(folder, changes, flavour=None, **settings):
    files = {
        "app/debian/meta_data.yaml": "src_path: src",
        "app/src/manifests/kustomization.yaml": "resources: []",
        META: "src_path: src",
        RULES: rules("make V=1.2.3 lamp"),
        MAKEFILE: USUAL,
        "lamp-helm/src/new.txt": "new",
        **{f"lamp-helm/src/lamp/{path}": text for path, text in CHART.items()},
    }
    write(folder, {path: text.encode() for path, text in (files | changes).items()})
    config = yaml.safe_load(adopt(folder, folder, flavour=flavour).text) | settings
    write(folder, {"chartquilt.yaml": yaml.safe_dump(config)})
    return load_project(str(folder))


def listed(project):
    return [(fault.file, fault.line) for fault in project.debian_faults]


def chart_files(project):
    """The texts below the chart's files/, by name."""
    source = project.config.sources["lamp-helm"]
    tree = arrangement(project, "lamp-helm").apply(project.read_folder(source.path, ())).tree
    prefix = f"{source.charts[0]}/files/"
    return {p.removeprefix(prefix): tree[p].data.decode() for p in tree if p.startswith(prefix)}


def test_the_makefiles_steps_are_carried_over(tmp_path):
    makefile = USUAL + "lamp: more\nmore:\n\tcp new.txt lamp/files/\n"
    project = adopted(tmp_path, {MAKEFILE: makefile})
    assert chart_files(project) == {"a.txt": "a", "b.txt": "b", "new.txt": "new"}
    assert (project.config.sources["lamp-helm"].version, listed(project)) == ("1.2.3", [])


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({RULES: rules("make tidy", "make V=1 lamp")}, (MAKEFILE, 10)),
        ({MAKEFILE: "include more.mk\n" + USUAL}, (MAKEFILE, 1)),
        ({MAKEFILE: "A := $(shell rm lamp/x)\n" + USUAL}, (MAKEFILE, 1)),
        ({"lamp-helm/src/lamp/Makefile": ""}, (MAKEFILE, 5)),
        ({RULES: rules("make V=1 lamp") + "override_dh_auto_configure:\n\t./a\n"}, (RULES, 5)),
        ({RULES: rules() + "override_dh_install:\n\t./a\n\tmake V=1 lamp\n"}, (RULES, 4)),
        ({RULES: rules("mv lamp/a.b lamp/c.d", "cp x.y lamp/a.b", "make V=1 lamp")}, (RULES, 4)),
        ({RULES: rules("sort -o lamp/a lamp/a", "make V=1 lamp")}, (RULES, 3)),
        ({META: "src_path: src\ndl_hook: hook\n"}, (META, 2)),
        (
            {"lamp-helm/debian/deb_patches/series": "a\n"},
            ("lamp-helm/debian/deb_patches/series", 1),
        ),
    ],
)
def test_a_step_that_may_change_a_chart_is_listed_where_it_stands(tmp_path, changes, place):
    assert listed(adopted(tmp_path, changes)) == [place]


@pytest.mark.parametrize(
    "step",
    [
        "date > stamp",
        "helm template lamp > /dev/null 2>&1",
        "sed -i s/a/b/ new.txt",
        "find . -name '*.yaml' | sort",
        "if [ -d lamp ]; then echo yes; else exit 1; fi",
        "rm -f *.tgz",
        "$(info building)",
    ],
)
def test_a_step_that_changes_no_chart_is_not_listed(tmp_path, step):
    project = adopted(tmp_path, {RULES: rules(step, "make V=1 lamp")})
    assert (listed(project), chart_files(project)) == ([], {"a.txt": "a", "b.txt": "b"})


@pytest.mark.parametrize(
    ("steps", "files"),
    [
        (["rm lamp/files/a.txt", "cp new.txt lamp/files/a.txt"], {"a.txt": "new", "b.txt": "b"}),
        (
            ["rm more/c.txt", "mv more/d.txt more/e.txt", "cp more/* lamp/files"],
            {"a.txt": "a", "b.txt": "b", "e.txt": "d"},
        ),
    ],
)
def test_moves_give_the_files_that_the_shell_would(tmp_path, steps, files):
    more = {"lamp-helm/src/more/c.txt": "c", "lamp-helm/src/more/d.txt": "d"}
    project = adopted(tmp_path, {RULES: rules(*steps, "make V=1 lamp"), **more})
    assert (listed(project), chart_files(project)) == ([], files)


def test_a_folder_of_src_files_lies_over_the_sources_own(tmp_path):
    changes = {
        META: "src_path: src\nsrc_files: [over/lamp]",
        "lamp-helm/over/lamp/files/b.txt": "2",
    }
    assert chart_files(adopted(tmp_path, changes)) == {"a.txt": "a", "b.txt": "2"}


def test_a_folder_that_is_copied_back_to_its_place_needs_no_setting(tmp_path):
    changes = {
        META: "src_path: src\nsrc_files: [src/lamp/files/]",
        RULES: rules("mkdir -p lamp", "cp -r files/ lamp", "make V=1 lamp"),
    }
    assert adopted(tmp_path, changes).config.sources["lamp-helm"].copy == {}


def test_a_patch_to_one_of_src_files_is_listed(tmp_path):
    series = "lamp-helm/debian/deb_folder/patches/series"
    changes = {
        META: "src_path: src\nsrc_files: [own.txt]",
        "lamp-helm/own.txt": "a\n",
        series: "chart.patch\nown.patch\n",
        series.replace("series", "chart.patch"): apps.patch(
            "lamp/files/a.txt", "a\n", "b\n"
        ).decode(),
        series.replace("series", "own.patch"): apps.patch("own.txt", "a\n", "b\n").decode(),
    }
    assert listed(adopted(tmp_path, changes)) == [(series, 2)]


def test_only_a_waiver_that_names_the_very_step_accepts_it(tmp_path):
    waivers = [
        {"rule": "debian", "reason": "all"},
        {"rule": "debian", "step": "./*", "reason": "a glob"},
        {"rule": "debian", "step": "./one.sh", "reason": "done by a patch"},
    ]
    adopted(tmp_path, {RULES: rules("./one.sh", "./two.sh", "make V=1.0.0 lamp")}, waivers=waivers)
    (found,) = apps.findings(tmp_path, "debian")
    assert (found.severity, found.edit.file, found.edit.line) == ("error", RULES, 4)
    assert '{rule: debian, step: "./two.sh", reason: WHY}' in found.message


def test_a_source_that_was_copied_is_told_what_it_lacks(tmp_path):
    copied = {"lamp-helm": {"path": "lamp-helm/src", "charts": ["lamp"]}}
    changes = {RULES: rules("./one.sh", "cp new.txt lamp/files", "make V=1 lamp")}
    lacking, step = adopted(tmp_path, changes, sources=copied).debian_faults
    assert "has no copy for lamp/files/new.txt" in lacking.message
    assert step.step == "./one.sh"


def test_a_flavour_picks_the_packages_and_settles_the_codename(tmp_path):
    changes = {
        "app/debian/trixie/meta_data.yaml": "src_path: src",
        "app/debian/bullseye/meta_data.yaml": "src_path: src",
        RULES: rules("sed -i s/@OS_CODENAME@/$(OS_CODENAME)/ lamp/values.yaml", "make V=1 lamp"),
    }
    config = adopted(tmp_path, changes, "bullseye").config
    assert config.app.debian == "app/debian/bullseye"
    assert config.tokens == {"@OS_CODENAME@": "bullseye"}
    with pytest.raises(UsageError, match="--flavour takes bullseye, trixie; not 'trixy'"):
        adopted(tmp_path, changes, "trixy")
