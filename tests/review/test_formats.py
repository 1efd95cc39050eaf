from dataclasses import replace

from markdown_it import MarkdownIt

from chartquilt.review import formats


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
