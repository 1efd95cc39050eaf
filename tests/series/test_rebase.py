import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.series import edit, rebase
from chartquilt.yaml import write as yamlwrite
from support import apps
from support.cli import chartquilt, commit_all, git, write
from support.servers import http_server

MAP, VALUES = "web/templates/map.yaml", "web/values.yaml"
ADJACENT = {MAP: ("a: '1'", "a: '5'")}
OVERLAPS = {VALUES: ("replicas: 1", "replicas: 5"), MAP: ("b: '1'", "b: '5'")}


def verdicts(summary):
    return [remark.verdict for remark in summary.remarks]


def test_pin_and_patches_change_together_and_the_rest_keeps_its_bytes(shop):
    shop.release(ADJACENT | {VALUES: ("replicas: 1", "replicas: 2")})
    before = shop.files()
    assert chartquilt(shop.root, "patch.rebase", "--to", "new").stdout.splitlines() == [
        "0001-replicas.patch: dropped, as upstream has taken it",
        "0002-data.patch: merged",
        f"  {MAP}: merged edits that touch but do not overlap",
        "changed patches/0002-data.patch",
        "removed patches/0001-replicas.patch",
        "changed patches/series",
        "changed chartquilt.yaml",
        "3 patches: 1 dropped, 1 merged, 1 clean",
    ]
    after = shop.files()
    assert after["chartquilt.yaml"] == before["chartquilt.yaml"].replace(b"old", b"new")
    assert after["patches/0003-notes.patch"] == before["patches/0003-notes.patch"]
    assert shop.patched()[MAP].data.endswith(b"a: '5'\n  b: '2'\n  c: '1'\n")


def archive(shop, folder, name="source"):
    return shop.root / shutil.make_archive(
        shop.root / f"{name}-{folder}", "gztar", shop.root, folder
    )


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def server(shop):
    with http_server(shop.root) as served:
        yield served.url


@pytest.mark.parametrize("remote", [False, True])
def test_archive_source_gets_the_new_address_and_digest(shop, server, remote):
    old, new = archive(shop, "old"), archive(shop, shop.release(ADJACENT))
    shop.configure("path: old", f"archive: {old.name}\n    sha256: '{sha256(old)}'")
    to = f"{server}/{new.name}" if remote else new.name
    shop.do(rebase.start, to)
    assert f"archive: {to}\n    sha256: '{sha256(new)}'".encode() in shop.files()["chartquilt.yaml"]
    assert b"a: '5'\n  b: '2'" in shop.patched()[MAP].data
    assert "chartquilt.lock" not in shop.files()


def test_git_source_is_locked_at_the_commit_where_the_rebase_began(shop):
    repository = shop.root / "old"
    first = commit_all(repository)
    shop.configure("path: old", f"git: old\n    ref: {first}")
    shop.release({VALUES: OVERLAPS[VALUES]}, "old")
    second = commit_all(repository)
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, "main")
    git(repository, "revert", "--no-edit", "HEAD")
    shop.do(rebase.resume, skip=True)
    assert b"ref: main" in shop.files()["chartquilt.yaml"]
    assert second.encode() in shop.files()["chartquilt.lock"]
    assert b"replicas: 5" in shop.patched()[VALUES].data


def test_helm_source_moves_to_another_chart_version(shop, server):
    shop.release(ADJACENT | {"web/Chart.yaml": ("1.0.0", "1.1.0")})
    entries = []
    for folder, version in (("old", "1.0.0"), ("new", "1.1.0")):
        shutil.make_archive(shop.root / folder, "gztar", shop.root / folder, "web")
        entries.append({"name": "web", "version": version, "urls": [f"{folder}.tar.gz"]})
    index = yamlwrite.dump({"apiVersion": "v1", "entries": {"web": entries}})
    series = (shop.root / "patches/series").read_text().replace(".patch", ".patch -p2")
    write(shop.root, {"index.yaml": index, "patches/series": series})
    shop.configure("path: old", f"helm: {server}\n    chart: web\n    chartVersion: 1.0.0")
    shop.do(rebase.start, "1.1.0")
    assert sha256(shop.root / "new.tar.gz").encode() in shop.files()["chartquilt.lock"]
    assert b"a: '5'\n  b: '2'" in shop.patched()["templates/map.yaml"].data


