"""The tasks that start a project."""

from __future__ import annotations

from pathlib import Path

from chartquilt.base import progress
from chartquilt.base.errors import UsageError
from chartquilt.tasks.command import choice, command, emit


@command(
    "init",
    {
        "starlingx": "A StarlingX application's repository to build, instead of a sample chart.",
        "flavour": "With --starlingx: the release of Debian, such as trixie.",
        "platform": "With --starlingx or --refresh: the release of StarlingX, such as 26.03.",
        "refresh": "Put debian keys in place of the settings that an adoption copied.",
        "output": "What the new project builds: starlingx (the default), flux or charts.",
        "config": "The file to write. Default: chartquilt.yaml in this folder.",
    },
    builds=False,
)
def init(
    starlingx: str | None = None,
    config: str | None = None,
    platform: str | None = None,
    output: str = "starlingx",
    flavour: str | None = None,
    refresh: bool = False,
) -> None:
    """Start a project in this folder. No file is overwritten, but by --refresh."""
    from chartquilt.base.tree import Tree
    from chartquilt.flux.read.clusters import configs_for
    from chartquilt.project.project import FILE_NAME
    from chartquilt.project.start import starter, write_new
    from chartquilt.starlingx.adopt.application import adopt

    choice("--output", output, ["starlingx", "flux", "charts"])
    if refresh:
        if starlingx is not None or flavour is not None or output != "starlingx":
            raise UsageError("--refresh goes only with --platform and --config")
        _refresh(config, platform)
        return
    if starlingx is None and platform is not None:
        raise UsageError("--platform goes only with --starlingx")
    if starlingx is None and flavour is not None:
        raise UsageError("--flavour goes only with --starlingx")
    if starlingx is not None and output != "starlingx":
        raise UsageError(
            f"--starlingx adopts an application, which --output {output} does not build"
        )
    file = Path(config or FILE_NAME)
    if config and (file.is_dir() or config.endswith("/")):
        file /= FILE_NAME
    adoption = None if starlingx is None else adopt(Path(starlingx), file.parent, platform, flavour)
    clusters = configs_for(file) if output == "flux" else None
    files = Tree.of({file.name: adoption.text}) if adoption else clusters or starter(file, output)
    write_new(files, file.parent)
    emit("".join(f"wrote {file.parent / path}\n" for path in files))
    if adoption and adoption.notes:
        emit("could not infer:\n" + "".join(f"- {note}\n" for note in adoption.notes))
    progress.say(f"next: chartquilt {'validate' if clusters else 'build-helm-charts'}")


def _refresh(config: str | None, platform: str | None) -> None:
    from chartquilt.project import journal
    from chartquilt.series.worktree import held_project
    from chartquilt.starlingx.adopt.refresh import refresh

    with held_project(config) as project:
        result = refresh(project, platform)
        if result.data == project.file.read_bytes():
            progress.say(f"{project.file.name} holds no copied setting")
            return
        journal.commit(project.root, {project.file: result.data})
    emit(f"changed {project.file.name}\n" + "".join(f"- {note}\n" for note in result.notes))


@command("schema", builds=False)
def schema() -> None:
    """Print the JSON Schema of chartquilt.yaml, for editors."""
    from chartquilt.project.schema import schema_text

    emit(schema_text())
