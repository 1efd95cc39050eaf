"""Write the manual's references from the code. ``./inv docs`` runs this.

The commands come from the tasks' help, the settings and the JSON Schema from the types that read
chartquilt.yaml, and the rules from their docstrings. Each page opens with text of its own, and all
that follows `MARK` is replaced.
"""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from invoke.parser.argument import Argument
from msgspec import inspect as types

from chartquilt import manual
from chartquilt.project.config import Config
from chartquilt.project.schema import schema_text
from chartquilt.tasks import own_tasks
from chartquilt.tasks.command import Command

DOCS = Path(__file__).parent
MARK = "<!-- ./inv docs writes the rest of this page from the code. -->\n"


def generated_files() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    files = {DOCS / "chartquilt.schema.json": schema_text()}
    pages = {"commands.md": _commands(), "configuration.md": _settings(), "rules.md": _rules()}
    for name, blocks in pages.items():
        text = (DOCS / name).read_text(encoding="utf-8")
        opening = text[: text.index(MARK)]
        files[DOCS / name] = opening + MARK + "\n" + "\n\n".join(blocks) + "\n"
    return files


def _commands() -> list[str]:
    """Return the flags that tasks share, and then each task with its own flags."""
    tasks = sorted(own_tasks(), key=lambda task: task.full_name)
    fullest = max(tasks, key=lambda task: len(task.shared))
    shared = [flag for flag in fullest.get_arguments() if _is_shared(flag, fullest)]
    simple = [f"`{task.full_name}`" for task in tasks if task.shared.keys() == {"config"}]
    blocks = [
        "## Shared flags",
        f"Most tasks take all of these. Some take only `--config`: {', '.join(simple)}.",
        _flag_list(shared),
    ]
    for task in tasks:
        blocks += [f"## {task.full_name}", _as_markdown(inspect.getdoc(task) or "")]
        own = [flag for flag in task.get_arguments() if not _is_shared(flag, task)]
        if own:
            blocks.append(_flag_list(own))
    return blocks


def _is_shared(flag: Argument, task: Command) -> bool:
    """Return whether `task` has this flag in common with others, and with the same meaning."""
    return flag.name in task.shared and flag.help == task.shared[flag.name][1]


def _flag_list(flags: Iterable[Argument]) -> str:
    return "\n".join(f"- {_spelling(flag)}: {_as_markdown(flag.help or '')}" for flag in flags)


def _spelling(flag: Argument) -> str:
    """Return a flag as it is typed, such as `` `-l`, `--label VALUE` ``."""
    name, *short = flag.names
    if flag.positional:
        return f"`{name.upper()}`"
    if flag.takes_value:
        name += " VALUE"
    elif flag.default is True:
        name = f"[no-]{name}"
    return ", ".join([*(f"`-{letter}`" for letter in short), f"`--{name}`"])


def _as_markdown(help_text: str) -> str:
    """Mark as code each flag, and each path with a ``<part>`` that Markdown would hide."""
    return re.sub(r"--[a-z][a-z-]*|[\w/]*<[\w<>/.-]*[\w/>]", r"`\g<0>`", help_text)


def _settings() -> list[str]:
    """Return a table for the top of chartquilt.yaml, and one for each section within it."""
    top = types.type_info(Config)
    assert isinstance(top, types.StructType)
    sections: dict[str, types.StructType] = {}
    _add_sections("Top level", top, sections)
    blocks = []
    for title, section in sections.items():
        rows = []
        for field in section.fields:
            key = f"`{field.encode_name}`"
            if field.encode_name in sections and _section_in(field.type):
                key = f"[{key}](#{field.encode_name})"
            rows.append((key, _default(field), _description(field.type)))
        # An editor shows the docstring too, so it names a page by its path.
        about = re.sub(r"docs/([\w-]+\.md)(#[\w-]+)?", r"[\1](\1\2)", _docstring(section))
        blocks += [f"## {title}", about, _table(("Key", "Default", "Meaning"), rows)]
    return blocks


def _add_sections(
    title: str, section: types.StructType, sections: dict[str, types.StructType]
) -> None:
    """Add `section` to `sections`, and after it each section within it, under its key."""
    sections[title] = section
    for field in section.fields:
        inner = _section_in(field.type)
        if inner and field.encode_name not in sections:
            _add_sections(field.encode_name, inner, sections)


def _section_in(kind: types.Type) -> types.StructType | None:
    """Return the section that a setting holds, be it alone, in a list or by name."""
    match kind:
        case types.StructType():
            return kind
        case types.Metadata():
            return _section_in(kind.type)
        case types.VarTupleType():
            return _section_in(kind.item_type)
        case types.DictType():
            return _section_in(kind.value_type)
        case types.UnionType():
            for member in kind.types:
                if section := _section_in(member):
                    return section
    return None


def _description(kind: types.Type) -> str:
    """Return what a setting says of itself, else the first line of its section's docstring."""
    match kind:
        case types.Metadata(extra_json_schema={"description": str(description)}):
            return description
        case types.UnionType():
            return _description(kind.types[0])
        case types.StructType():
            return _docstring(kind).partition("\n")[0]
    raise ValueError(f"a setting in project/config.py has no description: {kind}")


def _docstring(section: types.StructType) -> str:
    return inspect.cleandoc(section.cls.__doc__ or "")


def _default(field: types.Field) -> str:
    """Return a setting's default as YAML, or nothing where the setting is just absent or empty."""
    if field.required:
        return "required"
    if isinstance(field.default, int):
        return f"`{json.dumps(field.default)}`"
    if isinstance(field.default, str) and field.default:
        return f"`{field.default}`"
    return ""


def _rules() -> list[str]:
    """Return a table of the rules for each place where they run, and then each rule's entry."""
    blocks = []
    every = []
    for title, rules in manual.groups().items():
        rows = [(f"[{rule.id}](#{rule.id})", rule.summary) for rule in rules]
        blocks.append(_table((title, "Finds"), rows))
        every += rules
    for rule in sorted(every, key=lambda rule: rule.id):
        # The tables have the summary, which the entry's first paragraph would only repeat.
        blocks += [f"## {rule.id}", rule.manual.removeprefix(rule.summary).strip()]
    return blocks


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(titles)} |", "|---" * len(titles) + "|"]
    for row in rows:
        lines.append(f"| {' | '.join(row)} |")
    return "\n".join(lines)