def test_dry_run_lists_every_conflict_and_changes_nothing(shop):
    shop.release(OVERLAPS)
    before = shop.files()
    output = chartquilt(shop.root, "patch.rebase", "--to", "new", "--dry-run", status=1).stdout
    assert output.splitlines()[::2] == [
        "0001-replicas.patch: conflict",
        "0002-data.patch: conflict",
        "3 patches: 2 conflict, 1 clean",
    ]
    assert (shop.files(), shop.work.exists()) == (before, False)


def test_project_is_untouched_until_the_last_conflict_is_resolved(shop):
    shop.release(OVERLAPS)
    before = shop.files()
    chartquilt(shop.root, "patch.rebase", "--to", "new", status=1)
    for job in (edit.save, edit.edit):
        with pytest.raises(ChartquiltError, match="is under way"):
            shop.do(job)
    write(shop.work, {VALUES: "image: app\nreplicas: 5\nreplicas: 6\nport: 80\n"})
    with pytest.raises(ChartquiltError, match="duplicate key replicas"):
        shop.do(rebase.resume)
    write(shop.work, {VALUES: "image: app\nreplicas: 6\nport: 80\n"})
    with pytest.raises(ChartquiltError, match=r"0002-data\.patch is in conflict"):
        shop.do(rebase.resume)
    assert shop.files() == before
    shop.git("checkout", "--theirs", MAP)
    shop.git("commit", "-a", "--no-edit")
    output = chartquilt(shop.root, "patch.rebase", "--continue").stdout
    assert output.endswith("3 patches: 2 resolved by you, 1 clean\n")
    assert shop.patched() == disk.read_folder(shop.work)
    assert b"replicas: 6" in shop.patched()[VALUES].data
    assert set(shop.files()) == set(before)
    assert not shop.do(edit.save).files


@pytest.mark.parametrize("editing", [False, True])
def test_abort_restores_everything(shop, editing):
    shop.release(OVERLAPS)
    if editing:
        shop.do(edit.edit)
    before = shop.files()
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, "new")
    shop.do(rebase.abort)
    assert (shop.files(), shop.work.exists()) == (before, editing)
    assert not editing or disk.read_folder(shop.work) == shop.patched()
    with pytest.raises(UsageError, match="no rebase"):
        shop.do(rebase.resume)


def test_file_that_upstream_deleted_waits_for_a_decision(shop):
    with pytest.raises(ChartquiltError, match="upstream deleted it"):
        shop.do(rebase.start, shop.release({MAP: None}))
    with pytest.raises(ChartquiltError, match="still in conflict"):
        shop.do(rebase.resume)
    shop.git("rm", MAP)
    shop.do(rebase.resume)
    assert MAP not in shop.patched()


def test_patch_follows_a_file_that_upstream_renamed(shop):
    moved = "web/templates/config.yaml"
    summary = shop.do(
        rebase.start, shop.release({MAP: None, moved: shop.upstream[MAP] + "  d: x\n"})
    )
    assert summary.remarks[1].details == (f"{moved}: upstream moved it from {MAP}",)
    assert shop.patched()[moved].data.endswith(b"b: '2'\n  c: '1'\n  d: x\n")


