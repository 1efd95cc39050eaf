"""Versions and constraints as Helm and Flux read them (the rules of Masterminds/semver 3.4)."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(
    rf"(?a)v?(\d{{1,40}})(?:\.(\d{{1,40}}))?(?:\.(\d{{1,40}}))?(?:-({_WORDS}))?(?:\+({_WORDS}))?"
)
_PATTERN = rf"v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){{0,2}})(-{_WORDS})?(?:\+{_WORDS})?"
_RANGE = re.compile(rf"(?a)(?P<low>{_PATTERN})\s+-\s+(?P<high>{_PATTERN})")
_TERM = re.compile(rf"(?a)\s*(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*{_PATTERN}(?:\s*$|\s*,(?=\s*\S)|\s)")
_SYNONYMS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}

_Rank = tuple[tuple[bool, int, str], ...]


def _rank(words: str) -> _Rank:
    """Numbers order by value, and before words."""
    return tuple(
        (False, len(word), word) if word.isdigit() else (True, 0, word) for word in words.split(".")
    )


@dataclass(frozen=True, order=True)
class Version:
    """Ordered by precedence: ``1.0.0-rc.1 < 1.0.0 == v1.0+STX.3``."""

    major: int
    minor: int
    patch: int
    _precedence: tuple[bool, _Rank] = field(repr=False)
    prerelease: str = field(compare=False)
    build: str = field(compare=False)

    @staticmethod
    def parse(text: str) -> Version | None:
        """Parse a version.

        The result is None if Helm refuses `text`. It takes ``1``, ``v1.0.0`` and ``25.09-1``.
        """
        match = _VERSION.fullmatch(text)
        if not match:
            return None
        major, minor, patch = (int(number or 0) for number in match.groups()[:3])
        prerelease, build = match[4] or "", match[5] or ""
        if max(major, minor, patch) >= 2**64 or re.search(r"(^|\.)0\d+($|\.)", prerelease):
            return None
        return Version(major, minor, patch, (not prerelease, _rank(prerelease)), prerelease, build)

    @property
    def numbers(self) -> tuple[int, int, int]:
        """The major, minor and patch numbers."""
        return self.major, self.minor, self.patch


@dataclass(frozen=True)
class _Term:
    operator: str
    bound: Version
    given: int
    """How many numbers were written out: 2 for ``1.2`` and ``1.2.x``, 0 for ``*``."""

    def allows(self, version: Version) -> bool:
        bound, given = self.bound, self.given
        mine, theirs = version.numbers[:given], bound.numbers[:given]
        match self.operator:
            case "=" if given == 3:
                return version == bound
            case "!=" if given == 2 and mine == theirs:
                return version.prerelease != bound.prerelease
            case "!=":
                return mine != theirs if given == 1 else version != bound
            case ">":
                return mine > theirs if given in (1, 2) else version > bound
            case "<=" if given == 0:
                return version.numbers[:2] == (0, 0)
            case "<=":
                return version <= bound if given == 3 else mine <= theirs
            case "<":
                return version < bound
        fixed = self.fixed()
        return version >= bound and version.numbers[:fixed] == bound.numbers[:fixed]

    def fixed(self) -> int:
        """Return how many leading numbers may not rise."""
        major, minor, _ = self.bound.numbers
        if self.operator == ">=":
            return 0
        if self.operator == "^":
            if major or self.given == 1:
                return 1
            return 2 if minor or self.given == 2 else 3
        if self.given == 3 and not any(self.bound.numbers):
            return 0  # ~0.0.0 allows every version.
        return min(self.given, 2)


def _terms(text: str) -> tuple[_Term, ...] | None:
    terms, position = [], 0
    while position < len(text):
        match = _TERM.match(text, position)
        if not match:
            return None
        numbers = re.findall(r"\d+", re.split(r"[xX*]", match[2])[0])
        bound = Version.parse(".".join(numbers or "0") + (match[3] or ""))
        if bound is None:
            return None
        terms.append(_Term(_SYNONYMS.get(match[1], match[1]), bound, len(numbers)))
        position = match.end()
    return tuple(terms) or None


@lru_cache(maxsize=256)
def _alternatives(constraint: str) -> tuple[tuple[_Term, ...], ...]:
    """Empty if `constraint` cannot be read."""
    if len(constraint) > 512:
        return ()
    spelled = _RANGE.sub(r">= \g<low>, <= \g<high>", constraint or "*")
    groups = [_terms(part) for part in spelled.split("||")]
    return () if None in groups else tuple(group for group in groups if group)


def is_constraint(text: str) -> bool:
    """Return whether Helm can read `text` as a version constraint."""
    return bool(_alternatives(text))


def satisfies(version: str, constraint: str) -> bool:
    """Return whether `version` meets `constraint`.

    The result is False where either cannot be read. An empty constraint means ``*``.

    Build metadata is ignored, and a prerelease matches only where the constraint names one.
    """
    parsed = Version.parse(version)
    return parsed is not None and any(
        all(term.allows(parsed) for term in terms)
        and (not parsed.prerelease or any(term.bound.prerelease for term in terms))
        for terms in _alternatives(constraint)
    )


def best(versions: Iterable[str], constraint: str) -> str | None:
    """Return the version spelled exactly as `constraint`, else the highest that satisfies it."""
    candidates = list(versions)
    if constraint in candidates:
        return constraint
    ranked = [
        (parsed, _rank(parsed.build), text)
        for text in candidates
        if satisfies(text, constraint) and (parsed := Version.parse(text))
    ]
    return max(ranked)[2] if ranked else None
