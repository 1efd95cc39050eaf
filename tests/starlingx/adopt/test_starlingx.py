import hashlib

import pytest
import yaml
from hypothesis import given, settings, strategies as st

from chartquilt.base import disk
from chartquilt.base.archive import read_archive, write_archive
from chartquilt.base.errors import UsageError
from chartquilt.charts.read import read_chart
from chartquilt.debian.makefile import read_makefile
from chartquilt.project.inherit import Inheritance
from chartquilt.project.project import parse_project
from chartquilt.sources.load import Sources
from chartquilt.sources.revision import project_at
from chartquilt.starlingx.adopt.application import adopt
from support.charts import chart
from support.cli import chartquilt, commit_all, write

UPSTREAM = write_archive(
    (f"web-2.3.1/deploy/{path}", text.encode())
    for path, text in {
        "charts/web/Chart.in.yaml": "apiVersion: v2\nname: web\nversion: 0.0.0\n",
        "charts/web/values.yaml": "image: example/web:1\n",
        "charts/web/templates/unwanted.yaml": "{{ fail }}",
        "extra/README.md": "Not a template.",
        "extra/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\n",
    }.items()
)
DIGEST = hashlib.sha256(UPSTREAM).hexdigest()
WEB = "helm-charts/upstream/web-helm"
RULES = f"{WEB}/debian/all/deb_folder/rules"
MAIN = "stx-web-helm/stx-web-helm"
VERSIONS = """\
export DEB_VERSION = $(shell dpkg-parsechangelog | egrep '^Version:' | cut -f 2 -d ' ')
export BASE = $(shell echo $(DEB_VERSION) | sed 's/-/./' | cut -d '.' -f 1-3)
export CHART_VERSION = v$(BASE)+STX.$(shell echo $(DEB_VERSION) | cut -f 4 -d '.')
export FLAGS = --version $(CHART_VERSION) --app-version $(BASE)
"""
RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec:
  releaseName: web
  interval: 1m
  chart:
    spec:
      chart: web
      version: REPLACE_HELM_CHART_VERSION
      sourceRef: {kind: HelmRepository, name: platform}
  valuesFrom:
    - {kind: Secret, name: static, valuesKey: web-static-overrides.yaml}
    - {kind: Secret, name: system, valuesKey: web-system-overrides.yaml}