def test_patch_that_renames_a_file_takes_upstreams_edits_along(shop):
    shop.do(edit.edit)
    shop.git("mv", MAP, "web/templates/config.yaml")
    shop.commit({}, "Rename")
    shop.do(edit.save)
    shop.do(rebase.start, shop.release(ADJACENT))
    assert MAP not in shop.patched()
    assert b"a: '5'\n  b: '2'" in shop.patched()["web/templates/config.yaml"].data
    assert shop.patched() == disk.read_folder(shop.work)


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        (
            ("c: '1'\n", "c: '1'\n  {{ print \"k\" }}: x\n"),
            ("data:\n", "data:\n  k: z\n"),
            "duplicate key data.k",
        ),
        (("c: '1'", "c: {{ $v }}"), ("{{ $v := .Values.image }}\n", ""), "does not render"),
    ],
)
def test_merge_that_git_accepts_but_helm_or_flux_would_not_is_a_conflict(
    shop, make_shop, tmp_path, ours, theirs, cause
):
    files = shop.upstream | {MAP: "{{ $v := .Values.image }}\n" + shop.upstream[MAP]}
    edits = {"0001-a.patch": {MAP: ("name: web", "name: a")}, "0002-b.patch": {MAP: ours}}
    shop = make_shop(tmp_path / "other", edits, files)
    with pytest.raises(ChartquiltError, match=rf"(?s)0002-b\.patch is in conflict.*{cause}"):
        shop.do(rebase.start, shop.release({MAP: theirs}))
    if "duplicate" in cause:
        shop.git("add", "-A")
        with pytest.raises(ChartquiltError, match="renders a key twice"):
            shop.do(rebase.resume)
        write(shop.work, {MAP: (shop.work / MAP).read_text().replace("  k: z\n", "")})
        shop.git("commit", "-a", "--amend", "--no-edit")
        assert verdicts(shop.do(rebase.resume)) == [rebase.MERGED, rebase.RESOLVED]


def test_patch_that_upstream_took_and_then_changed_is_pointed_out(shop, make_shop, tmp_path):
    added = "".join(f"  key{n}: value\n" for n in range(4))
    shop = make_shop(
        tmp_path / "other", {"0001-a.patch": {MAP: ("data:\n", f"data:\n{added}  x: a\n")}}
    )
    summary = shop.do(rebase.preview, shop.release({MAP: ("data:\n", f"data:\n{added}  x: b\n")}))
    assert verdicts(summary) == [rebase.CONFLICT]
    assert "upstream seems to have taken this patch" in summary.remarks[0].details[-1]


def workload(name, labels=""):
    return yamlwrite.dump(apps.workload("Deployment", name)).replace(
        "\n      labels:\n", f"\n      labels:\n{labels}"
    )


@pytest.mark.parametrize("by_helper", [False, True])
def test_new_workload_that_a_patch_for_all_misses_is_drift(shop, make_shop, tmp_path, by_helper):
    helper, call = "web/templates/_labels.tpl", '{{ include "labels" . | indent 8 }}\n'
    files = shop.upstream | {helper: '{{- define "labels" }}\ntier: web\n{{- end }}\n'}
    files |= {f"web/templates/{name}.yaml": workload(name, call) for name in "ab"}
    edits = {f"web/templates/{name}.yaml": (call, f"{call}        team: x\n") for name in "ab"}
    edits = {helper: ("tier: web", "tier: web\nteam: x")} if by_helper else edits
    shop = make_shop(tmp_path / "other", {"0001-team.patch": edits}, files)
    new = {
        "web/templates/c.yaml": workload("c"),
        "web/templates/d.yaml": workload("d", "        team: x\n"),
    }
    (drift,) = shop.do(rebase.start, shop.release(new)).drift
    assert drift.startswith("0001-team.patch misses the new Deployment")
    assert ("Deployment/c" if by_helper else "web/templates/c.yaml") in drift


def test_override_that_upstream_no_longer_reads_is_drift(shop, make_shop, tmp_path):
    files = shop.upstream | {MAP: shop.upstream[MAP] + "  port: {{ .Values.port | quote }}\n"}
    shop = make_shop(tmp_path / "other", files=files)
    shop.configure("web: {}", "web: {values: web.yaml}")
    write(shop.root, {"web.yaml": "port: 8080\nlongDead: 1\n"})
    new = shop.release({MAP: (".Values.port", ".Values.listen"), VALUES: ("port", "listen")})
    (drift,) = shop.do(rebase.start, new).drift
    assert "1 override of web has died" in drift
    assert "reads port" in drift


