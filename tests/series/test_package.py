import re
from textwrap import dedent

import pytest

from chartquilt.debian.upversion import next_version
from chartquilt.project.project import load_project
from chartquilt.series.layout import home_of
from support import debian
from support.cli import chartquilt, commit_all, write
from support.debian import CHANGELOG, CONFIG, META, source_of

SIGNER = {"DEBFULLNAME": "chartquilt tests", "DEBEMAIL": "tests@chartquilt.invalid"}
NEW = debian.url("2.6.1")


def rebase(root, *flags, status=0):
    offline = "--offline", "--mirror", "../mirror"
    return chartquilt(root, "patch.rebase", *flags, *offline, env=SIGNER, status=status)


@pytest.mark.parametrize("config", [CONFIG, debian.copied_config()], ids=["keys", "copies"])
def test_the_package_moves_with_the_series(tmp_path, config):
    root = debian.application(tmp_path, config)
    assert "still stamps" not in rebase(root, "--to", NEW).stderr
    assert (root / META).read_text() == dedent(debian.pinned("2.6.1")[META]).lstrip("\n")
    assert re.fullmatch(
        r"lamp-helm \(2\.6-1\) unstable; urgency=low\n\n  \* Move to upstream 2\.6\.1\.\n\n"
        r" -- chartquilt tests <tests@chartquilt\.invalid>  \w+, .* [+-]\d{4}\n\n"
        r"lamp-helm \(2\.5-0\) unstable; urgency=low\n",
        (root / CHANGELOG).read_text(),
    )
    assert (source_of(root).archive, source_of(root).version) == (NEW, "2.6.1+STX.3")
    assert load_project(str(root)).debian_faults == ()


def test_a_dry_run_leaves_the_package(tmp_path):
    root = debian.application(tmp_path)
    rebase(root, "--to", NEW, "--dry-run")
    assert source_of(root).version == "2.5.0+STX.3"


@pytest.mark.parametrize(("counted", "warns"), [(debian.SERIES, True), (debian.DEBIAN, False)])
def test_a_revision_that_counts_no_changed_file_is_warned_of(tmp_path, counted, warns):
    own = f"    version: 1.0.{{revision}}\n    revision: {{commits: [{{path: {counted}}}]}}\n"
    root = debian.application(tmp_path, CONFIG + own)
    commit_all(root)
    assert ("still stamps version" in rebase(root, "--to", NEW).stderr) == warns


def test_a_version_that_moved_with_the_pin_is_not_warned_of(tmp_path):
    root = debian.application(tmp_path)
    commit_all(root)
    write(root, debian.pinned("2.6.1"))
    assert "still stamps" not in rebase(root, "--from", "HEAD").stderr


def test_an_archive_that_the_mirror_lacks_is_named(tmp_path):
    result = rebase(debian.application(tmp_path), "--to", debian.url("3.0.0"), status=1)
    assert "put it as v3.0.0.tgz in a folder for --mirror" in result.stderr


def test_a_first_patch_goes_where_the_debian_build_finds_it(tmp_path):
    root = write(debian.application(tmp_path), {debian.SERIES: None})
    assert home_of(load_project(str(root)), "lamp-helm") == root / debian.SERIES


@pytest.mark.parametrize(
    ("current", "old", "new", "expected"),
    [
        ("4.14-3", "4.14.3", "4.15.1", "4.15-1"),
        ("1.18.3-1", "v1.18.3", "v1.19.0", "1.19.0-1"),
        ("26.02.0-1", "26.02.0", "26.06.0", "26.06.0-1"),
        ("26.2-0", "26.02.0", "26.06.1", "26.6-1"),
        ("2.5-0", "2.5", "2.5.1", "2.5-1"),
        ("2.5-0", "", "2.6.0", "2.6-0"),
        ("1.0-9", "0.3.0", "0.4.0", "1.0-10"),
        ("1.0-0", "", "", "1.0-1"),
    ],
)
def test_the_debian_version_follows_upstream_in_its_own_form(current, old, new, expected):
    assert next_version(current, [(old, new)]) == expected


def test_a_rebase_tells_of_uncommitted_changes_once(tmp_path):
    root = debian.application(tmp_path)
    write(root, {META: (root / META).read_text().replace("stx_patch: 3", "PKG_GITREVCOUNT: true")})
    commit_all(root)
    write(root, {f"{debian.DEBIAN}/notes.txt": "To do.\n"})
    assert rebase(root, "--to", NEW).stderr.count("includes 1 uncommitted change") == 1
