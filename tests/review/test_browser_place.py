"""The HTML report keeps the reader's place."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from chartquilt.review.model import Unrendered

CARD = "#release-web--ConfigMap.b-bin"
# The texts of the first lines in sight.
TOP = """() => {
  const frame = document.querySelector("main").getBoundingClientRect();
  const top = frame.top + document.getElementById("results").offsetHeight;
  return [...document.querySelectorAll("main :is(td.ins, td.del, summary)")]
    .filter((one) => one.checkVisibility({ contentVisibilityAuto: true }))
    .map((one) => [one.getBoundingClientRect().top, one.textContent])
    .filter(([y]) => y >= top && y < top + 120).map(([, text]) => text);
}"""


def scroll(page, pixels):
    """Scroll with the wheel until the address follows, and return a line near the top."""
    before = page.url
    page.mouse.move(250 if page.viewport_size["width"] < 500 else 700, 400)
    page.mouse.wheel(0, pixels)
    page.wait_for_url(lambda url: url != before and "line=" in url)
    lines = page.evaluate(TOP)
    return lines[len(lines) // 2]


def expect_at_top(page, line):
    page.wait_for_function(f"(line) => ({TOP})().includes(line)", arg=line, timeout=10_000)


def address_of(page):
    return "#" + page.url.partition("#")[2]


@pytest.mark.parametrize(("query", "width"), [("", 1200), ("", 390), ("?q=echo", 1200)])
def test_a_line_of_a_long_diff_outlasts_a_reload_and_a_new_tab(show, troubled, query, width):
    page = show(troubled, CARD + query, width)
    expect(page.locator(".hit .diff").first).to_be_in_viewport()
    line = scroll(page, 4500)
    address = address_of(page)
    assert "b-bin" in address
    page.reload()
    expect_at_top(page, line)
    assert address_of(page).startswith(address.partition("&down")[0])
    expect_at_top(show(troubled, address, width), line)


def test_a_place_in_the_summary_opens_in_a_new_tab(show, troubled):
    broken = tuple(Unrendered(f"r{n}", "new", "it fails", (), False) for n in range(30))
    long = replace(troubled, unrendered=broken, findings=troubled.findings[:3])
    page = show(long)
    page.mouse.move(700, 400)
    page.mouse.wheel(0, 200)
    page.wait_for_url("**#summary?line=*")
    tiles = page.locator(".tiles").bounding_box()["y"]
    other = show(long, address_of(page))
    assert other.locator(".tiles").bounding_box()["y"] == pytest.approx(tiles, abs=2)


def test_tab_goes_on_from_the_object_of_a_link(show, troubled):
    page = show(troubled, "#findings")
    page.goto(page.url.partition("#")[0] + CARD)
    for one in (page, show(troubled, CARD)):
        expect(one.locator(".hit > summary")).to_be_in_viewport()
        one.keyboard.press("Tab")
        expect(one.locator(".hit > summary")).to_be_focused()
        expect(one.locator(".hit > summary")).to_be_in_viewport()


def test_the_end_of_a_search_leads_back_to_where_it_began(show, troubled):
    page = show(troubled, CARD)
    expect(page.locator(".hit > summary")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("spare")
    page.keyboard.press("Escape")
    expect(page.locator(f"[id='{CARD[1:]}'] > summary")).to_be_in_viewport()
    assert address_of(page) == CARD

    line = scroll(page, 2500)
    page.locator("#search").fill("spare")
    page.locator("#search").fill("")
    expect_at_top(page, line)