@pytest.mark.parametrize(
    "flags", [[], ["--to", "nowhere"], ["--continue"], ["--abort"], ["--abort", "--continue"]]
)
def test_wrong_usage_is_status_2(shop, flags):
    assert "error: " in chartquilt(shop.root, "patch.rebase", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("version", "changes", "warns"),
    [("2.0.0", ADJACENT, True), ("2.0.0", {}, False), ("{version}+STX.1", ADJACENT, True)],
)
def test_version_that_stays_on_other_content_is_warned_of(shop, capsys, version, changes, warns):
    shop.configure("patches: ", f"version: '{version}'\n    patches: ")
    shop.do(rebase.start, shop.release(changes))
    assert ("still stamps version" in capsys.readouterr().err) == warns


def test_of_two_rebases_at_once_the_second_starts_from_the_first_one_s_result(shop):
    targets = [shop.release({MAP: ("a: '1'", f"a: '{name}'")}, name) for name in ("left", "right")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(chartquilt, shop.root, "patch.rebase", "--to"), targets))
    (last,) = [
        name for name in targets if f"path: {name}".encode() in shop.files()["chartquilt.yaml"]
    ]
    assert f"a: '{last}'\n  b: '2'".encode() in shop.patched()[MAP].data


def test_of_two_rebases_at_once_the_second_leaves_the_first_one_s_conflict_alone(shop):
    targets = [shop.release(OVERLAPS, name) for name in ("left", "right")]
    before = shop.files()
    with ThreadPoolExecutor() as pool:
        run = partial(chartquilt, shop.root, "patch.rebase", "--to", status=None)
        errors = dict(zip(targets, (done.stderr for done in pool.map(run, targets)), strict=True))
    first, second = sorted(targets, key=lambda name: "is in conflict" not in errors[name])
    assert "is in conflict" in errors[first]
    assert f"to {first} is under way" in errors[second]
    assert shop.files() == before


def test_earlier_patch_that_git_took_out_during_a_conflict_is_reported_as_dropped(shop):
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, shop.release({MAP: OVERLAPS[MAP]}))
    shop.git("reset", "--hard", "HEAD^")
    shop.commit({"web/notes.txt": "two\n"}, "Change the notes")
    assert verdicts(shop.do(rebase.resume))[0] == rebase.SKIPPED


def test_a_workload_of_a_later_patch_is_no_drift_when_its_chart_moves(shop, make_shop, tmp_path):
    files = shop.upstream | {f"web/templates/{name}.yaml": workload(name, "#\n") for name in "ab"}
    edits = {f"web/templates/{name}.yaml": ("#\n", "        team: x\n") for name in "ab"}
    shop = make_shop(tmp_path / "other", {"0001-team.patch": edits}, files)
    later = apps.patch("web/templates/c.yaml", "", workload("c"))
    write(shop.root, {"patches/c.patch": later, "patches/series": "0001-team.patch\nc.patch\n"})
    write(shop.root, {f"new/charts/{path}": text for path, text in files.items()})
    assert shop.do(rebase.start, "new").drift == ()


def test_a_folder_given_as_a_url_is_pinned_by_its_path(shop, tmp_path):
    shop.do(rebase.start, f"file://{write(tmp_path / 'new', shop.upstream)}")
    assert f"path: {tmp_path}/new".encode() in shop.files()["chartquilt.yaml"]


def test_abort_and_skip_are_flags_of_the_task(shop):
    new, before = shop.release({VALUES: ("replicas: 1", "replicas: 5")}), shop.files()
    for flag in ("--abort", "--skip"):
        chartquilt(shop.root, "patch.rebase", "--to", new, status=1)
        chartquilt(shop.root, "patch.rebase", flag)
        assert (shop.files() == before) == (flag == "--abort")
    assert "patches/0001-replicas.patch" not in shop.files()


