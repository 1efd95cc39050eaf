"""Split a patch into sections, one for each file, and refuse what other tools would pass over."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass, replace

from chartquilt.base import text
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR
from chartquilt.patches import names
from chartquilt.patches.binary import read_blocks
from chartquilt.patches.hunks import HEADER, read_hunks, starts_file
from chartquilt.patches.model import Operation, Refusal, Section, join_lines, split_lines

_GIT_HEADER = re.compile(
    r"(old mode|new mode|deleted file mode|new file mode|copy from|copy to|rename from|rename to"
    r"|similarity index|dissimilarity index|index) (.*?) *\r?$"
)
_INDEX = re.compile(r"([0-9a-f]+)\.\.([0-9a-f]+)(?: ([0-7]+))?")
_MAIL = re.compile(r"From [0-9a-f]{40,64} |Subject: ")
_AGAIN = "make the patch again with git diff or diff -u"
_UNREADABLE = (
    (HEADER, "this hunk follows no file header, and would be skipped", "remove the text before it"),
    (re.compile(r"\*{15}(?!\*).*\n\*\*\* \d"), "this is a context-format diff", _AGAIN),
    (re.compile(r"diff --(cc|combined) "), "this is the combined diff of a merge", _AGAIN),
    (re.compile(r"<{7} "), "the patch holds the markers of a merge conflict", "finish the merge"),
    (
        re.compile(r"Binary files .* differ"),
        "the patch names a binary file but lacks its data",
        "make the patch again with git diff --binary",
    ),
)
_ENCODED = re.compile(r"Content-Transfer-Encoding: *(quoted-printable|base64)", re.IGNORECASE)


@dataclass(frozen=True)
class Patch:
    """A patch file: its sections, with the text before the first and after the last."""

    header: bytes
    sections: tuple[Section, ...]
    footer: bytes


def as_utf8(data: bytes) -> bytes:
    """Return the patch without a byte order mark,
    and converted if it is UTF-16. Other bytes stay.
    """
    if not text.is_utf8(data):
        return text.decode(data, "").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def parse_patch(data: bytes) -> Patch:
    """Read a patch file. An error has its line; the caller adds the file."""
    data = as_utf8(data)
    lines = split_lines(data if b"\n" in data else data.replace(b"\r", b"\n"))
    sections: list[Section] = []
    at = end = mail = 0
    in_message = False
    while at < len(lines):
        if found := _section(lines, at, lenient=in_message or not sections):
            sections.append(replace(found[0], mail=mail, text=join_lines(lines[at : found[1]])))
            at = end = found[1]
            in_message = False
            continue
        if _MAIL.match(lines[at]):
            in_message, mail = True, mail + 1
        elif lines[at].rstrip() == "---":
            in_message = False
        _refuse_unreadable(lines, at, in_message)
        at += 1
    if not sections:
        message = "the patch holds no unified diff" if data.strip() else "the patch is empty"
        raise Refusal(message, None, f"{_AGAIN}, or take it out of the series")
    return Patch(
        join_lines(lines[: sections[0].line - 1]), tuple(sections), join_lines(lines[end:])
    )


def _refuse_unreadable(lines: list[str], at: int, in_message: bool) -> None:
    if encoded := _ENCODED.match(lines[at]):
        message = f"the mail is encoded as {encoded[1]}"
        raise Refusal(message, at + 1, "apply it with git am, then write it with git format-patch")
    if in_message:  # A commit message may quote anything.
        return
    for pattern, message, remedy in _UNREADABLE:
        if pattern.match("".join(lines[at : at + 2])):
            raise Refusal(message, at + 1, remedy)


def _section(lines: list[str], at: int, lenient: bool) -> tuple[Section, int] | None:
    """Return the section at index `at`. Where a message may stand, a header alone is only text."""
    following = "".join(lines[at + 1 : at + 2])
    if lines[at].startswith("diff --git "):
        if _GIT_HEADER.match(following) or following.startswith("--- "):
            return _git_section(lines, at)
    elif starts_file(lines, at):
        if "".join(lines[at + 2 : at + 3]).startswith("@@"):
            return _unified_section(lines, at)
    else:
        return None
    if lenient:
        return None
    raise _cut_short(at)


def _cut_short(at: int) -> Refusal:
    return Refusal(
        "no change follows this file header, so the patch may be cut short", at + 1, _AGAIN
    )


def _unified_section(lines: list[str], at: int) -> tuple[Section, int]:
    (old, old_absent), (new, new_absent) = map(names.header_name, lines[at : at + 2])
    hunks, end = read_hunks(lines, at + 2, crlf=lines[at + 1].endswith("\r\n"))
    if not hunks:
        raise _cut_short(at)
    operation = Operation.EDIT
    if old is None or (old_absent and hunks[0].old_start == 0):
        operation, old = Operation.CREATE, None
    elif new is None or (new_absent and hunks[0].new_start == 0):
        operation, new = Operation.DELETE, None
    if old is None and new is None:
        raise Refusal("the header names no file", at + 1, _AGAIN)
    return Section(at + 1, operation, old, new, hunks), end


def _git_section(lines: list[str], start: int) -> tuple[Section, int]:
    headers = {}
    at = start + 1
    while at < len(lines) and (header := _GIT_HEADER.match(lines[at])):
        headers[header[1]] = header[2]
        at += 1
    section = Section(start + 1, Operation.EDIT, *names.git_names(lines[start]))
    following = "".join(lines[at : at + 1])
    if following.startswith("GIT binary patch"):
        blocks, at = read_blocks(lines, at + 1)
        section = replace(section, blocks=blocks)
    elif following and starts_file(lines, at):
        section, at = _unified_section(lines, at)
    elif following:
        _refuse_unreadable(lines, at, in_message=False)
    section = _with_git_headers(replace(section, line=start + 1), headers)
    if not (section.hunks or section.blocks) and _promises_content(section, headers):
        raise _cut_short(start)
    return section, at


def _promises_content(section: Section, headers: dict[str, str]) -> bool:
    if section.operation is Operation.CREATE:
        # e69de29 and 473a0f4 name the empty blob, in SHA-1 and in SHA-256.
        return section.blobs[1][:7] not in ("", "e69de29", "473a0f4")
    if section.operation is Operation.EDIT and "new mode" not in headers:
        return True
    partly = headers.get("similarity index", "100%") != "100%"
    return section.operation is not Operation.DELETE and (partly or len(set(section.blobs)) == 2)


def _with_git_headers(section: Section, headers: dict[str, str]) -> Section:
    index = _INDEX.match(headers.get("index", ""))
    if index:
        section = replace(section, blobs=(index[1], index[2]))
    old_mode = _mode(headers.get("old mode") or headers.get("deleted file mode"), section.line)
    new_mode = _mode(headers.get("new mode") or headers.get("new file mode"), section.line)
    if index and _mode(index[3], section.line) == LINK:
        old_mode = new_mode = LINK
    section = replace(section, old_mode=old_mode, new_mode=new_mode)
    if "new file mode" in headers and section.new:
        return replace(section, operation=Operation.CREATE, old=None)
    if "deleted file mode" in headers and section.old:
        return replace(section, operation=Operation.DELETE, new=None)
    for word, operation in (("rename", Operation.RENAME), ("copy", Operation.COPY)):
        old, new = headers.get(f"{word} from"), headers.get(f"{word} to")
        if old and new:
            old, new = names.unquote(old), names.unquote(new)
            return replace(section, operation=operation, old=old, new=new)
        if old or new:
            raise _cut_short(section.line - 1)
    return section


def _mode(octal: str | None, line: int) -> int | None:
    if octal is None:
        return None
    if octal == "120000":
        return LINK
    if not re.fullmatch("100[0-7]{3}", octal):
        raise Refusal(f"mode {octal} is that of no file or symbolic link", line, _AGAIN)
    return EXECUTABLE if int(octal, 8) & 0o100 else REGULAR
