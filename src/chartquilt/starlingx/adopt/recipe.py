"""What a package's rules file does to charts, as far as its text tells."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from chartquilt.starlingx.adopt.everything import as_plain_command
from chartquilt.starlingx.adopt.makefile import Makefile, RecipeLine, is_known, substitution, words

_TOKEN = re.compile(r"@\w+@|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")
_HOLDS_TOKENS = re.compile(r"values\.yaml|metadata\.yaml|manifests|overrides|staging")
_INSTALLS = re.compile(r"%|.*(install|test|clean|usrlocal|python3).*")
# What chartquilt does by itself: serve dependencies, lint, fill in versions, write the tarball.
_REPLACED = re.compile(
    r"(echo|sleep|ls|pwd|set|true|env|chartmuseum|helm (repo|serve|init|lint|dep\w*))( [^>]*)?"
    r"|(pkill|killall) \w+|tar -?\w*c\w* .*|(cp|mv|rm|install) .*\.(tgz|whl)( .*)?"
)
_REPLACED_LINE = re.compile(r"for .*REPLACE_HELM_CHART_VERSION.*done|.*md5sum.*")
_NO_FOLDER = re.compile(
    r"all|dist|helm|charts?|(build|bundle|clean|generate|package|release)([-_].*)?"
)
_NEW_NAME = re.compile(r"\^?name: ?(?:([\w.-]+)|\.\*)\$?")
_STAMPS = ("--version", "--app-version")
_KEYWORDS = {"for", "if", "while", "case", "|", "||", "|&", ">", ">>", ">&", "&>", "<", "(", ")"}


@dataclass(frozen=True)
class FileMove:
    """A copy, move or removal. Paths are relative to the package's build folder."""

    step: RecipeLine
    source: str
    """Its last part may be a glob."""
    target: str | None
    """For a glob, the same glob in the new folder; None for a removal."""
    keeps: bool = False
    appends: bool = False
    """Whether `source` is added to the end of `target`."""
    exceptions: tuple[str, ...] = ()
    """For a glob, further globs of names that stay behind."""


@dataclass(frozen=True)
class NewChartName:
    """An edit of the name in the Chart.yaml of `folder`."""

    step: RecipeLine
    folder: str
    old: str | None
    new: str


@dataclass(frozen=True)
class Packaging:
    """A chart that the recipe packages, after the first `moves` moves."""

    folder: str
    moves: int
    version: str | None
    app_version: str | None
    step: RecipeLine | None = None
    """The call of make, where the folder is only known as its target."""


@dataclass
class Recipe:
    moves: list[FileMove] = field(default_factory=list)
    charts: list[Packaging] = field(default_factory=list)
    tokens: dict[str, str | None] = field(default_factory=dict)
    """None where only a real build knows the value."""
    unknown: list[RecipeLine] = field(default_factory=list)
    new_names: list[NewChartName] = field(default_factory=list)


def read_recipe(rules: Makefile, helper: Makefile | None) -> Recipe:
    """`helper` is the package's own Makefile, which `rules` calls to package each chart."""
    reader = _RecipeReader(rules, helper)
    for step in rules.steps:
        if not _INSTALLS.fullmatch(step.target) and not _REPLACED_LINE.fullmatch(step.text):
            reader.read(step)
    return reader.recipe