@pytest.mark.parametrize(
    ("resolution", "cause"),
    [
        ("{{ if .Values.a }}\n", r"map.yaml: line \d+ does not parse"),
        ("{{ nothing }}\n", 'does not parse: function "nothing" not defined'),
        ("a: b\n c: d\n", "release web does not render"),
    ],
)
def test_resolution_that_helm_cannot_read_is_refused(shop, resolution, cause):
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, shop.release({MAP: OVERLAPS[MAP]}))
    before = shop.files()
    write(shop.work, {MAP: shop.upstream[MAP] + resolution})
    with pytest.raises(ChartquiltError, match=rf"(?s)not resolved yet.*{cause}"):
        shop.do(rebase.resume)
    assert shop.files() == before


def test_saving_after_a_rebase_rewrites_no_patch(shop):
    patch = shop.root / "patches/0002-data.patch"
    stat = "--\n web/a | 3 ++-\n 1 file changed, 2 insertions(+), 1 deletion(-)\n\n"
    patch.write_text(patch.read_text().replace("---\n", stat))
    shop.do(edit.edit)
    shop.do(rebase.start, shop.release(ADJACENT))
    assert "2 files changed" in patch.read_text()
    assert not shop.do(edit.save).files


def test_one_flag_accepts_every_deletion(shop, make_shop, tmp_path):
    gone = {f"web/files/{name}": "1\n" for name in "abcdef"}
    edits = {
        "0001-a.patch": {MAP: ("a: '1'", "a: '2'")} | dict.fromkeys(gone, ("1", "2")),
        "0002-b.patch": {"web/files/a": ("2", "3")},
    }
    shop = make_shop(tmp_path / "other", edits, shop.upstream | gone)
    new = shop.release(dict.fromkeys(gone))
    previewed = shop.do(rebase.preview, new, accept_deletions=True)
    assert verdicts(previewed) == [rebase.MERGED, rebase.OBSOLETE]
    said = chartquilt(shop.root, "patch.rebase", "--to", new, status=1)
    assert (said.stdout + said.stderr).count("web/files/") == 3
    assert "6 files, web/files/a, web/files/b, web/files/c and 3 more: upstream del" in said.stderr
    chartquilt(shop.root, "patch.rebase", "--continue", "--accept-deletions")
    assert (shop.root / "patches/series").read_text() == "# Ours.\n0001-a.patch\n"
    assert set(shop.patched()) == set(shop.upstream) - set(gone)


def test_from_takes_the_old_upstream_from_a_revision_and_may_be_repeated(shop):
    shop.configure('app: {name: demo, version: "1.0"}', "output: charts")
    commit_all(shop.root)
    shop.configure("path: old", f"path: {shop.release(ADJACENT)}")
    with pytest.raises(ChartquiltError, match="--from REVISION"):
        shop.do(rebase.start, "new")
    assert "1 merged" in chartquilt(shop.root, "patch.rebase", "--from", "HEAD").stdout
    assert b"a: '5'\n  b: '2'" in shop.patched()[MAP].data
    assert not shop.do(rebase.start, None, since="HEAD").plan.files
    with pytest.raises(UsageError, match="nowhere"):
        shop.do(rebase.start, None, since="nowhere")


def test_from_outlasts_a_conflict_and_a_commit_of_the_project(shop):
    commit_all(shop.root)
    shop.release({MAP: OVERLAPS[MAP]}, "old")
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, None, since="HEAD")
    commit_all(shop.root)
    shop.git("checkout", "--theirs", MAP)
    assert verdicts(shop.do(rebase.resume)) == [rebase.CLEAN, rebase.RESOLVED, rebase.CLEAN]
    assert shop.patched() == disk.read_folder(shop.work)
