"""A patch's header as a commit's message, and back."""

from __future__ import annotations

import email.errors
import email.header
import email.utils
import re
from dataclasses import dataclass
from datetime import datetime

from chartquilt.base.errors import ChartquiltError
from chartquilt.patches.parse import parse_patch
from chartquilt.patches.series import Entry

_FIELD = re.compile(r"([A-Za-z][\w-]*):[ \t]*(.*(?:\n[ \t].*)*)\n")
_TRANSPORT = re.compile(r"mime-version|content-.*|message-id|to|cc|in-reply-to|references")
_END = re.compile(r"^(---[ \t]*$|Index: |diff -)", re.MULTILINE)
DIFFSTAT = (
    r"(?m)^(?: .*\|.*\n)+ \d+ files? changed.*\n(?: (?:create|delete|mode|rename|copy) .*\n)*"
)
_DEP3_NAMES = {"author": "from", "description": "subject"}
_TAGS = re.compile(r"^(\[[^\]]*(PATCH|RFC)[^\]]*\]\s*)+")


@dataclass(frozen=True)
class Message:
    """A patch's author, date and text. The first two are spelt as in a git commit."""

    author: str = "unknown <unknown@chartquilt.invalid>"
    date: str = "946684800 +0000"
    text: str = ""

    @property
    def subject(self) -> str:
        return " ".join(self.text.strip().partition("\n\n")[0].split())

    @property
    def body(self) -> str:
        return self.text.strip().partition("\n\n")[2].strip("\n")

    def says_the_same(self, other: Message) -> bool:
        """Return whether both are equal but for a diffstat, blank lines and comments."""
        ours, theirs = (re.sub(rf"{DIFFSTAT}|^#.*", "", m.text).split() for m in (self, other))
        return (self.author, ours) == (other.author, theirs)


def as_text(data: bytes) -> str:
    """Decode a message as git does: as UTF-8 or, failing that, as latin-1."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def read_message(entry: Entry) -> Message:
    """Return a patch's message: from a mail's or DEP-3 header, its plain text or its name."""
    try:
        header = parse_patch(entry.data).header
    except ChartquiltError:
        header = b""
    text = as_text(header).replace("\r\n", "\n").replace("\0", "")
    text = _END.split(re.sub(r"\AFrom \S+ .*\n", "", text))[0]
    fields, rest = _split_fields(text)
    parts = (_TAGS.sub("", fields.get("subject", "")), rest.strip("\n"))
    whole = "\n\n".join(part for part in parts if part.strip()) or entry.path.stem
    return Message(_author(fields.get("from", "")), _date(fields.get("date", "")), whole + "\n")


def _split_fields(text: str) -> tuple[dict[str, str], str]:
    """Return a header's ``from``, ``date`` and ``subject``, and all else that a reader needs."""
    fields: dict[str, str] = {}
    rest = ""
    while field := _FIELD.match(text):
        written = field[1].lower()
        name = _DEP3_NAMES.get(written, written)
        if name not in ("from", "date", "subject") or name in fields:
            if not _TRANSPORT.fullmatch(name):
                rest += field[0]
        elif written == "description":
            # In DEP-3 the first line is the subject, and the further lines are the body.
            subject, _, body = field[2].partition("\n")
            fields[name] = _decoded(subject)
            if body:
                rest += re.sub(r"(?m)^ \.?", "", body) + "\n"
        else:
            fields[name] = _decoded(field[2])
        text = text[field.end() :]
    return fields, rest + text


def _decoded(value: str) -> str:
    """Return a mail's field on one line, with its ``=?utf-8?...?=`` words decoded."""
    value = " ".join(value.split())
    try:
        if "=?" in value:
            value = str(email.header.make_header(email.header.decode_header(value)))
    except (email.errors.MessageError, LookupError, ValueError):
        pass  # The field then stays as it is spelt.
    return " ".join(value.replace("\0", "").split())


def _author(value: str) -> str:
    """Return a ``From`` field as git spells an author: ``Name <address>``."""
    parts = re.fullmatch(r"([^<>]*?) *<([^<>]*)>.*|([^<> ]+@[^<> ]+)", value)
    if not parts:
        return Message.author
    name, address = parts[1] or "", parts[2] or parts[3] or ""
    return f"{email.utils.unquote(name) or address.partition('@')[0] or 'unknown'} <{address}>"


def _date(value: str) -> str:
    """Return a ``Date`` field as git spells it: ``946684800 +0000``."""
    try:
        moment = email.utils.parsedate_to_datetime(value)
        zone = moment.strftime("%z") or "+0000"
        seconds = int(datetime.fromisoformat(f"{moment:%Y-%m-%dT%H:%M:%S}{zone}").timestamp())
    except (ValueError, OverflowError):
        return Message.date
    return f"{seconds} {zone}" if seconds >= 0 and int(zone[1:]) <= 1400 else Message.date


def write_header(message: Message, stat: bytes) -> bytes:
    """Return what ``git format-patch --zero-commit`` puts before the diff."""
    name, _, address = message.author.rpartition(" <")
    if re.search(r'[][()<>@,:;."\\]', name):
        name = f'"{email.utils.quote(name)}"'
    seconds, zone = message.date.split()
    moment = datetime.fromtimestamp(int(seconds), datetime.strptime(zone, "%z").tzinfo)
    lines = [
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001",
        f"From: {name} <{address}",
        f"Date: {email.utils.format_datetime(moment)}",
        f"Subject: [PATCH] {message.subject}",
    ]
    if not (message.author + message.text).isascii():
        lines += ["MIME-Version: 1.0", "Content-Type: text/plain; charset=UTF-8"]
        lines += ["Content-Transfer-Encoding: 8bit"]
    # git am and patch would take such lines for the end of the message, or for a change.
    body = re.sub(
        r"(?m)^(?=\s*(---|\+\+\+ |@@ -|diff -|Index: )|From \S+ .*\d{4}$)", "> ", message.body
    )
    lines.append("")
    if body:
        lines.append(body)
    lines += ["---", ""]
    return "\n".join(lines).encode() + stat + b"\n"
