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
        "platform": "With --starlingx: the release of StarlingX, such as 26.03.",
        "flavour": "With --starlingx: the release of Debian, such as trixie.",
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
) -> None:
    """Start a project in this folder. No file is overwritten."""
    from chartquilt.base.tree import Tree
    from chartquilt.project.project import FILE_NAME
    from chartquilt.project.start import starter, write_new
    from chartquilt.starlingx.adopt.application import adopt

    choice("--output", output, ["starlingx", "flux", "charts"])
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
    files = Tree.of({file.name: adoption.text}) if adoption else starter(file, output)
    write_new(files, file.parent)
    emit("".join(f"wrote {file.parent / path}\n" for path in files))
    if adoption and adoption.notes:
        emit("could not infer:\n" + "".join(f"- {note}\n" for note in adoption.notes))
    progress.say("next: chartquilt build-helm-charts")


@command("schema", builds=False)
def schema() -> None:
    """Print the JSON Schema of chartquilt.yaml, for editors."""
    from chartquilt.project.schema import schema_text

    emit(schema_text())
