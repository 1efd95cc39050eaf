"""The newest stable version of a source's upstream."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, unquote

from chartquilt.base import semver, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.project.config import Source
from chartquilt.project.lock import ChartPin
from chartquilt.sources import git
from chartquilt.sources.load import Sources
from chartquilt.sources.remote import connect
from chartquilt.tools.download import public

_TAG = re.compile(r"(?P<prefix>.*?)(?<![\d.])v?(?P<version>\d+(?:\.\d+){1,2}(?:[-+][\w.+-]*)?)")
"""A tag such as ``v1.2.3`` or ``helm-chart-4.15.1``. Those with one prefix are one family."""

_ARCHIVE = re.compile(
    r"""(?x) (?P<repository>\w+://[^?\#]+?)
    (?: /-/archive/(?P<gitlab>[^/]+)/[^/]+
      | /releases/download/(?P<release>[^?\#]+)/[^/]+
      | /archive/(?:refs/tags/)?(?P<tag>[^?\#]+?)\.(?:tar\.\w+|tgz|zip) )
    (?:\?.*)?"""
)
"""The addresses at which GitLab, GitHub and Gitea serve a tag's files."""


@dataclass(frozen=True)
class Newest:
    """A source's version, and the newest stable one."""

    current: str
    newest: str | None = None
    """None where it cannot be told, and `why` then gives the reason."""
    to: str | None = None
    """What ``patch.rebase --to`` takes for it; None where the source is up to date."""
    why: str = ""


def pinned_version(source: Source) -> str:
    """Return what the configuration says of a source's version."""
    return source.ref or source.chart_version or source.path or public(source.archive or "")


def find_newest(sources: Sources, name: str) -> Newest:
    """Ask the upstream of the source `name`. One that cannot be reached is an error."""
    source = sources.project.config.sources[name]
    if source.git and source.ref:
        return _in_git(sources, name, source.git, source.ref)
    if source.helm and source.chart:
        return _in_helm(sources, name, source.helm, source.chart)
    if source.archive:
        return _of_archive(sources, source.archive)
    return Newest(pinned_version(source), why="it is a folder, which has no upstream to ask")


def _in_git(sources: Sources, name: str, address: str, ref: str) -> Newest:
    refs = git.refs_of(address, sources.project.root)
    tags = _tags(refs)
    tag = ref.removeprefix("refs/tags/")
    if tag not in tags:
        commit = sources.identity(name)
        if head := refs.get(f"refs/heads/{ref.removeprefix('refs/heads/')}"):
            return Newest(commit[:12], head[:12], None if head == commit else ref)
        own = [one for one, at in tags.items() if at == commit and _TAG.fullmatch(one)]
        if not own:
            return _of_untagged(sources, address, ref, commit, tags)
        tag = own[0]
    newest = _newest_tag(tag, tags)
    if newest is None:
        return Newest(ref, why=f"the tag {tag} holds no version")
    return Newest(tag, newest, None if newest == tag else newest)


def _of_untagged(
    sources: Sources, address: str, ref: str, commit: str, tags: dict[str, str]
) -> Newest:
    """Return the newest version for a commit that no tag names, which may lie beyond them all."""
    matches = [one for one in map(_TAG.fullmatch, tags) if one]
    family = {one["version"]: one[0] for one in matches}
    best = semver.best(family, "*")
    if best is None or len({one["prefix"] for one in matches}) > 1:
        return Newest(ref, why="no tag names its commit, and the tags form no one line of versions")
    newest = family[best]
    if git.is_ancestor(address, tags[newest], commit, sources.project.root):
        return Newest(ref, ref, why=f"it is a later commit than the newest tag, {newest}")
    return Newest(ref, newest, newest)


def _in_helm(sources: Sources, name: str, address: str, chart: str) -> Newest:
    if settings.current().offline:
        raise ChartquiltError(f"--offline forbids asking {public(address)}")
    remote = connect(address, sources.project.config.target.helm)
    sources.identity(name)
    pin = sources.pins.get(name)
    assert isinstance(pin, ChartPin)
    newest = remote.pull(chart, "*").version
    if _is_higher(newest, pin.version):
        return Newest(pin.version, newest, newest)
    return Newest(pin.version, pin.version)


def _of_archive(sources: Sources, address: str) -> Newest:
    found = _ARCHIVE.fullmatch(address)
    spelt = found and (found["gitlab"] or found["release"] or found["tag"])
    own = _TAG.fullmatch(unquote(spelt)) if spelt else None
    if not found or not spelt or not own:
        return Newest(public(address), why="its address shows no repository and tag")
    tag, repository = own[0], found["repository"]
    newest = _newest_tag(tag, _tags(git.refs_of(repository, sources.project.root))) or tag
    if newest == tag:
        return Newest(tag, tag)
    # A file's name may hold the whole tag, or only its version.
    other = _TAG.fullmatch(newest)
    assert other is not None
    names = {own["version"]: other["version"], spelt: quote(newest, safe="/+")}
    either = f"{re.escape(spelt)}|{re.escape(own['version'])}"
    rest = re.sub(either, lambda match: names[match[0]], address.removeprefix(repository))
    return Newest(tag, newest, repository + rest)


def _tags(refs: dict[str, str]) -> dict[str, str]:
    tags = (name for name in refs if name.startswith("refs/tags/"))
    return {name.removeprefix("refs/tags/"): refs[name] for name in tags}


def _newest_tag(tag: str, tags: Iterable[str]) -> str | None:
    """Return the highest stable tag in the family of `tag`, or `tag` if none is higher.

    The result is None if `tag` holds no version.
    """
    own = _TAG.fullmatch(tag)
    if own is None or semver.Version.parse(own["version"]) is None:
        return None
    matches = filter(None, map(_TAG.fullmatch, tags))
    family = {one["version"]: one[0] for one in matches if one["prefix"] == own["prefix"]}
    best = semver.best(family, "*")
    return family[best] if best and _is_higher(best, own["version"]) else tag


def _is_higher(version: str, than: str) -> bool:
    one, other = semver.Version.parse(version), semver.Version.parse(than)
    return one is not None and other is not None and one > other
