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
        """Equal but for a diffstat, and the blank lines and comments that git's editor drops."""
        ours, theirs = (re.sub(rf"{DIFFSTAT}|^#.*", "", m.text).split() for m in (self, other))
        return (self.author, ours) == (other.author, theirs)


def as_text(data: bytes) -> str:
    """A message that is not UTF-8 is read as latin-1, as git reads it."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def read_message(entry: Entry) -> Message:
    """The patch's message: from a mail's or DEP-3 header, else its plain text, else its name."""
    try:
        header = parse_patch(entry.data).header
    except ChartquiltError:
        header = b""
    text = as_text(header).replace("\r\n", "\n").replace("\0", "")
    text = _END.split(re.sub(r"\AFrom \S+ .*\n", "", text))[0]
    fields: dict[str, str] = {}
    others = ""
    while field := _FIELD.match(text):
        name = {"author": "from", "description": "subject"}.get(field[1].lower(), field[1].lower())
        if name in ("from", "date", "subject") and name not in fields:
            value, _, more = field[2].partition("\n")
            folded = field[1].lower() != "description"
            fields[name] = _decoded(field[2] if folded else value)
            others += "" if folded or not more else re.sub(r"(?m)^ \.?", "", more) + "\n"
        elif not _TRANSPORT.fullmatch(name):
            others += field[0]
        text = text[field.end() :]
    parts = (_TAGS.sub("", fields.get("subject", "")), (others + text).strip("\n"))
    whole = "\n\n".join(part for part in parts if part.strip()) or entry.path.stem
    return Message(_author(fields.get("from", "")), _date(fields.get("date", "")), whole + "\n")


def _decoded(value: str) -> str:
    value = " ".join(value.split())
    try:
        if "=?" in value:
            value = str(email.header.make_header(email.header.decode_header(value)))
    except (email.errors.MessageError, LookupError, ValueError):
        pass  # The field then stays as it is spelt.
    return " ".join(value.replace("\0", "").split())


def _author(value: str) -> str:
    parts = re.fullmatch(r"([^<>]*?) *<([^<>]*)>.*|([^<> ]+@[^<> ]+)", value)
    if not parts:
        return Message.author
    name, address = parts[1] or "", parts[2] or parts[3] or ""
    return f"{email.utils.unquote(name) or address.partition('@')[0] or 'unknown'} <{address}>"


def _date(value: str) -> str:
    try:
        moment = email.utils.parsedate_to_datetime(value)
        zone = moment.strftime("%z") or "+0000"
        seconds = int(datetime.fromisoformat(f"{moment:%Y-%m-%dT%H:%M:%S}{zone}").timestamp())
    except (ValueError, OverflowError):
        return Message.date
    return f"{seconds} {zone}" if seconds >= 0 and int(zone[1:]) <= 1400 else Message.date


def write_header(message: Message, stat: bytes) -> bytes:
    """What ``git format-patch --zero-commit`` puts before the diff."""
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
    lines += ["", *([body] if body else []), "---", ""]
    return "\n".join(lines).encode() + stat + b"\n"
