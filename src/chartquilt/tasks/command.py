"""Turn a function into an Invoke task with our flags, errors and exit statuses."""

from __future__ import annotations

import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.running import running

TaskBody = Callable[..., int | None]

_CONFIG_HELP = "The project's chartquilt.yaml. Default: the nearest in this folder or above it."
_SETTINGS: dict[str, tuple[object, str]] = {
    "jobs": (None, "How many charts or releases to work on at once. Default: one per core."),
    "offline": (False, "Never connect; fail where a download would be needed."),
    "locked": (False, "Fail rather than change chartquilt.lock."),
    "mirror": (None, "A folder that supplies archives by their digest."),
    "verbose": (False, "Show each program that is run, and each file that is bundled."),
}


class Command(Task[Callable[..., None]]):
    """A task whose `full_name` may hold a group, as ``patch.apply`` does."""

    def __init__(
        self,
        full_name: str,
        body: TaskBody,
        flags: Mapping[str, str],
        short: Mapping[str, str],
        positional: Iterable[str],
        builds: bool,
    ) -> None:
        self.full_name = full_name
        self.short = short
        self.own = dict(inspect.signature(body).parameters)
        self.shared = {"config": (None, _CONFIG_HELP), **(_SETTINGS if builds else {})}
        self.flags = {name: text for name, (_, text) in self.shared.items()} | dict(flags)

        def call(context: Context, /, **arguments: Any) -> None:
            if unknown := arguments.keys() - self.own.keys() - self.shared.keys():
                name = min(unknown)
                hint = did_you_mean(name, [*self.own, *self.shared])
                raise TypeError(f"{full_name} got an unexpected keyword argument {name!r}{hint}")
            _exit_with(lambda: self.perform(body, context, arguments))

        call.__doc__, call.__name__ = body.__doc__, body.__name__
        super().__init__(
            call,
            name=full_name.rpartition(".")[2],
            positional=list(positional),
            iterable=[name for name, one in self.own.items() if one.default == ()],
            auto_shortflags=False,
        )

    def argspec(self, body: Callable[..., Any]) -> inspect.Signature:
        """Return the flags as Invoke reads them: the task's own, and the shared ones."""
        defaults = {name: parameter.default for name, parameter in self.own.items()}
        defaults |= {name: default for name, (default, _) in self.shared.items()}
        return inspect.Signature(
            [
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None if value == () else value
                )
                for name, value in defaults.items()
            ]
        )

    def arg_opts(self, name: str, default: str, taken_names: set[str]) -> dict[str, Any]:
        """Return Invoke's options for one flag, with its help and its short form."""
        options = super().arg_opts(name, default, taken_names)
        options["help"] = self.flags[name]
        if name in self.short:
            options["names"].append(self.short[name])
        return options

    def perform(self, body: TaskBody, context: Context, arguments: dict[str, Any]) -> int | None:
        """Call `body` with its own flags, in a run that has the shared ones as settings."""
        arguments["config"] = _config(context, arguments.get("config"))
        own = {key: self._as_flag(key, one) for key, one in arguments.items() if key in self.own}
        with running(
            {name: arguments[name] for name in _SETTINGS if name in arguments}, quiet=False
        ):
            return body(**own)

    def _as_flag(self, name: str, value: Any) -> Any:
        """A Python caller may give a path for a text, and one text for a flag that may repeat."""
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if self.own[name].default != ():
            return value
        return [value] if isinstance(value, str) else [os.fspath(one) for one in value or ()]


def command(
    name: str,
    flags: Mapping[str, str] | None = None,
    *,
    short: Mapping[str, str] | None = None,
    positional: Iterable[str] = (),
    builds: bool = True,
) -> Callable[[TaskBody], Command]:
    """Declare the task `name`. The function's parameters are its flags, and `flags` their help.

    A parameter that defaults to ``()`` may be repeated. One called ``config`` receives
    ``--config``. A task that `builds` also takes the flags of `settings`. The function returns
    the exit status, or None for success.
    """
    return lambda body: Command(name, body, flags or {}, short or {}, positional, builds)


def choice(flag: str, value: str, allowed: Iterable[str]) -> str:
    """Return `value`, if `flag` allows it."""
    if value not in allowed:
        raise UsageError(f"{flag} takes {', '.join(allowed)}; not {value!r}")
    return value


def pairs(flag: str, values: Iterable[str]) -> dict[str, str]:
    """Return a repeated ``--flag KEY=VALUE`` as a map."""
    result = {}
    for value in values:
        key, equals, rest = value.partition("=")
        if not key or not equals:
            raise UsageError(f"{flag} takes KEY=VALUE, not {value!r}")
        result[key] = rest
    return result


def emit(text: str) -> None:
    """Write a result to standard output, as UTF-8 in any locale."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
    except OSError as error:
        error.filename = "standard output"
        raise


def _config(context: Context, own: str | None) -> str | None:
    # Placed before the task, --config is Invoke's own flag, and shows only here.
    early: str | None = context.config._runtime_path
    if early is None or early == os.environ.get("INVOKE_RUNTIME_CONFIG"):
        return own
    if own not in (None, early):
        raise UsageError(f"--config is given twice: {early} and {own}")
    return early


def _exit_with(work: Callable[[], int | None]) -> None:
    """The one place where an error becomes a message and an exit status."""
    progress.open_closed_streams()
    # Invoke turns this off, and then all that a task imports is compiled again on each run.
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    # These end a run as Ctrl-C does, so that child processes and temporary files go too.
    endings = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        endings = []  # Only the main thread may handle signals.
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    try:
        status = work()
    except ChartquiltError as error:
        progress.say(f"error: {error}")
        status = error.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except KeyboardInterrupt:
        progress.say("interrupted")
        status = 130
    finally:
        for ending in endings:
            signal.signal(ending, signal.SIG_DFL)
    if status:
        raise Exit(code=status)
