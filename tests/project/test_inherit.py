import pytest

from chartquilt.base.errors import UsageError
from chartquilt.base.tree import REGULAR, File, Tree
from chartquilt.project.project import load_project
from chartquilt.sources.arrange import arrangement
from chartquilt.sources.revision import project_at
from support import debian
from support.charts import chart
from support.cli import commit_all, git, write
from support.debian import CHANGELOG, CONFIG, DEBIAN, META, RULES, source_of


@pytest.fixture
def root(tmp_path):
    return debian.application(tmp_path)


def test_the_settings_follow_the_package(root):
    assert source_of(root).version == "2.5.0+STX.3"
    config = load_project(str(write(root, debian.pinned("2.6.1")))).config
    source = config.sources["lamp-helm"]
    assert (source.sha256, source.version) == (debian.digest("2.6.1"), "2.6.1+STX.3")
    assert (config.app.name, config.app.version) == ("lamp", "26.03-0")
    assert (config.manifests, config.app.plugins[0].version) == (debian.MANIFESTS, "26.03.0")


def test_a_key_beside_debian_wins(root):
    own = "    path: elsewhere\n    version: 1.0.{revision}\n    patches:\n"
    source = source_of(write(root, {"chartquilt.yaml": CONFIG + own}))
    assert (source.path, source.archive, source.patches) == ("elsewhere", None, None)
    assert (source.version, source.revision.add, source.charts) == ("1.0.{revision}", 3, ("lamp",))


def test_a_written_map_adds_to_that_of_the_package(root):
    steps = "build:\n\tcp a.yaml lamp/a.yaml\n\thelm package lamp\n"
    write(root, {RULES: steps, "chartquilt.yaml": CONFIG + "    copy: {lamp/b.yaml: b.yaml}\n"})
    assert source_of(root).copy == {"lamp/a.yaml": "source:a.yaml", "lamp/b.yaml": "b.yaml"}


def test_a_chart_that_the_package_gains_with_another_version_is_built(root):
    write(root, {RULES: (root / RULES).read_text() + "\thelm package --version 1.0.0 bulb\n"})
    sources = load_project(str(root)).config.sources.values()
    assert [(one.charts, one.version) for one in sources] == [
        (("lamp",), "2.5.0+STX.3"),
        (("bulb",), "1.0.0"),
    ]


@pytest.mark.parametrize(
    ("file", "text", "line", "message"),
    [
        (META, "debver: 1\na: b: c\n", 2, "mapping values"),
        (META, "- a\n", 1, "must be a map"),
        (META, "debver: 1\ndl_path: http://a\n", 2, "dl_path must be a map"),
        (META, "debver: 1\ndl_path: {url: a}\n", 2, "has no sha256sum"),
        (META, "dl_path:\n  url: a\n  sha256sum: abc\n", 3, "64 hex digits"),
        (META, "debver: 1\nsrc_path: gone\n", 2, "names gone, which does not exist"),
        (META, "src_files:\n- debian\n- gone\n", 3, "names gone, which does not exist"),
        (META, "revision:\n  stx_patch: many\n", 2, "a whole number"),
        (CHANGELOG, "\n<<<<<<< HEAD\nlamp (1-0) x\n", 1, "an entry must start like"),
        (RULES, "A = 1\n<<<<<<< HEAD\n", 2, "merge conflict"),
        ("chartquilt.yaml", CONFIG.replace(DEBIAN, "helm-charts"), 8, "has no meta_data.yaml"),
    ],
)
def test_a_bad_file_is_an_error_with_its_line(root, file, text, line, message):
    with pytest.raises(UsageError, match=message) as raised:
        load_project(str(write(root, {file: text})))
    assert (raised.value.file, raised.value.line) == (file, line)


def test_a_revision_has_its_own_package(root, tmp_path):
    commit_all(root)
    write(root, debian.pinned("2.6.1"))
    old = project_at(root / "chartquilt.yaml", "HEAD", tmp_path / "scratch")
    assert old.config.sources["lamp-helm"].sha256 == debian.digest("2.5.0")


def test_a_revision_without_a_configuration_gets_todays_on_its_own_flavours(root, tmp_path):
    write(root, {"chartquilt.yaml": None, "python3-k8sapp-lamp/debian/all/meta_data.yaml": None})
    commit_all(root)
    git(root, "mv", DEBIAN, DEBIAN.replace("all", "bullseye"))
    commit_all(root)
    write(debian.application(tmp_path), debian.pinned("2.6.1"))
    old = project_at(root / "chartquilt.yaml", "HEAD", tmp_path / "scratch").config
    assert (old.sources["lamp-helm"].version, old.app.plugins) == ("2.5.0+STX.3", ())


def test_a_revision_takes_a_chart_of_another_repository_as_it_stands(root, tmp_path):
    write(tmp_path, chart("shared/charts/bulb"))
    meta = 'src_path: debian\nsrc_files: ["${MY_REPO}/stx/shared/charts"]\n'
    commit_all(write(root, {META: meta, RULES: "build:\n\thelm package charts/bulb\n"}))
    old = project_at(root / "chartquilt.yaml", "HEAD", tmp_path / "scratch")
    assert (old.root / old.config.sources["lamp-helm"].path / "charts/bulb/Chart.yaml").is_file()


def arranged_after(root, step):
    write(root, {RULES: f"build:\n\t{step}\n\thelm package lamp\n"})
    tree = Tree({path: File(b"", REGULAR) for path in ("lamp/Chart.yaml", "lamp/a.md")})
    return list(arrangement(load_project(str(root)), "lamp-helm").apply(tree).tree)


@pytest.mark.parametrize("program", ["rm -f", "rm -rf", "rm --force", "-rm", "@-rm"])
def test_a_removal_that_may_fail_may_match_nothing(root, program):
    assert arranged_after(root, f"{program} lamp/a.md lamp/gone.md") == ["lamp/Chart.yaml"]


@pytest.mark.parametrize("step", ["rm -r lamp/gone.md", "mv lamp/gone.md gone.md"])
def test_a_removal_that_fails_the_debian_build_is_an_error(root, step):
    with pytest.raises(UsageError, match="matches nothing"):
        arranged_after(root, step)


@pytest.mark.parametrize(
    ("file", "old", "new", "line", "message"),
    [
        (META, "stx_patch", "stx_pacth", 7, "did you mean 'stx_patch'"),
        (META, "revision:", "revison:", 6, "did you mean 'revision'"),
        (CHANGELOG, "2.5-0", "2.4-0", 1, "still the changelog's 2.4-0"),
    ],
)
def test_a_slip_that_the_debian_build_allows_is_a_warning(root, file, old, new, line, message):
    write(root, {file: (root / file).read_text().replace(old, new)})
    (fault,) = load_project(str(root)).debian_faults
    assert (fault.severity, fault.file, fault.line) == ("warning", META, line)
    assert message in fault.message


def test_a_package_without_an_origin_names_its_misspelt_key(root):
    write(root, {META: (root / META).read_text().replace("dl_path", "dl_pth")})
    with pytest.raises(UsageError, match="dl_path or src_path is required") as raised:
        load_project(str(root))
    assert list(raised.value.details) == ["dl_pth has no effect; did you mean 'dl_path'?"]
