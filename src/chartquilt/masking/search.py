"""Look for many strings at once, in a time that does not grow with their number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator


class StringSet:
    """Strings to look for, indexed by how they start.

    At each position of a text, one look-up gives the lengths of the strings that start like it,
    and one more for each length tells whether such a string is there.
    """

    def __init__(self, strings: Iterable[str] = ()) -> None:
        self._strings = {string for string in strings if string}
        self._width = min(map(len, self._strings), default=0)
        self._lengths: dict[str, set[int]] = {}
        for string in self._strings:
            self._lengths.setdefault(string[: self._width], set()).add(len(string))

    def spans_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of every occurrence in `text`, overlapping ones too."""
        if not self._strings:
            return
        width, lengths = self._width, self._lengths
        for start in range(len(text) - width + 1):
            for length in lengths.get(text[start : start + width], ()):
                end = start + length
                if end <= len(text) and text[start:end] in self._strings:
                    yield start, end
