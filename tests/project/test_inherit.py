import pytest

from chartquilt.base.errors import UsageError
from chartquilt.project.project import load_project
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
