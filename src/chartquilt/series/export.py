"""Turn commits into patch files and a series file, changing as few bytes as can be."""

from __future__ import annotations

import codecs
import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.patches.apply import apply_patch
from chartquilt.patches.files import candidates
from chartquilt.patches.model import Section
from chartquilt.patches.names import git_names
from chartquilt.patches.parse import Patch, parse_patch
from chartquilt.patches.series import Entry, Series, locate, used_by_others
from chartquilt.project.project import Project
from chartquilt.series import listing, mail, pin, repository as git
from chartquilt.series.repository import Commit

_STAT = re.compile(
    rb"(?m)^(?: .*\|.*\n)+ \d+ files? changed.*\n(?: (?:create|delete|mode|rename|copy) .*\n)*"
)
_UNQUOTED = re.compile(rb'(?m)^diff --git [^"\n]*$')
_SUBJECT_IN_NAME = 52


@dataclass(frozen=True)
class SeriesUpdate:
    """The series that the commits give, and the files to write for it. None deletes."""

    series: Series
    commits: tuple[Commit, ...]
    files: dict[Path, bytes | None] = field(default_factory=dict)
    report: tuple[tuple[str, str], ...] = ()
    """A verb and a file's label, for each file that changes."""


def plan_series(project: Project, series: Series, commits: Sequence[Commit]) -> SeriesUpdate:
    """A commit that was emptied gives no patch."""
    location = locate(project, series.source)
    home = location or project.root / "patches" / series.source / "series"
    folder = home if home.is_dir() else home.parent
    fuzz = project.config.sources[series.source].fuzz
    known = {entry.name: entry for entry in series.entries}
    entries: list[Entry] = []
    named = []
    for commit in commits:
        old = known.get(commit.name or "")
        is_empty = not git.differing(commit.before, commit.after)
        if is_empty and not (old and _gives(commit, old, old.data, fuzz)):
            continue
        entry = old or _new_entry(project, folder, commit, [*series.entries, *entries])
        entries.append(replace(entry, data=_patch_for(commit, entry, fuzz)))
        named.append(replace(commit, name=entry.name))
    plan = plan_files(project, series, replace(series, entries=tuple(entries)), home)
    if location is None and entries:
        plan.files[project.file] = pin.with_patches(project, series.source, project.label(home))
        plan = replace(plan, report=(*plan.report, ("changed", project.file.name)))
    return replace(plan, commits=tuple(named))


def plan_files(project: Project, old: Series, new: Series, home: Path) -> SeriesUpdate:
    """What to write so that `home`, a series file or a folder, holds `new` in place of `old`."""
    before, after = ({entry.path: entry.data for entry in s.entries} for s in (old, new))
    files: dict[Path, bytes | None] = {
        p: data for p, data in after.items() if data != before.get(p)
    }
    shared = used_by_others(project, home)
    for path in sorted(shared & files.keys()):
        progress.warn(f"{project.label(path)} changes, and another source's series lists it too")
    files |= dict.fromkeys(path for path in before if path not in after and path not in shared)
    names = [entry.name for entry in new.entries]
    if home.is_dir():
        # Only a series file can hold an order other than that of the names.
        if names != sorted(names):
            files[home / "series"] = listing.rewrite(b"", (), names)
    elif names != [entry.name for entry in old.entries]:
        data = home.read_bytes() if home.exists() else b""
        files[home] = listing.rewrite(data, old.entries, names)
    report = tuple(
        (
            "removed" if data is None else "changed" if path.exists() else "added",
            project.label(path),
        )
        for path, data in files.items()
    )
    return SeriesUpdate(new, (), files, report)


def _new_entry(project: Project, folder: Path, commit: Commit, taken: Sequence[Entry]) -> Entry:
    plain = unicodedata.normalize("NFKD", commit.message.subject).encode("ascii", "ignore").decode()
    words = re.sub(r"[^\w.]+|\.{2,}", "-", plain).strip("-.")[:_SUBJECT_IN_NAME].rstrip("-.")
    names = [*(e.path.name for e in taken), *(os.listdir(folder) if folder.is_dir() else ())]
    numbers = [int(m[1]) for name in names if (m := re.match(r"([0-9]+)[-_.]", name))]
    name = f"{max(numbers, default=0) + 1:04}-{words or 'change'}.patch"
    return Entry(name, project.label(folder / name), folder / name, b"")


