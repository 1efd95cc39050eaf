import json
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from chartquilt.checks.findings import Finding, Place
from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from chartquilt.review.model import Bump, DiffHunk, DiffLine, OrderNode, Preview, Reason, Unrendered
from support import apps, programs
from support.cli import ROOT


@pytest.fixture(scope="session")
def diff():
    """The JSON that `diff` prints for the project in a folder."""

    def run(folder, **request):
        return json.loads(formats.write(review(str(folder), DiffRequest(**request)), "json"))

    return run


@pytest.fixture(scope="session")
def example():
    return review(str(ROOT), DiffRequest(files=True))


MARKUP = '</td></details></script><img src=x id="own"> ``` `@a` [b](c)\n# d \x1b[2J'


@pytest.fixture(scope="session")
def marked_up(example):
    """A review with markup wherever text from a chart or a patch can stand."""
    hunks = (DiffHunk((DiffLine("+", MARKUP, None, 1), DiffLine(" ", "```", 1, 2)), (MARKUP,)),)
    field = replace(example.changes[0].fields[0], path=MARKUP, hunks=hunks, patches=(MARKUP,))
    change = replace(example.changes[0], release=MARKUP, object=MARKUP, fields=(field,))
    return replace(
        example,
        application=MARKUP,
        old=MARKUP,
        changes=(change,),
        findings=(
            Finding(MARKUP, "stale-config", release=MARKUP, object=MARKUP, patches=(MARKUP,)),
            Finding(f"`{MARKUP}`", "render", edit=Place(MARKUP, 1), values={MARKUP: MARKUP}),
        ),
        unrendered=(Unrendered(MARKUP, "old", MARKUP, (MARKUP,), True),),
        images=(Bump(MARKUP, MARKUP, None, (MARKUP,)),),
        patches=(
            replace(
                example.patches[0],
                name=MARKUP,
                subject=MARKUP,
                effect="none",
                reasons=(Reason("condition", MARKUP, MARKUP, 1),),
                previews=(Preview(MARKUP, MARKUP, {}, (change,), MARKUP),),
            ),
        ),
        unchecked=(MARKUP,),
        files=(replace(example.files[0], file=MARKUP, hunks=hunks),),
        order=(OrderNode(MARKUP, (MARKUP,), (), "changed", False),),
    )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=programs.debian("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Open a review's report. It may ask for nothing but itself, and log no error."""
    file, seen = tmp_path / "report.html", []
    context = browser.new_context(offline=True)

    def open_report(review, address="", width=1200):
        file.write_text(formats.write(review, "html"), encoding="utf-8")
        page = context.new_page()
        page.on("request", lambda request: seen.append(request.url))
        page.on("pageerror", seen.append)
        page.on("console", lambda message: seen.append(message.text))
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(file.as_uri() + address)
        return page

    yield open_report
    context.close()
    assert {str(one).partition("#")[0] for one in seen} == {file.as_uri()}


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A review with many findings, a disabled release, a long diff and patches with no effect."""

    def workloads(release, changed):
        bodies = [apps.workload("Deployment", f"{release}-{n}") for n in range(3)]
        for body in bodies if changed else ():
            body["spec"]["selector"]["matchLabels"]["tier"] = "a"
            body["spec"]["template"]["metadata"]["labels"] |= {"tier": "a", "zone": "b"}
        return apps.as_text(bodies).decode()

    def scripts(word):
        text = "".join(f"      echo {word} {n}\n" for n in range(320))
        head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  run.sh: |\n"
        return "---\n".join(head % name + text for name in ("a-bin", "b-bin", "c-bin"))

    def defaults(value):
        return "".join(f"key{n}: {value}\n" for n in range(5))

    gated = "{{- if .Values.nfs }}\n" + apps.as_text(apps.obj("ConfigMap", "nfs")).decode()
    charts = {name: {"templates/d.yaml": workloads(name, False)} for name in ("web", "spare")}
    charts["web"] |= {"templates/bin.yaml": scripts("old"), "values.yaml": defaults(1)}
    charts["broken"] = {"templates/x.yaml": '{{ fail "no licence" }}\n'}
    files = {
        "metadata.yaml": "disabled_charts: [spare]\n",
        "values/web.yaml": defaults(3),
        "patches/1-labels.patch": b"".join(
            apps.patch(f"{name}/templates/d.yaml", workloads(name, False), workloads(name, True))
            for name in ("web", "spare")
        ),
        "patches/2-bin.patch": apps.patch("web/templates/bin.yaml", scripts("old"), scripts("new")),
        "patches/3-nfs.patch": apps.patch("web/templates/nfs.yaml", "", gated + "{{- end }}\n"),
        "patches/4-keys.patch": apps.patch("web/values.yaml", defaults(1), defaults(2)),
        "patches/5-x.patch": apps.patch("broken/templates/y.yaml", "", "# y\n"),
    }
    app = {"name": "demo", "version": "1.0-0", "metadata": "metadata.yaml"}
    folder = apps.project(tmp_path_factory.mktemp("troubled"), charts, files, app=app)
    result = review(str(folder), DiffRequest())
    explored = Finding(
        "`size` is no number\ncure: quote it",
        "schema",
        "warning",
        file="web/templates/nfs.yaml",
        line=4,
        patches=("3-nfs.patch",),
        edit=Place("patches/3-nfs.patch", 7),
        values={"nfs": {"enabled": True}},
    )
    selectors = [one for one in result.findings if one.rule == "immutable-field"]
    return replace(result, findings=(explored, *selectors))
