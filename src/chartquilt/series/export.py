"""Turn commits into patch files and a series file, changing as few bytes as can be."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.patches.apply import apply_patch, apply_series
from chartquilt.patches.files import candidates
from chartquilt.patches.model import Operation, Section, readable
from chartquilt.patches.names import git_names
from chartquilt.patches.parse import Patch, parse_patch
from chartquilt.patches.series import Entry, Series
from chartquilt.project.project import Project
from chartquilt.series import layout, mail, repository as git
from chartquilt.series.layout import SeriesUpdate
from chartquilt.series.repository import Commit

_STAT = re.compile(mail.DIFFSTAT.encode())
_UNQUOTED = re.compile(rb'(?m)^diff --git [^"\n]*$')


def plan_series(project: Project, series: Series, commits: Sequence[Commit]) -> SeriesUpdate:
    """Plan the files that make `series` hold `commits`. An emptied commit gives no patch."""
    fuzz = project.config.sources[series.source].fuzz
    known = {entry.name: entry for entry in series.entries}
    entries: list[Entry] = []
    named = []
    for commit in commits:
        old = known.get(commit.name or "")
        is_empty = not git.differing(commit.before, commit.after)
        if is_empty and not (old and _reproduces(commit, old, old.data, fuzz)):
            continue
        taken = [*series.entries, *(entry for entry in entries if entry.name not in known)]
        entry = old or layout.new_entry(project, series.source, commit.message.subject, taken)
        entries.append(replace(entry, data=_patch_for(commit, entry, fuzz, series)))
        named.append(replace(commit, name=entry.name))
    new = replace(series, entries=tuple(entries))
    if series.glob and named:
        new = _in_name_order(new, named, fuzz) or new
    plan = layout.plan_files(project, series, new, layout.home_of(project, series.source))
    return replace(plan, commits=tuple(named))


def _in_name_order(series: Series, commits: Sequence[Commit], fuzz: int) -> Series | None:
    """Return `series` as a glob would order it, if that gives the same files as `commits`."""
    ordered = replace(series, entries=tuple(sorted(series.entries, key=lambda entry: entry.name)))
    with suppress(ChartquiltError):
        if not git.differing(
            apply_series(commits[0].before, ordered, fuzz).tree, commits[-1].after
        ):
            return ordered
    return None


def _reproduces(commit: Commit, entry: Entry, data: bytes, fuzz: int = 0) -> bool:
    """Return whether the patch text `data`, with the options of `entry`, makes just `commit`."""
    try:
        result = apply_patch(commit.before, replace(entry, data=data), fuzz).after
    except ChartquiltError:
        return False
    return not git.differing(result, commit.after)


def _patch_for(commit: Commit, entry: Entry, fuzz: int, series: Series) -> bytes:
    """Return the patch file for `commit`, with as much of the entry's old text as still holds."""
    old = parse_patch(entry.data) if entry.data else None
    same_message = old is not None and commit.message.says_the_same(mail.read_message(entry))
    if same_message and _reproduces(commit, entry, entry.data, fuzz):
        return entry.data
    stat, diff = _diff(commit, entry, _prefixes(entry, series))
    header, footer = mail.write_header(commit.message, stat), b""
    if old:
        footer = old.footer.replace(b"\r\n", b"\n")
        if same_message:
            header = _STAT.sub(lambda _: stat, old.header.replace(b"\r\n", b"\n"), 1)
        if same_message and old.sections[-1].mail != old.sections[0].mail:
            progress.warn(f"{entry.file} held several mails; it keeps the first one's message")
    bodies = [_with_kept_sections(commit, entry, old, diff), diff] if old else [diff]
    for body in bodies:
        if _reproduces(commit, entry, header + body + footer):
            if b"\nGIT binary patch\n" in body:
                progress.warn(f"{entry.file} changes a binary file, which quilt cannot apply")
            return _with_old_encoding(header + body + footer, commit, entry)
    # Say why: the change itself is one that no patch may make.
    apply_patch(commit.before, replace(entry, data=header + diff))
    raise ChartquiltError(f"the commit {commit.message.subject!r} cannot be written as a patch")


