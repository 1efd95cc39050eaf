"""The HTML report in a real browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from chartquilt.checks.findings import Finding
from chartquilt.review.compare import DiffRequest, review
from support import apps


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
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_text_stays_text_in_the_report(show, marked_up):
    page = show(marked_up, "#summary?q=img")
    expect(page.locator(".diff").first).to_contain_text('<img src=x id="own">')
    assert page.locator("img, #own").count() == 0
    assert page.locator("script").count() == 1
    expect(page.locator("h1")).to_contain_text('<img src=x id="own">')


@pytest.fixture(scope="module")
def large(example):
    """Two patches that both reach 40 objects in each of 5 releases, and one with no effect."""
    model, first = example.changes[-1], example.patches[0]

    def changes(*patches):
        return tuple(
            replace(model, release=f"app{r}", object=f"Job/job-{n}", patches=patches, change=kind)
            for r in range(5)
            for n in range(40)
            for kind in ["removed" if n == 39 else "changed"]
        )

    one = replace(first, name="0020-labels.patch", changes=changes("0020-labels.patch")[::4])
    two = replace(first, name="0021-more.patch", changes=changes("0021-more.patch"))
    idle = replace(first, name="0022-idle.patch", changes=(), effect="none", note="it is idle")
    finding = Finding("it will fail", "immutable-field", release="app1", object="Job/job-1")
    return replace(
        example, changes=changes("0021-more.patch"), patches=(one, two, idle), findings=(finding,)
    )


def shown(page, selector=".change"):
    return page.locator(selector).filter(visible=True)


def test_a_release_within_a_patch_shows_only_that_patchs_objects(show, large):
    page = show(large)
    page.locator("nav").get_by_text("0020-labels").click()
    shown(page, ".choices a").get_by_text("app3").click()
    expect(shown(page)).to_have_count(10)
    expect(shown(page, "h2")).to_contain_text("10 of 50 objects")
    shown(page, ".choices a").get_by_text("all releases").click()
    page.locator("#search").fill("app2")
    expect(shown(page)).to_have_count(10)
    expect(page.locator("#matches")).to_have_text("10 matches for “app2” in this patch")
    page.locator("#widen").click()
    expect(shown(page)).to_have_count(40)


def test_the_address_keeps_the_search_and_the_place(show, large):
    page = show(large)
    page.locator("#search").fill("app4 job-3")
    expect(page.locator("#release-app4 h2")).to_contain_text("11 of 40 objects")
    for _ in range(7):
        page.keyboard.press("Enter")
    card = page.locator("#release-app4--Job\\.job-36")
    address = page.url

    def is_there(page):
        expect(page.locator("#search")).to_have_value("app4 job-3")
        expect(page.locator("#position")).to_have_text("8/11")
        expect(page.locator("#release-app4--Job\\.job-36 > summary")).to_be_in_viewport()

    page.reload()
    is_there(page)
    card.locator(".chip").first.click()
    expect(page.locator("#search")).to_have_value("")
    page.go_back()
    is_there(page)
    is_there(show(large, address[address.index("#") :]))


def test_each_object_has_a_link_and_a_lost_one_is_explained(show, large):
    page = show(large, "#release-app2--Job.job-30")
    expect(page.locator("#release-app2--Job\\.job-30 .diff").first).to_be_in_viewport()
    expect(page.locator("#release-app2--Job\\.job-0")).not_to_be_in_viewport()
    page = show(large, "#release-gone")
    expect(shown(page, "section")).to_contain_text("This report has no page release-gone")


@pytest.mark.parametrize(
    ("words", "expected"), [("0022", "0022-idle.patch"), ("immutable-field", "it will fail")]
)
def test_the_search_finds_patches_and_findings(show, large, words, expected):
    page = show(large)
    page.locator("#search").fill(words)
    expect(page.locator(".hit")).to_contain_text(expected)
    expect(page.locator(".hit")).to_be_in_viewport()


def test_the_tiles_lead_to_lists(show, large):
    page = show(large)
    page.locator(".tiles").get_by_text("removed").click()
    expect(page.locator("#matches")).to_have_text("5 removed objects")
    expect(shown(page)).to_have_count(5)
    page.go_back()
    page.locator(".tiles").get_by_text("no effect").click()
    expect(shown(page, ".item")).to_contain_text(["0022-idle.patch it is idle"])


def test_the_keys_scroll_after_a_page_is_turned(show, large):
    page = show(large, "#release-app0")
    page.keyboard.press("n")
    expect(page.locator("#release-app1 h2")).to_be_in_viewport()
    page.keyboard.press("PageDown")
    expect(page.locator("#release-app1 h2")).not_to_be_in_viewport()


def test_a_cards_body_is_built_only_once_it_is_opened(show, large):
    page = show(large)
    page.locator("nav").get_by_text("0021-more").click()
    expect(page.locator(".diff")).to_have_count(0)
    shown(page, "button").get_by_text("Expand all").click()
    expect(page.locator(".change[open]:has(.diff)")).to_have_count(200)


def test_a_releases_order_shows_which_job_waits_for_which(show, example):
    page = show(example, "#release-nova")
    shown(page, "a").get_by_text("Install order of nova").click()
    edge = "#order--nova .edge[data-first='Job/nova-db-init'][data-then='Job/nova-db-sync']"
    expect(page.locator(edge)).to_have_count(1)


def test_a_releases_order_shows_its_hooks_by_weight(show, example):
    page = show(example, "#order--nova")
    edge = ".edge[data-first='Job/nova-cell-setup'][data-then='Job/nova-bootstrap']"
    expect(page.locator(f"#order--nova {edge}")).to_have_count(1)


def test_a_phone_gets_a_wide_search_legible_labels_and_one_column(show, example):
    page = show(example, width=390)
    assert page.locator("#search").bounding_box()["width"] > 300
    page.locator("#menu").click()
    page.locator("nav").get_by_text("Install order").click()
    assert shown(page, ".node text").first.bounding_box()["height"] >= 11
    page.goto(page.url.partition("#")[0] + "#release-neutron")
    old, new = (
        page.locator(
            f"#release-neutron td.{sign}:has(mark), #release-neutron td.{sign}:not(.no)"
        ).first
        for sign in ("del", "ins")
    )
    assert min(old.bounding_box()["width"], new.bounding_box()["width"]) > 300
    for address in page.locator("nav a").evaluate_all("links => links.map(link => link.href)"):
        page.goto(address)
        assert page.locator("main").evaluate("main => main.scrollWidth") <= 390, address


def test_a_line_next_to_a_password_is_shown_and_the_password_is_not(show, tmp_path):
    def secret(debug):
        return (
            "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n"
            f"  OS_AUTH_URL: http://keystone:{5000 + debug}/v3\n"
            f"  a.conf: |\n    [db]\n    password = Tr0ub4dor3x\n    debug = {debug}\n"
        )

    files = {"patches/1.patch": apps.patch("web/templates/s.yaml", secret(0), secret(1))}
    folder = apps.project(tmp_path / "app", {"web": {"templates/s.yaml": secret(0)}}, files)
    page = show(review(str(folder), DiffRequest()), "#release-web")
    for text in ("debug = 1", "password = (masked)", "http://keystone:5001/v3"):
        expect(shown(page)).to_contain_text(text)
    assert "Tr0ub4dor3x" not in (tmp_path / "report.html").read_text()
