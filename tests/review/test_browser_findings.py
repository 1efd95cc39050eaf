"""What the HTML report says of findings, restarts and reasons, and how they are found."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect


def shown(page, selector):
    return page.locator(selector).filter(visible=True)


def test_the_first_page_totals_the_findings_by_rule_and_patch(show, troubled):
    page = show(troubled)
    expect(shown(page, "h2")).to_have_text("3 errors, 1 warning; in disabled releases, 3 warnings")
    rows = shown(page, ".totals tr:has(td)")
    expect(rows).to_have_text(
        [
            "3 errors immutable-field web 1-labels",
            "1 warning schema 3-nfs",
            "3 warnings in disabled releases immutable-field spare 1-labels",
        ]
    )
    expect(rows.last).to_be_in_viewport()
    rows.last.get_by_text("immutable-field").click()
    expect(page.locator("#findings .item").last).to_be_in_viewport()


def test_disabled_releases_are_marked_and_counted_apart(show, troubled):
    page = show(troubled, "#restarts")
    for name, number in (("restarts", 3), ("findings", 4)):
        expect(page.locator(f"nav [href='#{name}'] .n")).to_have_text([str(number), "+3 disabled"])
    expect(page.locator("#restarts")).to_contain_text("replaces the pods of 3 workloads")
    releases = shown(page, ".item td:first-child")
    expect(releases).to_have_text(["web"] * 3 + ["spare disabled"] * 3)
    page.locator("nav").get_by_text("Findings").click()
    dormant = shown(page, ".item:has(.disabled)")
    expect(dormant).to_contain_text(["if this disabled release is enabled: spec.selector"] * 3)


def test_a_finding_about_no_object_shows_its_line_to_edit_and_its_values(show, troubled):
    page = show(replace(troubled, findings=troubled.findings[:1]))
    card = shown(page, ".note:has(.badge.warning)")
    expect(card.locator(".where")).to_have_text(
        ["in web/templates/nfs.yaml:4", "edit patches/3-nfs.patch:7"]
    )
    assert card.locator("pre").inner_text() == "  nfs:\n    enabled: true\n"


@pytest.mark.parametrize("address", ["#findings", "#restarts"])
def test_findings_and_restarts_link_to_their_objects(show, troubled, address):
    page = show(troubled, address)
    shown(page, "a").get_by_text("Deployment/web-2").click()
    expect(page.locator("#release-web .hit > summary")).to_contain_text("Deployment/web-2")
    expect(page.locator(".hit .diff").first).to_be_in_viewport()


@pytest.mark.parametrize(
    ("address", "more", "rest"),
    [
        ("#restarts", "and 1 more", ["metadata.labels.zone"]),
        ("#no-effect", "and 3 more", ["key2", "key3", "key4"]),
    ],
)
def test_what_is_only_counted_opens(show, troubled, address, more, rest):
    page = show(troubled, address)
    expect(shown(page, ".more li")).to_have_count(0)
    shown(page, "summary").get_by_text(more).first.click()
    expect(shown(page, ".more li")).to_have_text(rest)


def test_code_in_a_message_is_shown_without_backticks(show, troubled):
    page = show(troubled, "#no-effect")
    expect(shown(page, "code").get_by_text(".Values.nfs", exact=True)).to_have_count(1)
    assert "`" not in page.locator("main").text_content()


def test_a_search_says_that_the_chosen_release_narrows_it(show, troubled):
    page = show(troubled)
    page.locator("nav").get_by_text("1-labels").click()
    shown(page, ".choices a").get_by_text("web").click()
    page.locator("#search").fill("spare")
    said = "0 matches for “spare” in web; 3 in the rest of this patch"
    expect(page.locator("#matches")).to_have_text(said)
    page.locator("#widen").click()
    expect(shown(page, ".change")).to_have_count(3)


def test_a_search_on_a_patchs_page_covers_its_reasons(show, troubled):
    page = show(troubled, "#patch-upstream-3-nfs.patch?q=not+hold")
    expect(page.locator("#matches")).to_have_text("1 match for “not hold” in this patch")


def test_the_search_finds_reasons_and_what_does_not_render(show, troubled):
    page = show(troubled)
    for words, expected in {
        "`.Values.nfs` does not hold": "the condition .Values.nfs does not hold",
        "does not render": "broken does not render",
        "no licence": "broken does not render",
        "key4": "overrides the changed default",
    }.items():
        page.locator("#search").fill(words)
        expect(page.locator(".hit")).to_contain_text(expected)
        expect(page.locator(".hit")).to_be_in_viewport()
    expect(page.locator(".hit").get_by_text("key4")).to_be_visible()
