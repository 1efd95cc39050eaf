import json
from dataclasses import replace

from markdown_it import MarkdownIt

from chartquilt.review import formats


def test_text_starts_with_a_summary_and_is_coloured_on_request(example, marked_up):
    text = formats.write(replace(example, findings=()), "text")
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


VERDICT = "3 errors, 1 warning; in disabled releases, 3 warnings"


def test_text_opens_with_the_findings_and_counts_disabled_releases_apart(troubled):
    text = formats.write(troubled, "text")
    assert text.splitlines()[:4] == [
        VERDICT,
        "  3 errors: immutable-field from 1-labels.patch",
        "  1 warning: schema from 3-nfs.patch",
        "  3 warnings in disabled releases: immutable-field from 1-labels.patch",
    ]
    findings, _, rest = text.partition("The upgrade: 3 restarts; in disabled releases, 3 restarts")
    assert "edit: patches/3-nfs.patch:7" in findings
    assert "with these values:\n    nfs:\n      enabled: true\n" in findings
    assert "spare Deployment/spare-0: if this disabled release is enabled: " in findings
    assert "disabled releases are enabled\n  spare Deployment/spare-0" in rest
    assert "spare (disabled): 3 changed" in rest


def test_json_marks_disabled_releases_and_counts_them_apart(troubled):
    result = json.loads(formats.write(troubled, "json"))
    assert result["disabled"] == ["spare"]
    assert result["totals"] == {
        "errors": 3,
        "warnings": 1,
        "restarts": 3,
        "disabled_warnings": 3,
        "disabled_restarts": 3,
    }
    for key in ("findings", "restarts"):
        assert [one["release"] for one in result[key] if one.get("disabled")] == ["spare"] * 3


def test_markdown_opens_with_the_verdict_and_says_how_to_mend_a_finding(example, troubled):
    clean = formats.write(replace(example, findings=()), "markdown")
    assert clean.startswith("### No errors or warnings\n")
    text = formats.write(troubled, "markdown")
    assert text.startswith(
        f"### {VERDICT}\n\n- **3 errors**: `immutable-field` from `1-labels.patch`\n"
    )
    page = MarkdownIt().render(text)
    assert "<li>edit <code>patches/3-nfs.patch:7</code></li>" in page
    assert '<code class="language-yaml">nfs:\n  enabled: true\n</code>' in page


def test_markdown_cuts_diffs_before_findings_and_keeps_one_of_each_total(troubled):
    explored, *others = troubled.findings
    changes = tuple(replace(c, release=f"r{n}") for n in range(100) for c in troubled.changes)
    common = tuple(replace(explored, rule="token", object=f"Job/j{n}") for n in range(500))
    large = replace(troubled, changes=changes, unchecked=("x" * 200,) * 99)

    text = formats.write(replace(large, findings=(*common[:100], *others)), "markdown")
    assert text.count("\n- **warning** `token`") == 100
    assert "Cut to fit a comment" in text

    text = formats.write(replace(large, findings=(*common, explored, *others)), "markdown")
    assert len(text.encode()) <= 60_000
    assert "**500 warnings**: `token`" in text
    assert text.count("\n- **error** ") == 3
    assert "\n- **warning** `schema`" in text
    kept = text.count("\n- **warning** `token`")
    assert f"and {500 - kept} more, cut to fit" in text