def _gives(commit: Commit, entry: Entry, data: bytes, fuzz: int = 0) -> bool:
    try:
        result = apply_patch(commit.before, replace(entry, data=data), fuzz).after
    except ChartquiltError:
        return False
    return not git.differing(result, commit.after)


def _patch_for(commit: Commit, entry: Entry, fuzz: int) -> bytes:
    old = parse_patch(entry.data) if entry.data else None
    same_message = old is not None and commit.message.says_the_same(mail.read_message(entry))
    if same_message and _gives(commit, entry, entry.data, fuzz):
        return entry.data
    stat, diff = _diff(commit, entry)
    header, footer = mail.write_header(commit.message, stat), b""
    if old:
        footer = old.footer.replace(b"\r\n", b"\n")
        if same_message:
            header = _STAT.sub(lambda _: stat, old.header.replace(b"\r\n", b"\n"), 1)
        if same_message and old.sections[-1].mail != old.sections[0].mail:
            progress.warn(f"{entry.file} held several mails; it keeps the first one's message")
    for body in ([_with_kept_sections(commit, entry, old, diff)] if old else []) + [diff]:
        if _gives(commit, entry, header + body + footer):
            if b"\nGIT binary patch\n" in body:
                progress.warn(f"{entry.file} changes a binary file, which quilt cannot apply")
            return _as_before(header + body + footer, commit, entry)
    # Say why: the change itself is one that no patch may make.
    apply_patch(commit.before, replace(entry, data=header + diff))
    raise ChartquiltError(f"the commit {commit.message.subject!r} cannot be written as a patch")


def _as_before(data: bytes, commit: Commit, entry: Entry) -> bytes:
    """Keep the old file's CRLF and byte order mark, so that not every line shows as changed."""
    mark = codecs.BOM_UTF8 if entry.data.startswith(codecs.BOM_UTF8) else b""
    converted = data.replace(b"\n", b"\r\n")
    if re.search(rb"\n\+\+\+ .*\r\n", entry.data) and _gives(commit, entry, converted):
        return mark + converted
    return mark + data


def _diff(commit: Commit, entry: Entry) -> tuple[bytes, bytes]:
    """The commit's diffstat, and its diff as the entry's options need it."""
    paths = git.differing(commit.before, commit.after)
    old, new = (Tree({p: t[p] for p in paths if p in t}) for t in (commit.before, commit.after))
    if entry.reverse:
        old, new = new, old
    renames = entry.strip <= 1 and not any(" " in path for path in paths)
    options = [f"--src-prefix={'a/' * entry.strip}", f"--dst-prefix={'b/' * entry.strip}"]
    options += ["-M" if renames else "--no-renames", "--stat=72", "--summary", "--binary"]
    with git.scratch() as repository:
        pair = [Commit(None, mail.Message(), Tree(), old), Commit(None, mail.Message(), old, new)]
        output = repository.git("diff-tree", "-p", *options, *repository.store(pair, None)).stdout
    stat, _, diff = output.partition(b"\n\n")
    return stat + b"\n", _UNQUOTED.sub(_quote_spaces, diff)


def _quote_spaces(header: re.Match[bytes]) -> bytes:
    """GNU patch reads a name with a space on this line only in quotes, which git leaves out."""
    old, new = git_names(header[0].decode("latin-1"))
    return f'diff --git "{old}" "{new}"'.encode("latin-1") if " " in old else header[0]


def _with_kept_sections(commit: Commit, entry: Entry, old: Patch, diff: bytes) -> bytes:
    """`diff` in the old patch's order, and in its bytes for each file where they still hold."""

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
    return b"".join((order | {p: text for p, text in fresh.items() if p not in order}).values())
