"""The masker of a run: it learns credentials, and hides them in messages and in files."""

from __future__ import annotations

import base64
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from urllib.parse import quote

from chartquilt.masking.credentials import (
    HIDDEN,
    hide_spans,
    is_credential,
    looks_random,
    mask_sentence,
    names_password,
)
from chartquilt.masking.files import mask_file
from chartquilt.masking.known import Credential
from chartquilt.masking.search import StringSet

_NUMBER = re.compile(r"(?<![\w.:/-])\d[\d_]*(\.\d+)?(e[-+]?\d+)?(?![\w/-]|\.\d)")
_SMALLEST_NUMBER = 1000
"""A smaller number in a message is more likely a line or a port than a password."""
_SHORTEST = 6
"""A shorter credential is hidden only beside its key."""
_ESCAPE = re.compile(r"(%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt])$")
_QUOTES = ("'", '"')


class Masker:
    """Hides credentials by their look, and those that it has learnt wherever they recur.

    There are two kinds of text. In a file (`text`), whatever stands after ``password:`` is hidden,
    and so is all that might be a credential. A sentence (`message`) cannot be read so, as in
    "Secret/db-password: not found", and loses only what is surely one.

    A masker that is not `active` hides nothing. Threads may share one.
    """

    def __init__(self, *, active: bool = True) -> None:
        self.active = active
        self._guard = threading.RLock()
        self._searches: list[Callable[[], Iterable[Credential]]] = []
        self._credentials: set[Credential] = set()
        self._object_names: set[str] = set()
        # These two follow from the sets above, and are made anew when those have changed.
        self._in_messages: _KnownInMessages | None = None
        self._in_files: _KnownInFiles | None = None

    def learn(self, find: Callable[[], Iterable[Credential]]) -> None:
        """Hide the credentials that `find` gives from now on.

        `find` is called when the next text is masked, so perhaps never.
        """
        self._searches.append(find)

    def learn_object_names(self, names: Iterable[str]) -> None:
        """Let `text` show a learnt value that is one of these names, or a part of one."""
        with self._guard:
            self._object_names.update(names)
            self._in_files = None

    def message(self, text: str) -> str:
        """Return a finding's message, an error or a line of the log, its credentials hidden."""
        if not self.active:
            return text
        with self._guard:
            self._run_searches()
            if self._in_messages is None:
                self._in_messages = _KnownInMessages(self._credentials)
            known = self._in_messages
        return "\n".join(mask_sentence(known.hide(line)) for line in text.split("\n"))

    def text(self, text: str) -> str:
        """Return the text of a file or a field, its credentials hidden and its lines as many."""
        if not self.active:
            return text
        with self._guard:
            self._run_searches()
            if self._in_files is None:
                self._in_files = _KnownInFiles(self._credentials, self._object_names)
            known = self._in_files
        return mask_file(known.hide(text))

    def _run_searches(self) -> None:
        while self._searches:
            if new := set(self._searches.pop()()) - self._credentials:
                self._credentials |= new
                self._in_messages = self._in_files = None


class _KnownInFiles:
    """The credentials that are no part of an object's name, in every spelling."""

    def __init__(self, credentials: Set[Credential], object_names: Set[str]) -> None:
        values = {str(credential.value) for credential in credentials}
        names = "\n".join(object_names)
        values -= {names[start:end] for start, end in StringSet(values).spans_in(names)}
        self._texts = StringSet(spelling for value in values for spelling in _spellings(value))
        words = values & {str(one.value) for one in credentials if _is_plain_password(one)}
        self._words = StringSet(spelling for word in words for spelling in (word, _in_base64(word)))

    def hide(self, text: str) -> str:
        """Return `text` without these credentials. A plain word is hidden only as a whole word."""
        spans = list(self._texts.spans_in(text))
        for start, end in self._words.spans_in(text):
            before = _ESCAPE.sub(" ", text[max(start - 6, 0) : start])
            if not (before[-1:].isalnum() or text[end : end + 1].isalnum()):
                spans.append((start, end))
        return hide_spans(text, spans)


