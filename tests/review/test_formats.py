from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from chartquilt.checks.findings import Finding
from chartquilt.review import formats
from chartquilt.review.model import Bump, DiffHunk, DiffLine, OrderNode, Unrendered
from support import programs

MARKUP = '</td></details></script><img src=x id="own"> ``` `@a` [b](c)\n# d \x1b[2J'


@pytest.fixture(scope="module")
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
        ),
        unrendered=(Unrendered(MARKUP, "old", MARKUP, (MARKUP,), True),),
        images=(Bump(MARKUP, MARKUP, None, (MARKUP,)),),
        patches=(replace(example.patches[0], name=MARKUP, subject=MARKUP, effect="none"),),
        files=(replace(example.files[0], file=MARKUP, hunks=hunks),),
        order=(OrderNode(MARKUP, (MARKUP,), (), "changed", False),),
    )


def test_text_starts_with_a_summary_and_is_coloured_on_request(example, marked_up):
    text = formats.write(example, "text")
    assert text.startswith(f"{len(example.changes)} objects in ")
    assert "\x1b[32m+ cpu_mode = host-model\x1b[0m" in formats.write(example, "text", colour=True)
    assert "\x1b" not in text + formats.write(marked_up, "text")


def test_text_stays_text_in_markdown(marked_up):
    page = MarkdownIt().render(formats.write(marked_up, "markdown"))
    assert not any(tag in page for tag in ("<img", "<a ", "<h1", "</script", "</td"))
    assert page.count("<details>") == page.count("</details>") > 2


def test_markdown_fits_a_comment_and_says_what_it_cut(example):
    assert "Cut to fit a comment" not in formats.write(example, "markdown")
    changes = [replace(c, release=f"é{n}") for n in range(300) for c in example.changes]
    large = replace(example, changes=tuple(changes), restarts=example.restarts * 50, files=())
    text = formats.write(large, "markdown")
    shown = text.count("\n@@ ")
    assert 50_000 < len(text.encode()) <= 60_000
    assert f"**Cut to fit a comment:** {len(changes) - shown} changes (" in text
    assert "more, cut to fit" in text


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=programs.debian("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Open a review's report. It may ask for nothing but itself, and log no error."""
    file, seen = tmp_path / "report.html", []
    context = browser.new_context(offline=True)

    def open_report(review):
        file.write_text(formats.write(review, "html"), encoding="utf-8")
        page = context.new_page()
        page.on("request", lambda request: seen.append(request.url))
        page.on("pageerror", seen.append)
        page.on("console", lambda message: seen.append(message.text))
        page.goto(file.as_uri())
        return page

    yield open_report
    context.close()
    assert seen == [file.as_uri()]


def test_the_report_is_browsed_by_patch_by_release_and_in_install_order(show, example):
    page = show(example)
    objects = page.locator(".change > summary .object").filter(visible=True)
    page.locator("nav").get_by_text("0002-nova-hooks").click()
    expect(objects).to_have_text(["Job/nova-bootstrap", "Job/nova-cell-setup"])

    page.locator("nav").get_by_text("Install order").click()
    expect(page.locator(".edge[data-first=libvirt][data-then=nova]")).to_have_count(1)
    page.locator(".node[data-name=neutron]").click()
    new = page.locator("#release-neutron .field td.ins:has(mark)")
    expect(new.locator("mark")).to_have_text(",sriovnicswitch")
    expect(new.locator("xpath=../td[2]")).to_have_text("mechanism_drivers = openvswitch")


def test_the_keyboard_searches_and_moves(show, example):
    page = show(example)
    page.keyboard.press("/")
    page.keyboard.type("nova.conf CPU_MODE")
    objects = page.locator("[id^=release] .change > summary .object").filter(visible=True)
    expect(objects).to_have_text(["Secret/nova-etc"])
    page.keyboard.press("Escape")
    expect(page.locator("#summary")).to_be_visible()
    page.keyboard.press("n")
    expect(page.locator("#findings")).to_be_visible()
    page.locator("nav [href='#release-libvirt']").press("Enter")
    expect(page.locator("#release-libvirt .change")).to_have_attribute("open", "")
    expect(page.locator("#release-libvirt")).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("#release-libvirt .change")).not_to_have_attribute("open", "")


def test_the_report_follows_the_colour_scheme_and_its_switch(show, example):
    page = show(example)
    light, dark = "rgb(245, 246, 248)", "rgb(15, 18, 24)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_text_stays_text_in_the_report(show, marked_up):
    page = show(marked_up)
    assert page.locator("img, #own").count() == 0
    assert page.locator("script").count() == 1
    expect(page.locator("h1")).to_contain_text('<img src=x id="own">')