class _RecipeReader:
    def __init__(self, rules: Makefile, helper: Makefile | None) -> None:
        self.rules = rules
        self.helper = helper
        self.recipe = Recipe()
        self.folders = {"."}
        self.here = "."

    def read(self, step: RecipeLine) -> None:
        self.here = "."  # make starts a new shell for each line.
        found = words(as_plain_command(self.rules.expand(step.text)))
        match found:
            case ["cat", source, ">" | ">>" as sign, target] if not step.conditional:
                if is_known(source + target) and "*" not in source + target:
                    paths = self.path(source), self.path(target)
                    self.recipe.moves.append(FileMove(step, *paths, True, sign == ">>"))
                    return
        if step.conditional or found is None or _KEYWORDS.intersection(found):
            self.recipe.unknown.append(step)
            return
        understood = [self.run(command, step) for command in _commands(found)]
        if not all(understood):
            self.recipe.unknown.append(step)

    def run(self, command: list[str], step: RecipeLine) -> bool:
        program, *arguments = _as_cp_or_mv(command)
        paths = [word for word in arguments if not word.startswith("-")]
        if _REPLACED.fullmatch(" ".join(command)):
            return True
        if program == "sed" or (program == "find" and "sed" in arguments):
            return self.sed(command, step)
        if program == "make":
            return self.make(arguments, step)
        if command[:2] == ["helm", "package"]:
            return self.package(arguments[1:])
        if not paths or not all(map(is_known, [self.here, *paths])):
            self.here = paths[0] if program == "cd" and paths else self.here
            return False
        if program == "cd":
            self.here = self.path(paths[0])
        elif program == "mkdir":
            for parts in (self.path(path).split("/") for path in paths):
                self.folders.update("/".join(parts[: end + 1]) for end in range(len(parts)))
        elif program == "rm":
            self.recipe.moves += [FileMove(step, self.path(path), None) for path in paths]
        elif program in ("cp", "mv") and paths[1:] and not {"-t", "-T"}.intersection(arguments):
            self.move(step, paths[:-1], paths[-1], keeps=program == "cp")
        else:
            return False
        return True

    def path(self, word: str) -> str:
        return posixpath.normpath(posixpath.join(self.here, word))

    def move(self, step: RecipeLine, sources: Sequence[str], target: str, *, keeps: bool) -> None:
        into = target.endswith("/") or self.path(target) in self.folders or len(sources) > 1
        for given in sources:
            source, exceptions = _as_glob(given)
            name = posixpath.basename(source.rstrip("/"))
            keeps_name = into or "*" in name or (_names_file(name) and not _names_file(target))
            new = self.path(posixpath.join(target, name) if keeps_name else target)
            if name != "Makefile":
                self.recipe.moves.append(
                    FileMove(step, self.path(source), new, keeps, False, exceptions)
                )
            if not _names_file(new):
                self.folders.add(new)

    def sed(self, command: list[str], step: RecipeLine) -> bool:
        rest = command[command.index("sed") + 1 :]
        scripts = [word for flag, word in pairwise(rest) if flag == "-e"]
        scripts = scripts or [word for word in rest if not word.startswith("-")][:1]
        if posixpath.basename(rest[-1] if rest else "") == "Chart.yaml" and command[0] == "sed":
            return len(scripts) == 1 and self.rename(scripts[0], self.path(rest[-1]), step)
        pairs = [pair for pair in map(substitution, scripts) if pair and _TOKEN.fullmatch(pair[0])]
        if not _HOLDS_TOKENS.search(" ".join(command)):
            return False
        for token, value in pairs:
            self.recipe.tokens[token] = value if is_known(value) else None
        return len(pairs) == len(scripts)

    def rename(self, script: str, file: str, step: RecipeLine) -> bool:
        pattern, replacement = substitution(script) or ("", "")
        old, new = _NEW_NAME.fullmatch(pattern), re.fullmatch(r"name: ([\w.-]+)", replacement)
        if old and new:
            folder = posixpath.dirname(file) or "."
            self.recipe.new_names.append(NewChartName(step, folder, old[1], new[1]))
        return bool(old and new)

    def make(self, arguments: list[str], step: RecipeLine) -> bool:
        here = self.here
        if arguments[:1] == ["-C"] and arguments[1:]:
            here, arguments = self.path(arguments[1]), arguments[2:]
        rules = self.rules.given(dict(word.split("=", 1) for word in arguments if "=" in word))
        targets = [word for word in arguments if "=" not in word]
        if not targets or any(
            word.startswith("-")
            or (
                posixpath.normpath(f"{here}/{word}") not in self.folders
                and _NO_FOLDER.fullmatch(word)
            )
            for word in targets
        ):
            return False
        options = ["--version", rules.expand(rules.variables.get("CHART_VERSION", ""))]
        if self.helper:
            options = _package_options(
                replace(
                    rules,
                    steps=self.helper.steps,
                    variables=self.helper.given(rules.variables).variables,
                )
            )
        return self.package([*options, *(posixpath.join(here, one) for one in targets)], ".", step)

    def package(
        self, arguments: list[str], here: str | None = None, step: RecipeLine | None = None
    ) -> bool:
        options: dict[str, str] = {}
        folders = []
        rest = iter(arguments)
        for word in rest:
            flag, equals, value = word.partition("=")
            if flag in ("--version", "--app-version", "-d", "--destination"):
                options[flag] = value if equals else next(rest, "")
            elif not word.startswith("-"):
                folders.append(posixpath.normpath(posixpath.join(here or self.here, word)))
        known = {flag: value for flag, value in options.items() if value and is_known(value)}
        chart = Packaging(
            "", len(self.recipe.moves), known.get("--version"), known.get("--app-version"), step
        )
        usable = [folder for folder in folders if is_known(folder) and "*" not in folder]
        self.recipe.charts += [replace(chart, folder=folder) for folder in usable]
        return usable == folders and all(is_known(options.get(flag, "")) for flag in _STAMPS)


def _as_cp_or_mv(command: list[str]) -> list[str]:
    """``install`` as ``cp`` or ``mkdir``, and the folder of ``-t`` as the last word."""
    if command[0] == "install":
        rest = [word for before, word in pairwise(command) if before not in ("-m", "-o", "-g")]
        command = ["mkdir" if "-d" in rest else "cp", *rest]
    if command[0] in ("cp", "mv") and "-t" in command[:-1]:
        at = command.index("-t")
        return [*command[:at], *command[at + 2 :], f"{command[at + 1]}/"]
    return command


def _as_glob(word: str) -> tuple[str, tuple[str, ...]]:
    """A word for all of a folder as a glob and its exceptions. The shell's * skips hidden files."""
    folder, name = posixpath.split(word.rstrip("/"))
    first, *exceptions = name.split("!")
    glob = {"*": "[!.]*", "**": "*", ".": "*"}.get(first)
    return (posixpath.join(folder, glob), tuple(exceptions)) if glob else (word, ())


def _names_file(path: str) -> bool:
    """A guess by the name: an archive's folders are not known before it is fetched."""
    return bool(re.search(r"(\.[A-Za-z]\w*|Makefile)$", path))


def _commands(found: list[str]) -> Iterator[list[str]]:
    command: list[str] = []
    for word in [*found, ";"]:
        if word not in (";", "&&", "&"):
            command.append(word)
        elif command:
            yield command
            command = []


def _package_options(helper: Makefile) -> list[str]:
    """The version flags of the Makefile's ``helm package``."""
    lines = (helper.expand(step.text) for step in helper.steps if "helm package" in step.text)
    return [
        f"{flag}={value}"
        for flag, value in re.findall(r"(--(?:app-)?version)[ =]\"?([^\s;\"]+)", next(lines, ""))
    ]