def _with_old_encoding(data: bytes, commit: Commit, entry: Entry) -> bytes:
    """Keep the old file's CRLF and byte order mark, so that not every line shows as changed."""
    mark = codecs.BOM_UTF8 if entry.data.startswith(codecs.BOM_UTF8) else b""
    converted = data.replace(b"\n", b"\r\n")
    if re.search(rb"\n\+\+\+ .*\r\n", entry.data) and _reproduces(commit, entry, converted):
        return mark + converted
    return mark + data


def _prefixes(entry: Entry, series: Series) -> tuple[str, str]:
    """Return what ``-pN`` strips from old and new names, as this patch or others spell it."""
    alike = [other for other in series.entries[::-1] if other.strip == entry.strip > 1]
    models = [entry] if entry.data else alike
    for model in models:
        with suppress(ChartquiltError):
            sections = parse_patch(model.data).sections
            # git writes the names of a rename or a copy without their first folder.
            plain = [s for s in sections if s.operation not in (Operation.RENAME, Operation.COPY)]
            old = next(filter(None, (_prefix(s.old, entry.strip) for s in plain)), "")
            new = next(filter(None, (_prefix(s.new, entry.strip) for s in plain)), "")
            if old or new:
                return old or re.sub("^b/", "a/", new), new or re.sub("^a/", "b/", old)
    if not entry.strip:
        return "", ""
    folders = f"{series.source}/" * (entry.strip - 1)
    return f"a/{folders}", f"b/{folders}"


def _prefix(name: str | None, strip: int) -> str:
    """Return the first `strip` folders of `name`."""
    found = re.match(rf"(?:[^/]*/+){{{strip}}}", name or "")
    return readable(found[0]) if found else ""


def _diff(commit: Commit, entry: Entry, prefixes: tuple[str, str]) -> tuple[bytes, bytes]:
    """Return the commit's diffstat, and its diff as the entry's options need it."""
    paths = git.differing(commit.before, commit.after)
    old, new = (Tree({p: t[p] for p in paths if p in t}) for t in (commit.before, commit.after))
    if entry.reverse:
        old, new = new, old
    renames = entry.strip <= 1 and not any(" " in path for path in paths)
    options = [f"--src-prefix={prefixes[0]}", f"--dst-prefix={prefixes[1]}"]
    options += ["-M" if renames else "--no-renames", "--stat=72", "--summary", "--binary"]
    with git.scratch() as repository:
        pair = [Commit(None, mail.Message(), Tree(), old), Commit(None, mail.Message(), old, new)]
        output = repository.git("diff-tree", "-p", *options, *repository.store(pair, None)).stdout
    stat, _, diff = output.partition(b"\n\n")
    return stat + b"\n", _UNQUOTED.sub(_quote_spaces, diff)


def _quote_spaces(header: re.Match[bytes]) -> bytes:
    """Quote names with a space in a ``diff --git`` line, as GNU patch needs and git does not."""
    old, new = git_names(header[0].decode("latin-1"))
    return f'diff --git "{old}" "{new}"'.encode("latin-1") if " " in old else header[0]


def _with_kept_sections(commit: Commit, entry: Entry, old: Patch, diff: bytes) -> bytes:
    """Return `diff` in the old patch's order, and in its bytes for each file where they hold."""

    def key(section: Section) -> str:
        paths = candidates(section, entry.strip)
        return next((path for path in paths[::-1] if path in commit.after), paths[0])

    fresh = {key(section): section.text for section in parse_patch(diff).sections}
    order = {}
    for section in old.sections:
        if (path := key(section)) not in fresh:
            continue
        order[path] = fresh[path]
        with suppress(ChartquiltError):
            step = apply_patch(commit.before, replace(entry, data=section.text + b"-- \n"))
            if all(step.after.get(p) == commit.after.get(p) for p in (path, *step.touched)):
                order[path] = section.text
    added = [text for path, text in fresh.items() if path not in order]
    return b"".join([*order.values(), *added])