"""


def rules(*steps, head="export FLAGS =\n"):
    recipe = "".join(f"\t{step}\n" for step in steps)
    install = "override_dh_auto_install:\n\tinstall *.tgz debian/tmp/usr/lib/helm\n"
    return f"{head}%:\n\tdh $@\noverride_dh_auto_build:\n{recipe}{install}"


APPLICATION = {
    f"{WEB}/debian/all/meta_data.yaml": f"""
        debver: 2.3-1
        dl_path: {{url: "http://127.0.0.1:1/web.tar.gz", sha256sum: {DIGEST}}}
        src_files: [files/Makefile, files/own.yaml]
        revision: {{stx_patch: 7}}
    """,
    f"{WEB}/debian/bullseye/meta_data.yaml": "debver: 1.0-0",
    f"{WEB}/files/own.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: own}\n",
    f"{WEB}/files/Makefile": "%:\n\thelm package $(FLAGS) $@",
    f"{WEB}/debian/all/deb_folder/patches/series": "tag.patch\n",
    f"{WEB}/debian/all/deb_folder/patches/tag.patch": """
        --- a/deploy/charts/web/values.yaml
        +++ b/deploy/charts/web/values.yaml
        @@ -1 +1 @@
        -image: example/web:1
        +image: example/web:@TAG@
    """,
    RULES: rules(
        "find . -name values.yaml -exec sed -i \\\n\t  -e 's|@TAG@|$(BASE)|g' {} +",
        "mkdir -p stage",
        "cp -r deploy/charts/* stage",
        "mv stage/web/Chart.in.yaml stage/web/Chart.yaml",
        "cp own.yaml stage/web/templates",
        "cp deploy/extra/*.yaml stage/web/templates",
        "rm -f stage/web/templates/unwanted.yaml",
        "cp Makefile stage",
        "cd stage && make CHART_VERSION=$(CHART_VERSION) web",
        head=VERSIONS,
    ),
    "python3-k8sapp-web/debian/all/meta_data.yaml": "src_path: k8sapp_web",
    "python3-k8sapp-web/k8sapp_web/setup.py": (
        "import setuptools\nsetuptools.setup(name='k8sapp-web')\n"
    ),
    "stx-web-helm/debian/all/meta_data.yaml": "src_path: stx-web-helm",
    "stx-web-helm/debian/all/deb_folder/rules": rules(
        "cp files/metadata.yaml staging/",
        "cp /usr/lib/helm/*.tgz staging/charts",
        "sed -i 's/APP_REPLACE_VERSION/$(APP_VERSION)/g' staging/metadata.yaml",
        "sed -i 's/HELM_REPLACE_REPO/stx-platform/g' staging/metadata.yaml",
        "tar cfz app.tgz -C staging .",
        head="APP_NAME = web\nAPP_VERSION = $(shell cat /etc/build.info | cut -d= -f2)\n",
    ),
    f"{MAIN}/files/metadata.yaml": """
        app_name: APP_REPLACE_NAME
        app_version: APP_REPLACE_VERSION
        helm_repo: HELM_REPLACE_REPO
    """,
    f"{MAIN}/fluxcd-manifests/kustomization.yaml": "namespace: shop\nresources: [base, web]\n",
    f"{MAIN}/fluxcd-manifests/base/kustomization.yaml": "resources: [helmrepository.yaml]\n",
    f"{MAIN}/fluxcd-manifests/base/helmrepository.yaml": """
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: HelmRepository
        metadata: {name: platform}
        spec: {url: "http://charts.example/helm_charts/stx-platform", interval: 1m}
    """,
    f"{MAIN}/fluxcd-manifests/web/kustomization.yaml": """
        resources: [helmrelease.yaml]
        generatorOptions: {disableNameSuffixHash: true}
        secretGenerator:
          - {name: static, files: [web-static-overrides.yaml]}
          - {name: system, files: [web-system-overrides.yaml]}
    """,
    f"{MAIN}/fluxcd-manifests/web/helmrelease.yaml": RELEASE,
    f"{MAIN}/fluxcd-manifests/web/web-static-overrides.yaml": "",
    f"{MAIN}/fluxcd-manifests/web/web-system-overrides.yaml": "",
}


def adopted(folder, changes=None, platform=None):
    """The settings that the packages give, and the notes as one text."""
    adoption = adopt(write(folder / "app", APPLICATION | (changes or {})), folder, platform)
    project = parse_project(adoption.text.encode(), folder / "chartquilt.yaml")
    config = Inheritance(yaml.safe_load(adoption.text), folder, project.error).settings()
    for section in (config["app"], *config["app"].get("plugins", ()), *config["sources"].values()):
        del section["debian"]
    return config, "\n".join(adoption.notes)


def test_an_adopted_application_builds_as_its_rules_say(tmp_path):
    write(tmp_path, {"mirror/web.tar.gz": UPSTREAM, "work/.keep": ""})
    write(tmp_path / "the app", APPLICATION)
    work = tmp_path / "work"
    listed = chartquilt(work, "init", "--starlingx", "../the app").stdout
    assert [line.split(":")[0] for line in listed.splitlines()[2:]] == [
        "- app.version",
        "- app.plugins",
    ]

    chartquilt(work, "build-helm-charts", "--offline", "--mirror", "../mirror")
    bundle = read_archive((work / "build/web-1.0-0.tgz").read_bytes(), "bundle").tree
    web = read_chart(bundle["charts/web-v2.3.1+STX.7.tgz"].data, "web")
    assert list(web.files) == [
        "Chart.yaml",
        "templates/map.yaml",
        "templates/own.yaml",
        "values.yaml",
    ]
    assert web.files["values.yaml"].data == b"image: example/web:2.3.1\n"
    assert web.metadata["appVersion"] == "2.3.1"
    assert yaml.safe_load(bundle["metadata.yaml"].data)["helm_repo"] == "stx-platform"
    assert "plugins/k8sapp_web-1.0.0-py3-none-any.whl" in bundle
    strict = "validate", "--strict", "--offline", "--mirror", "../mirror"
    assert "app.version is a stand-in" in chartquilt(work, *strict, status=1).stdout
    assert "never overwrites" in chartquilt(work, "init", "--starlingx", "..", status=2).stderr


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["make a", "$(MAKE) -C more b c"], {"charts": ["a", "more/b", "more/c"]}),
        (["mv charts/web .", "make web;"], {"charts": ["charts/web"]}),
        (["mv charts out", "mv Makefile out", "cd out; make a"], {"charts": ["charts/a"]}),
        (
            ["helm package -u . --version=1.2 -d out"],
            {"charts": ["."], "version": "1.2", "copy": {"own.yaml": f"app/{WEB}/files/own.yaml"}},
        ),
        (["make a", "rm -r a/ci", "cp b.txt b/"], {"charts": ["a"]}),
        (["rm a/*.md", "mv a/ci /tmp/ci", "make a"], {"charts": ["a"], "exclude": ["a/*.md"]}),
        (
            ["mkdir a", "cp own.yaml templates", "mv Chart.yaml templates a", "make a"],
            {
                "charts": ["a"],
                "copy": {
                    "templates/own.yaml": f"app/{WEB}/files/own.yaml",
                    "a/Chart.yaml": "source:Chart.yaml",
                    "a/templates": "source:templates",
                },
            },
        ),
        (
            ["cat own.yaml >> templates/a.tpl", "mkdir a", "mv templates a/", "make a"],
            {
                "charts": ["a"],
                "copy": {"a/templates": "source:templates"},
                "append": {"a/templates/a.tpl": f"app/{WEB}/files/own.yaml"},
            },
        ),
        (
            ["cp -r x/b a", "sed -i 's/^name: b/name: a/' a/Chart.yaml", "make a"],
            {"charts": ["x/b"], "chartNames": {"b": "a"}},
        ),
        (["rm a/{b,c}.md", "make a"], {"charts": ["a"], "exclude": ["a/b.md", "a/c.md"]}),
        (
            ["install -D own.yaml a/files/x", "cd a && cat ../own.yaml >> b", "make a"],
            {
                "charts": ["a"],
                "copy": {"a/files/x": f"app/{WEB}/files/own.yaml"},
                "append": {"a/b": f"app/{WEB}/files/own.yaml"},
            },
        ),
        *(
            (
                [f"sed -i {script} a/Chart.yaml", "make a"],
                {"charts": ["a"], "chartNames": {"a": "b"}},
            )
            for script in ("-e '/^name:/s/a/b/'", "'s/^name:.*$$/name: b/'")
        ),
        (
            ["install -m 644 debian/patches/*.patch a/files", "make a"],
            {
                "charts": ["a"],
                "copy": {"a/files/tag.patch": f"app/{WEB}/debian/all/deb_folder/patches/tag.patch"},
            },
        ),
    ],
)
def test_a_recipe_becomes_a_sources_settings(tmp_path, steps, expected):
    config, _ = adopted(tmp_path, {RULES: rules(*steps)})
    source = config["sources"]["web-helm"]
    assert {
        k: v for k, v in source.items() if k not in ("archive", "sha256", "patches")
    } == expected


@pytest.mark.parametrize(
    ("step", "glob", "excluded"),
    [
        ("mv $(shell ls -1 | egrep -v 'Makefile|debian|docs') a", "[!.]*", ["a/*docs*"]),
        ("mv $(shell ls -1 | grep -v debian | tr '\\n' ' ') a", "[!.]*", None),
        ("mv $$(ls | grep -vx a | sort | xargs) a", "[!.]*", None),
        ("mv $$(ls -A | grep -vx a) a/", "*", None),
        ("mv `ls | grep -v '^a$$'` a", "[!.]*", None),
        ("ls | grep -v debian | xargs mv -t a", "[!.]*", None),
        ("ls | grep -v debian | xargs -I{} cp -r {} a", "[!.]*", None),
        ("mv * a 2>/dev/null || true", "[!.]*", None),
        ("shopt -s extglob; mv !(a|ci) a", "[!.]*", ["a/ci"]),
        ("mv $(filter-out a debian,$(wildcard *)) a", "[!.]*", None),
        ("find . -mindepth 1 -maxdepth 1 ! -name a -exec mv {} a \\;", "*", None),
        ("rsync -a --exclude debian --exclude=a ./ a/", "*", None),
        ("rsync -av . a --exclude ci", "*", ["a/ci"]),
        ("mkdir -p a && mv ./* a/ || true", "[!.]*", None),
        ("mv $$(ls -I a --ignore=ci) a", "[!.]*", ["a/ci"]),
        ("mv $$(ls | grep -vx -e a -e ci) a", "[!.]*", ["a/ci"]),
        ("mv $(shell ls | grep -Ev '^(a|ci)$$') a", "[!.]*", ["a/ci"]),
        ("mv $$(find . -mindepth 1 -maxdepth 1 ! -name a) a", "*", None),
        ("find * -maxdepth 0 -not -name ci -print0 | xargs -0 mv -t a", "[!.]*", ["a/ci"]),
        ("tar cf - --exclude=./ci . | tar xf - -C a", "*", ["a/ci"]),
        ("for f in $$(ls | grep -vx a); do mv $$f a/; done", "[!.]*", None),
        ("for f in *; do [ $$f = ci ] || mv $$f a; done", "[!.]*", ["a/ci"]),
        (
            'for f in *; do if [ "$$f" != a ] && [ "$$f" != "ci" ]; then mv "$$f" a; fi; done',
            "[!.]*",
            ["a/ci"],
        ),
    ],
)
def test_the_archives_root_moves_into_a_folder(tmp_path, step, glob, excluded):
    config, notes = adopted(tmp_path, {RULES: rules("mkdir a", step, "make a", head=VERSIONS)})
    source = config["sources"]["web-helm"]
    assert source["copy"] == {"a": f"source:{glob}", "a/own.yaml": f"app/{WEB}/files/own.yaml"}
    assert (source.get("exclude"), "not carried over" in notes) == (excluded, False), notes


def test_versions_are_counted_as_the_packages_say(tmp_path):
    release = "$(shell cat /etc/build.info | grep SW_VERSION | cut -d'\"' -f2)"
    revision = "$(shell echo $(DEB_VERSION) | cut -f 4 -d '.')"
    counters = """
        revision:
          stx_patch: 2
          PKG_GITREVCOUNT: true
          SRC_GITREVCOUNT: {SRC_BASE_SRCREV: 0123}
          GITREVCOUNT: {SRC_DIR: "${MY_REPO}/stx/web-app", BASE_SRCREV: abc}
    """.replace("\n        ", "\n")
    main = "src_path: stx-web-helm\nrevision: {stx_patch: 4}"
    plugin = "python3-k8sapp-web"
    changes = {
        ".gitreview": "[gerrit]\nproject=starlingx/web-app.git\n",
        f"{plugin}/debian/all/meta_data.yaml": f"src_path: k8sapp_web\ndebver: 1.0-1{counters}",
        f"{plugin}/debian/all/deb_folder/rules": f"{VERSIONS}PBR_VERSION = {release}.{revision}\n",
        "stx-web-helm/debian/all/meta_data.yaml": main,
        "stx-web-helm/debian/all/deb_folder/changelog": "\nweb (1.0-1) unstable; urgency=low\n",
        "stx-web-helm/debian/all/deb_folder/rules": f"{VERSIONS}APP_VERSION = {release}-{revision}",
        f"{MAIN}/files/metadata.yaml": "app_name: web\napp_version: @VERSION@\n",
        f"{WEB}/debian/all/deb_folder/changelog": "web (2.3.4-1) unstable; urgency=low\n",
    }
    config, notes = adopted(tmp_path, changes, "26.03")
    commits = [
        {"path": f"app/{plugin}/debian/all"},
        {"path": f"app/{plugin}/k8sapp_web", "since": "0123"},
        {"path": "app", "since": "abc"},
    ]
    wheel = {"version": "26.03.{revision}", "revision": {"add": 2, "commits": commits}}
    assert config["app"]["plugins"] == [{"path": f"app/{plugin}/k8sapp_web", **wheel}]
    assert config["app"]["version"] == "26.03-4"
    assert config["tokens"]["@VERSION@"] == "APP_REPLACE_VERSION"
    assert config["sources"]["web-helm"]["version"] == "v2.3.4+STX.stx"
    assert 'raises v2.3.4+STX.stx; to count, write version: "v2.3.4+STX.7"' in notes


@pytest.mark.parametrize(
    ("head", "steps", "value"),
    [
        ("", ["$(eval A ?= mint)", "sed -i 's/@A@/$(A)/' values.yaml"], "mint"),
        ("ifndef A\nA = mint\nendif\n", ["sed -i 's/@A@/$(A)/' values.yaml"], "mint"),
        ("ifeq ($(A),)\nelse\nA = mint\nendif\n", ["sed -i 's/@A@/$(A)/' values.yaml"], None),
        ("", [r"sed -i 's/@B@/1/; s/@A@/a\/b\&c/g' values.yaml"], "a/b&c"),
        ("", ["sed -i 's/@A@/1/' a/values.yaml", "sed -i 's/@A@/2/' b/values.yaml"], None),
    ],
)
def test_a_token_gets_the_value_that_sed_would_give_it(tmp_path, head, steps, value):
    config, notes = adopted(tmp_path, {RULES: rules(*steps, "make FLAGS= web", head=head)})
    assert config["tokens"].get("@A@") == value
    assert ("give values for @A@" in notes) == (value is None)


@pytest.mark.parametrize(
    "step",
    [
        "cat a.tpl b.tpl >> web/templates/_helpers.tpl",
        "cp debian/made.yaml web/",
        "make bundle-everything",
        "sed -i 's/a/b/' web/Chart.yaml",
        "echo text > web/file",
        "./generate.sh",
        "sed -i 's/old/new/' web/values.yaml",
        "sed -i 's/@A@/b/' web/templates/a.yaml",
        "for c in a b; do make $$c; done",
        "cp $(ELSEWHERE)/a.yaml web/",
        "cp /usr/share/a.yaml web/",
        "cp own.* web/",
        "cp sub.tgz web/charts/",
        "env A=1 ./generate.sh",
        "sed -i 's/@A@/b/' web/values.yaml web/templates/a.yaml",
        "for f in *; do [ $$f = ci ] && mv $$f web; done",
        "make all",
        "rm -r */tests",
        "tar czf web/files/a.tgz docs",
        "md5sum a > web/sums",
        "[ -f a ] && cp a web/",
        "helm package --version $(shell date) other",
        "echo 'unclosed",
    ],
)
def test_a_step_that_cannot_be_carried_over_is_listed_with_its_line(tmp_path, step):
    _, notes = adopted(tmp_path, {RULES: rules(step, "make web")})
    assert f"app/{RULES}:5: a step that is not carried over: {step}" in notes


def test_what_depends_on_a_condition_is_listed_and_never_guessed(tmp_path):
    text = rules(
        "sed -i 's/@A@/$(A)/' values.yaml", "make FLAGS= web", head="ifdef X\nA = 1\nendif\n"
    )
    config, notes = adopted(tmp_path, {RULES: text + "build:\nifdef X\n\trm web/a\nendif\n"})
    assert "tokens: give values for @A@" in notes
    assert "not carried over: rm web/a" in notes
    assert "@A@" not in config["tokens"]


def test_the_rules_are_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = rules(
        "touch ran",
        "make FLAGS=--version=$(CHART_VERSION) web",
        head="CHART_VERSION := $(shell touch ran)\n",
    )
    config, _ = adopted(tmp_path, {RULES: text})
    assert "version" not in config["sources"]["web-helm"]
    assert not list(tmp_path.rglob("ran"))


def test_a_chart_from_another_repository_is_taken_if_that_lies_beside_this_one(tmp_path):
    changes = {
        "stx-web-helm/debian/all/meta_data.yaml": """
            src_path: stx-web-helm
            src_files: ["${MY_REPO}/stx/shared/fm/helm-charts"]
        """,
        "stx-web-helm/debian/all/deb_folder/rules": rules("cd helm-charts && make proxy fm"),
        "helm-charts-release-info.inc": "# The release.\nVERSION=26.10\n",
        **chart(f"{MAIN}/helm-charts/proxy"),
    }
    config, notes = adopted(tmp_path, changes)
    assert config["app"]["version"] == "26.10-0"
    assert config["sources"]["stx-web-helm"]["charts"] == ["helm-charts/proxy"]
    assert "repository: path: ${MY_REPO}/stx/shared/fm, charts: [helm-charts/fm]" in notes

    config, notes = adopted(write(tmp_path, chart("shared/fm/helm-charts/fm")), changes)
    assert config["sources"]["fm"] == {"path": "shared/fm", "charts": ["helm-charts/fm"]}
    assert "another repository" not in notes


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r"), ("utf-16", "\r\n")])
def test_files_as_people_save_them_give_the_same_configuration(tmp_path, encoding, end):
    clean = adopted(tmp_path)
    saved = {
        path: (tmp_path / "app" / path).read_text().replace("\n", end).encode(encoding)
        for path in APPLICATION
    }
    assert adopted(tmp_path, saved) == clean


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "is not a folder"), (".", "holds no StarlingX application")]
)
def test_a_folder_without_an_application_is_refused(tmp_path, name, message):
    with pytest.raises(UsageError, match=message):
        adopt(tmp_path / name, tmp_path)


WORDS = [
    *("cp", "mv", "rm", "cd", "make", "mkdir", "sed", "helm package", "-C", "-e", "--version"),
    *("s", "s/@A@/\\0/", "web", "web/a.b", "*", "[", "web/*", ".", "..", "/", "''", "own.yaml"),
    *("&&", ";", "\n\t", "\n\t", "\\", "$(A)", "$(", "$$", "A=", "#", "\x01", "\x00", "\x85"),
]


@settings(max_examples=100)
@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4), max_size=4))
def test_any_recipe_gives_a_configuration_that_can_be_read(tmp_path, steps):
    text = rules(*map(" ".join, steps), "\n\tmake FLAGS= web", head="A = $(A)$(A)\n")
    config, _ = adopted(tmp_path, {RULES: text.encode()})
    assert config["app"]["name"] == "web"


@pytest.mark.parametrize(("sign", "value"), [("=", "b"), (":=", "b"), ("?=", "a"), ("+=", "a b")])
def test_a_second_assignment_means_what_it_does_to_make(sign, value):
    assert read_makefile(f"V = a\nV {sign} b\n").value("V") == value


def test_a_revision_reads_a_chart_of_the_repository_beside_it_from_the_disk(tmp_path):
    changes = {
        "stx-web-helm/debian/all/meta_data.yaml": """
            src_path: stx-web-helm
            src_files: ["${MY_REPO}/stx/shared/fm/helm-charts"]
        """,
        "stx-web-helm/debian/all/deb_folder/rules": rules("cd helm-charts && make fm"),
    }
    write(tmp_path, chart("shared/fm/helm-charts/fm"))
    app = write(tmp_path / "app", APPLICATION | changes)
    commit_all(write(app, {"chartquilt.yaml": adopt(app, app).text}))
    then = project_at(app / "chartquilt.yaml", "HEAD", tmp_path / "scratch")
    assert Sources(then).tree("fm") == disk.read_folder(tmp_path / "shared/fm")
