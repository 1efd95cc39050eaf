"""What a package's rules file does to charts, as far as its text tells."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from chartquilt.debian.everything import as_plain_command
from chartquilt.debian.makefile import Makefile, RecipeLine, is_known, words
from chartquilt.debian.sed import new_chart_name, sed_arguments, substitutions

_TOKEN = re.compile(r"@\w+@|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")
_HOLDS_TOKENS = re.compile(r"values\.yaml|metadata\.yaml|manifests|overrides|staging")
_INSTALLS = re.compile(r"%|.*(install|test|clean|usrlocal|python3).*")
# What chartquilt does by itself: serve dependencies, lint, fill in versions, write the tarball.
_REPLACED = re.compile(
    r"(echo|sleep|ls|pwd|set|true|chartmuseum|helm (repo|serve|init|lint|dep\w*))( [^>]*)?"
    r"|env|(pkill|killall) \w+|tar -?\w*c\w* .*"
)
_MOVES_ARCHIVE = re.compile(r"(cp|mv|rm) .*\.(tgz|whl)( .*)?")
_REPLACED_LINE = re.compile(r"for .*REPLACE_HELM_CHART_VERSION.*done|.*md5sum.*")
_NO_FOLDER = re.compile(
    r"all|dist|helm|charts?|(build|bundle|clean|generate|package|release)([-_].*)?"
)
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
        self.files: set[str] = set()
        self.here = "."
        self.archives: dict[RecipeLine, str] = {}
        """Where each step puts or removes a packed chart. Only a subchart matters."""

    def read(self, step: RecipeLine) -> None:
        self.here = "."  # make starts a new shell for each line.
        found = words(as_plain_command(self.rules.expand(step.text)))
        commands = list(_commands(found or []))
        is_plain = all(_is_cat(one) or _KEYWORDS.isdisjoint(one) for one in commands)
        if step.conditional or found is None or not is_plain:
            self.recipe.unknown.append(step)
            return
        understood = [self.run(command, step) for command in commands]
        if not all(understood):
            self.recipe.unknown.append(step)

    def run(self, command: list[str], step: RecipeLine) -> bool:
        program, *arguments = _as_cp_or_mv(command)
        paths = [one for word in arguments if not word.startswith("-") for one in _braced(word)]
        if _REPLACED.fullmatch(" ".join(command)):
            return True
        if paths and _MOVES_ARCHIVE.fullmatch(" ".join([program, *arguments])):
            self.archives[step] = self.path(paths[-1])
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
        elif _is_cat(command) and "*" not in "".join(paths):
            source, sign, target = command[1:]
            move = FileMove(step, self.path(source), self.path(target), True, sign == ">>")
            self.recipe.moves.append(move)
        elif program == "rm":
            self.recipe.moves += [FileMove(step, self.path(path), None) for path in paths]
        elif program in ("cp", "mv") and paths[1:] and not {"-t", "-T"}.intersection(arguments):
            # install -D makes the folders above its target, which therefore is the file.
            if any(re.fullmatch(r"-[a-z]*D\w*", one) for one in arguments) and len(paths) == 2:
                self.files.add(self.path(paths[-1]))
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
            is_file = _names_file(target) or self.path(target) in self.files
            keeps_name = into or "*" in name or (_names_file(name) and not is_file)
            new = self.path(posixpath.join(target, name) if keeps_name else target)
            if name != "Makefile":
                self.recipe.moves.append(
                    FileMove(step, self.path(source), new, keeps, False, exceptions)
                )
            if not _names_file(new):
                self.folders.add(new)

    def sed(self, command: list[str], step: RecipeLine) -> bool:
        scripts, files = sed_arguments(command[command.index("sed") + 1 :])
        if command[0] == "sed" and list(map(posixpath.basename, files)) == ["Chart.yaml"]:
            names = new_chart_name(scripts[0]) if len(scripts) == 1 else None
            if names:
                folder = posixpath.dirname(self.path(files[0])) or "."
                self.recipe.new_names.append(NewChartName(step, folder, *names))
            return bool(names)
        if not _HOLDS_TOKENS.search(" ".join(command)):
            return False
        pairs = [pair for script in scripts for pair in substitutions(script) or [("", "")]]
        for token, value in pairs:
            if _TOKEN.fullmatch(token):
                # A token has one value for the whole project.
                agrees = self.recipe.tokens.setdefault(token, value) == value
                self.recipe.tokens[token] = value if agrees and is_known(value) else None
        in_templates = any("templates" in file.split("/") for file in files)
        return not in_templates and all(_TOKEN.fullmatch(token) for token, _ in pairs)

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
        subcharts = tuple(posixpath.normpath(f"{folder}/charts") + "/" for folder in usable)
        self.recipe.unknown += [
            one for one, path in self.archives.items() if f"{path}/".startswith(subcharts)
        ]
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


def _is_cat(command: list[str]) -> bool:
    return len(command) == 4 and command[0] == "cat" and command[2] in (">", ">>")


def _braced(word: str) -> list[str]:
    """The words that the shell makes of ``a/{b,c}``."""
    match = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    return [match[1] + part + match[3] for part in match[2].split(",")] if match else [word]


def _as_glob(word: str) -> tuple[str, tuple[str, ...]]:
    """A word for all of a folder as a glob and its exceptions. The shell's * skips hidden files."""
    folder, name = posixpath.split(word.rstrip("/"))
    first, *exceptions = name.split("!")
    glob = {"*": "[!.]*", "**": "*", ".": "*"}.get(first)
    return (posixpath.join(folder, glob), tuple(exceptions)) if glob else (word, ())


def _names_file(path: str) -> bool:
    """A guess by the name: an archive's folders are not known before it is fetched."""
    return bool(re.search(r"(\.[A-Za-z]\w*|[A-Z][a-z]+file|LICENSE|NOTICE|README)$", path))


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
