"""The console program: Invoke's, without the flags that concern shell commands."""

from __future__ import annotations

import atexit
import gc
import inspect
import re
import sys
from contextlib import suppress

from invoke.collection import Collection
from invoke.exceptions import Exit, ParseError
from invoke.parser.argument import Argument
from invoke.parser.context import to_flag
from invoke.program import Program

from chartquilt import __version__
from chartquilt.base import progress
from chartquilt.base.errors import did_you_mean

_CORE_FLAGS = {"complete", "help", "list", "print-completion-script", "version"}
_UNLISTED = {"debug": False, "write-pyc": True, "list-format": "flat", "list-depth": 0}


class _Program(Program):
    def core_args(self) -> list[Argument]:
        kept = [argument for argument in super().core_args() if argument.name in _CORE_FLAGS]
        return [*kept, Argument(names=("config",), help="The project's chartquilt.yaml.")]

    def parse_core_args(self) -> None:
        try:
            super().parse_core_args()
        except ParseError as error:
            raise Exit(f"error: {error}", code=2) from None
        # Invoke reads these whether or not they are flags.
        for name, value in _UNLISTED.items():
            self.args[name] = Argument(name=name, kind=type(value), default=value)

    def parse_tasks(self) -> None:
        # Invoke would take the flag for the positional argument of a task that has one.
        words = self.core.unparsed
        if words[1:2] in (["--help"], ["-h"]):
            self.args.help.value, self.core.unparsed = words[0], []
        try:
            super().parse_tasks()
        except (ParseError, ValueError) as error:
            raise self._misuse(error) from None
        # Invoke lets a flag that may be repeated go without its value.
        for word, following in zip(words, [*words[1:], None], strict=False):
            for task in self.tasks:
                wants = word in task.flags and task.flags[word].takes_value
                if wants and (following is None or following in task.flags):
                    raise self._misuse(ParseError(f"{word} needs a value", task))

    def parse_cleanup(self) -> None:
        try:
            super().parse_cleanup()
        except ParseError as error:
            raise self._misuse(error) from None

    def update_config(self, merge: bool = True) -> None:
        # The path is handed on to the task. It is not an Invoke configuration, to be loaded.
        self.config.set_runtime_path(self.args.config.value)

    def print_help(self) -> None:
        print(f"Usage: {self.binary} TASK [options], or {self.binary} TASK --help\n\nOptions:\n")
        self.print_columns(self.initial_context.help_tuples())
        self.list_tasks()

    def task_list_opener(self, extra: str = "") -> str:
        return "Tasks"

    def print_task_help(self, name: str) -> None:
        context = self.parser.contexts[name]
        rows = []
        for argument in context.args.values():
            flags, text = context.help_for(to_flag(argument.names[0]))
            flags = re.sub(r"[= ](STRING|INT)", "", flags)
            if argument.takes_value:
                flags += " VALUE"
            rows.append((flags, text))
        places = "".join(f" {argument.names[0].upper()}" for argument in context.positional_args)
        print(f"Usage: {self.binary} {name}{places} [options]\n")
        print(f"{inspect.getdoc(self.collection[name])}\n\nOptions:\n")
        self.print_columns(rows)

    def _misuse(self, error: Exception) -> Exit:
        context = getattr(error, "context", None)
        task = getattr(context, "name", None)
        message = str(error)
        if message.startswith("No idea what "):
            word = message.removeprefix("No idea what ").removesuffix(" is!").strip("'\"")
            known = context.flags if context and task else self.collection.task_names
            what = f"{task} does not take" if task else "there is no task"
            message = f"{what} {word!r}{did_you_mean(word, known)}"
        usage = f"{self.binary} {task} --help" if task else f"{self.binary} --help"
        return Exit(f"error: {message}\n  next: {usage}", code=2)


def run(namespace: Collection, binary: str) -> None:
    """Run the tasks that the command line names."""
    progress.open_closed_streams()
    # A run makes millions of objects and few cycles; Python's default would scan them often.
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)  # Spares the exit one more scan.
    program = _Program(
        name="chartquilt",
        version=__version__,
        namespace=namespace,
        binary=binary,
        binary_names=[binary],
    )
    with suppress(BrokenPipeError):  # As in: chartquilt --help | head
        program.run(sys.argv)
