"""The Jobs that a container's command waits for by name.

It reads ``kubectl wait``, ``until kubectl get job ...`` and k8s-wait-for, also within ``sh -c``. A
wait counts only if the container cannot succeed without it. Whatever a script may skip is left out.
"""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from chartquilt.kube.images import split_image
from chartquilt.yaml.data import dig_list, dig_text

_SHELLS = "sh", "bash", "ash", "dash"
_WAIT_FOR = "wait_for.sh", "k8s-wait-for"
_JOB_KINDS = "job", "jobs", "job.batch", "jobs.batch"
_SEPARATORS = ";&|\n"
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}|\$(\w+)")
_NOISE = re.compile(r"(?m)\\\n|^[ \t]*#.*|[0-9&]?>>?[ \t]*&?[\w/.-]+")
"""A continued line's end, a comment or a redirection."""
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")
_FLAGS_WITH_VALUE = "-n", "--namespace", "--for", "--timeout", "-o", "--output", "-l", "--selector"
_OTHER_CLUSTER = {"--context", "--kubeconfig", "--server"}


class AwaitedJob(NamedTuple):
    """A Job that must succeed before a container can."""

    namespace: str
    name: str


def awaited_jobs(container: Any, namespace: str) -> list[AwaitedJob]:
    """Return the Jobs that a container of a pod in `namespace` waits for."""
    words = [str(word) for key in ("command", "args") for word in dig_list(container, key)]
    if not any("job" in word for word in words):
        return []
    if not dig_list(container, "command"):
        # An image is taken to run the program that it is named after.
        program = posixpath.basename(split_image(dig_text(container, "image")).repository)
        if program in ("kubectl", *_WAIT_FOR):
            words.insert(0, program)
    words = _with_variables(words, container, namespace)
    if posixpath.basename(words[0]) in _SHELLS:
        jobs = _in_shell(words, namespace)
    else:
        jobs = _in_command(words, namespace, is_required=True)
    return [job for job in jobs if all(map(_NAME.fullmatch, job))]


def _with_variables(words: Sequence[str], container: Any, namespace: str) -> list[str]:
    """Return `words` with each variable filled in whose value the pod's spec gives."""
    known = {}
    for entry in dig_list(container, "env"):
        if dig_text(entry, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
            known[dig_text(entry, "name")] = namespace
        elif value := dig_text(entry, "value"):
            known[dig_text(entry, "name")] = value

    def value_of(match: re.Match[str]) -> str:
        return known.get(match[1] or match[2] or match[3], match[0])

    return [_VARIABLE.sub(value_of, word) for word in words]


def _in_shell(words: Sequence[str], namespace: str) -> Iterator[AwaitedJob]:
    """Yield the waits of a script, up to the first place at which it may take another way."""
    script = next((text for flag, text in pairwise(words) if re.fullmatch(r"-\w*c\w*", flag)), "")
    stops_at_error = any(map(_is_errexit, words))
    commands = _commands_of(script)
    loops = 0
    for index, (command, end) in enumerate(commands):
        first = command[0]
        if first in ("if", "case", "exit") or "{" in command or "||" in end or _makes_jobs(command):
            return
        if first == "set" and "+e" in command:
            stops_at_error = False
        elif first == "set":
            stops_at_error = stops_at_error or any(map(_is_errexit, command))
        elif first == "done":
            loops -= 1
        elif first in ("until", "while", "for"):
            is_retry = first == "until" or command[:2] == ["while", "!"]
            if is_retry and not loops and not re.search(r"\b(break|exit 0)\b", script):
                condition = command[1:] if first == "until" else command[2:]
                yield from _in_command(condition, namespace, is_required=True, is_polled=True)
            loops += 1
        elif not loops and end != "&":
            decides_status = all(one == "&&" for _, one in commands[index:-1])
            is_required = decides_status or (stops_at_error and end not in ("|", "&&"))
            yield from _in_command(command, namespace, is_required=is_required)


def _commands_of(script: str) -> list[tuple[list[str], str]]:
    """Return each simple command of a script, with the operator that ends it."""
    lexer = shlex.shlex(_NOISE.sub(" ", script), posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # A quote is not closed.
        return []
    commands = []
    words: list[str] = []
    for token in (*tokens, ";"):
        if not token or token.strip(_SEPARATORS):
            if words or token not in ("do", "exec"):
                words.append(token)
        elif words:
            commands.append((words, token.strip()))
            words = []
    return commands


def _is_errexit(word: str) -> bool:
    return word == "errexit" or re.fullmatch(r"-[a-z]*e[a-z]*", word) is not None


def _makes_jobs(command: Sequence[str]) -> bool:
    """Return whether the script may itself make the Job that it then waits for."""
    return "kubectl" in map(posixpath.basename, command) and bool({"create", "apply"} & {*command})


def _in_command(
    words: Sequence[str], namespace: str, *, is_required: bool, is_polled: bool = False
) -> Iterator[AwaitedJob]:
    """Yield the waits of one command.

    kubectl gives up on a Job that does not exist, so it holds only where its success is required.
    """
    if not words:
        return
    program = posixpath.basename(words[0])
    flags, arguments = _parsed(words[1:])
    namespace = flags.get("-n") or flags.get("--namespace") or namespace
    if not arguments or not _OTHER_CLUSTER.isdisjoint(flags):
        return
    verb, *targets = arguments
    if program in _WAIT_FOR and verb in ("job", "job-we", "job-wr"):
        yield from (AwaitedJob(namespace, name) for name in targets[:1])
    if program != "kubectl" or not is_required:
        return
    asked = ""
    if verb == "wait":
        asked = flags.get("--for", "")
    elif verb == "get" and is_polled:
        asked = flags.get("-o") or flags.get("--output", "")
    if re.search(r"(?i)complete(?!=false)|succeeded", asked):
        yield from (AwaitedJob(namespace, name) for name in _job_names(targets))


def _parsed(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the flags with their values, and the other arguments."""
    flags, arguments = {}, []
    rest = iter(words)
    for word in rest:
        if word in _FLAGS_WITH_VALUE:
            flags[word] = next(rest, "")
        elif re.match(r"-[a-z][^=]", word):
            flags[word[:2]] = word[2:]
        elif word.startswith("-"):
            name, _, value = word.partition("=")
            flags[name] = value
        else:
            arguments.append(word)
    return flags, arguments


def _job_names(targets: Sequence[str]) -> Sequence[str]:
    """Return the names in ``job a b``, or in ``job/a job/b``."""
    if targets and targets[0] in _JOB_KINDS:
        return targets[1:]
    pairs = (target.partition("/") for target in targets)
    return [name for kind, _, name in pairs if kind in _JOB_KINDS]
