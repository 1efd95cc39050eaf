"""What version 0.1.0 stored opens whole.

stored-0.1.0.tgz was written by that version: `shop` is the starter project with a git source, its
lock, its tarball and an open edit with one new commit. `moving` is the same project, stopped at a
conflict in a rebase to the branch `next`.
"""

import json
import tarfile
from pathlib import Path

import pytest

from support.cli import chartquilt, git

TARBALL = "build/shop-1.0-0.tgz"


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored-0.1.0.tgz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_the_config_and_lock_give_the_same_tarball(stored):
    shop = stored / "shop"
    tarball, lock = (shop / TARBALL).read_bytes(), (shop / "chartquilt.lock").read_bytes()
    assert "0 errors, 0 warnings" in chartquilt(shop, "validate", "--tarball", TARBALL).stdout
    changes = chartquilt(shop, "diff", "--old", TARBALL, "--format=json").stdout
    assert json.loads(changes)["changes"] == []
    (shop / TARBALL).unlink()
    chartquilt(shop, "build-helm-charts", "--locked", env={"SOURCE_DATE_EPOCH": 1700000000})
    assert (shop / TARBALL).read_bytes() == tarball
    assert (shop / "chartquilt.lock").read_bytes() == lock


def test_an_open_edit_is_saved(stored):
    patches = stored / "shop/patches"
    (first,) = patches.glob("*.patch")
    before = first.read_bytes()
    chartquilt(stored / "shop", "patch.save")
    assert first.read_bytes() == before
    assert "+Welcome." in (patches / "0002-Add-a-README.patch").read_text()


def test_an_open_rebase_is_finished(stored):
    project, work = stored / "moving", stored / "moving/build/edit/upstream"
    git(work, "checkout", "--theirs", "hello")
    git(work, "add", "hello")
    chartquilt(project, "patch.rebase", "--continue")
    assert "ref: next" in (project / "chartquilt.yaml").read_text()
    chartquilt(project, "build-helm-charts", "--locked")