def _is_plain_password(credential: Credential) -> bool:
    """Return whether it is a password such as ``sunshine``, which `_spellings` leaves out.

    The placeholder ``password`` is none: hiding that would take the keys out of a file.
    """
    key, word = credential.key, str(credential.value)
    if len(word) < _SHORTEST or _spellings(word) or is_credential(word, word):
        return False
    if names_password(key):  # Unlike such a key as server-password/post.
        return re.search(r"(?i)pass[a-z]*$", key) is not None
    return credential.is_certain and not _names_where_it_is_kept(key, word)


def _in_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


class _KnownInMessages:
    """The credentials that are certain, sorted by how each is recognised in a sentence."""

    def __init__(self, credentials: Iterable[Credential]) -> None:
        self._numbers: set[float] = set()
        self._keys_of_word: dict[str, set[str]] = {}
        """A password that is an ordinary word is hidden only where a line has its key too."""
        texts: set[str] = set()
        for key, value, is_certain in credentials:
            if not is_certain:
                continue
            if not isinstance(value, str):
                if abs(value) >= _SMALLEST_NUMBER:
                    with suppress(OverflowError):
                        self._numbers.add(float(value))  # Helm holds every number as a float64.
            elif _names_where_it_is_kept(key, value):
                continue
            elif spellings := _spellings(value):
                texts |= spellings
            elif value != key:
                self._keys_of_word.setdefault(value, set()).add(key)
        self._texts = StringSet(texts)
        self._words = StringSet(self._keys_of_word)

    def hide(self, line: str) -> str:
        """Return one line of a message without these credentials."""
        line = hide_spans(line, self._text_spans(line))
        line = hide_spans(line, self._word_spans(line))
        if not self._numbers:
            return line
        return _NUMBER.sub(lambda match: HIDDEN if self._is_known(match[0]) else match[0], line)

    def _text_spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Yield where the credentials stand. One of mere letters must not be part of a word."""
        spans = list(self._texts.spans_in(line))
        starts, ends = {start for start, _ in spans}, {end for _, end in spans}
        for start, end in spans:
            follows_letter = "a" <= line[start - 1 : start] <= "z" and start not in ends
            precedes_letter = "a" <= line[end : end + 1] <= "z" and end not in starts
            if not (line[start:end].isalpha() and (follows_letter or precedes_letter)):
                yield start, end

    def _word_spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Yield where a word is given as its key's value: ``password: nova`` or ``'nova'``."""
        for start, end in self._words.spans_in(line):
            if end < len(line) and not line.startswith(_QUOTES, end):
                continue
            keys = self._keys_of_word[line[start:end]]
            if line.endswith(_QUOTES, 0, start):
                if any(key in line for key in keys):
                    yield start, end
            elif any(line.endswith(f"{key}: ", 0, start) for key in keys):
                yield start, end

    def _is_known(self, number: str) -> bool:
        """Return whether `number` is a credential, read as a decimal or as YAML's octal."""
        number = number.replace("_", "")
        if float(number) in self._numbers:
            return True
        return bool(re.fullmatch(r"[0-7]{1,30}", number)) and int(number, 8) in self._numbers


def _spellings(secret: str) -> set[str]:
    """Return the ways in which `secret` may be printed; none if it could be an ordinary word."""
    # A default such as "password" or "keystone" would blank out our own sentences.
    if len(secret) < _SHORTEST or re.fullmatch(r"[a-z]{,8}|\d{,7}", secret):
        return set()
    data = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1], repr(secret)[1:-1], " ".join(secret.split())
    # Where a template leaves it unquoted, YAML takes such a start for an alias or a tag.
    named = re.findall(r"^[*!&]([\w-]{6,})", secret)
    return {secret, *named, *escaped, quote(data, safe=""), _in_base64(secret)}


def _names_where_it_is_kept(key: str, value: str) -> bool:
    """Return whether `value` only points at a credential, as in ``secret: nova-tls``."""
    if "existing" not in key.lower() and not re.search(r"(?i)(secret|key)s?$", key):
        return False
    if re.search(r"(?i)(client|api|access|shared|private)[_-]?(secret|key)$", key):
        return False
    is_name = re.fullmatch(r"[a-z][a-z0-9]*([._/-][a-z0-9]+)*|[A-Z]+(_[A-Z]+)*|[A-Za-z]+", value)
    return is_name is not None and not looks_random(value)
