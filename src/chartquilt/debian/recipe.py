"""What a package's rules, and the Makefile that they call, do to charts.

The steps are followed in the order in which debhelper and make would run them. Each one is known
to change no chart, or becomes a move, a token, a new name or a packaged chart, or is listed as
unknown. None is passed over.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.debian.everything import as_plain_command
from chartquilt.debian.expansion import is_known
from chartquilt.debian.makefile import Makefile, RecipeLine
from chartquilt.debian.moves import FileMove, as_glob, as_plain_copy, names_file
from chartquilt.debian.sed import new_chart_name, sed_arguments, substitutions
from chartquilt.debian.shell import Command, changes_no_file, expand_braces, read_line

_TOKEN = re.compile(r"@\w+@|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")
_HOLDS_TOKENS = re.compile(r"values\.yaml|metadata\.yaml|manifests|overrides|staging")
_APPLICATION_FILE = re.compile(r"metadata\.yaml|manifests|overrides\.yaml")
_CHART_VERSION_TOKEN = re.compile(r"s.REPLACE_HELM_CHART_VERSION\W[^;]*")
_PACKED = (".tgz", ".whl")
_NO_FOLDER = re.compile(
    r"all|dist|helm|charts?|(build|bundle|clean|generate|package|release)([-_].*)?"
)
_STAMPS = ("--version", "--app-version")
_DESTINATIONS = ("-d", "--destination")
# With these, cp and mv keep an old file, link, or choose another target.
_OTHER_COPY = re.compile(r"-[A-Za-z]*[tTnuls][A-Za-z]*|--(no-|parents|target|update|link|symb).*")
_FORCE = re.compile(r"-[A-Za-z]*f[A-Za-z]*|--force")
_QUIET_MAKE = re.compile(r"-s|-j\d*|--silent|--no-print-directory")
_DEEPEST_GOAL = 20

_DEBHELPER = re.compile(r"(execute_before|override|execute_after)_(dh_\w+)(?:-arch|-indep)?")
_HOOK_ORDER = ("execute_before", "override", "execute_after")
_UNTIL_BUILT = (
    "dh_testdir",
    "dh_update_autotools_config",
    "dh_autoreconf",
    "dh_auto_configure",
    "dh_auto_build",
)
_MAY_REPACK = re.compile(r"\bhelm package\b|\bmake\b|\btar -?\w*[xru]")

# The usual Makefile asks whether its goal is a chart, and whether that has a Makefile of its own.
_IF_GOAL_EXISTS = re.compile(
    r'if \[\[? -[def] "?\$[@*](?:/Chart\.yaml)?"? \]\]? ?; ?then (.*); ?fi;?'
)
_IF_CHART_HAS_MAKEFILE = re.compile(r"if \[ -f (\S+)/Makefile \] ?; ?then make -C \1 ?; ?fi;?")


@dataclass(frozen=True)
class NewChartName:
    """This is an edit of the name in the Chart.yaml of `folder`."""

    step: RecipeLine
    folder: str
    old: str | None
    new: str


@dataclass(frozen=True)
class Packaging:
    """This is a chart that the recipe packages, after its first `moves` moves."""

    folder: str
    moves: int
    version: str | None
    app_version: str | None
    step: RecipeLine | None = None
    """The call of make, where the folder is only known as its target."""
    own_makefile: RecipeLine | None = None
    """The step that runs a Makefile within the chart, if the chart has one."""


@dataclass
class Recipe:
    """A recipe is all that the steps of one package do."""

    moves: list[FileMove] = field(default_factory=list)
    charts: list[Packaging] = field(default_factory=list)
    tokens: dict[str, str | None] = field(default_factory=dict)
    """None where only a real build knows the value."""
    unknown: list[RecipeLine] = field(default_factory=list)
    """The steps that may change a chart in a way that is not known."""
    new_names: list[NewChartName] = field(default_factory=list)


def read_recipe(rules: Makefile, helper: Makefile | None) -> Recipe:
    """Return what `rules` do. `helper` is the package's own Makefile, which they may call."""
    reader = _RecipeReader(helper)
    reader.recipe.unknown += rules.unread
    building, installing = _entry_points(rules)
    for goal in building:
        reader.follow(goal, _Make(rules))
    reader.is_installing = True
    for goal in installing:
        reader.follow(goal, _Make(rules))
    reader.is_installing = False
    if helper and not reader.recipe.charts and "override_dh_auto_build" not in building:
        # Left to itself, debhelper makes the Makefile's first target.
        job = rules.job("build")
        if job and job.is_catch_all:
            reader.read(job.steps[0], "make", _Make(rules))
    reader.recipe.unknown = list(dict.fromkeys(reader.recipe.unknown))
    return reader.recipe


def _entry_points(rules: Makefile) -> tuple[list[str], list[str]]:
    """Return the targets that the Debian build runs to build, and those that it runs afterwards."""
    building: dict[str, tuple[int, int]] = {}
    installing = []
    for target in dict.fromkeys(rules.targets()):
        hook = _DEBHELPER.fullmatch(target)
        if hook and hook[2] in _UNTIL_BUILT:
            building[target] = _UNTIL_BUILT.index(hook[2]), _HOOK_ORDER.index(hook[1])
        elif re.fullmatch(r"build(-arch|-indep)?", target):
            building[target] = len(_UNTIL_BUILT), 0
        elif (hook and "clean" not in hook[2]) or re.fullmatch(r"install|binary(-\w+)?", target):
            installing.append(target)
    return sorted(building, key=building.__getitem__), installing


@dataclass(frozen=True)
class _Make:
    """This is one run of make."""

    makefile: Makefile
    folder: str = "."
    overrides: Mapping[str, str] = field(default_factory=dict)
    """The variables of its command line, which it hands on to a make that it calls."""
    call: RecipeLine | None = None
    """The step of the rules that started it; None for the rules themselves."""
    depth: int = 0


@dataclass
class _Shell:
    """This is the shell that make starts for one step."""

    step: RecipeLine
    make: _Make
    folder: str
    is_certain: bool
    """Whether each of its commands runs exactly once."""

    def path(self, word: str) -> str:
        """Return where `word` lies in the build folder."""
        return posixpath.normpath(posixpath.join(self.folder, word))


class _RecipeReader:
    """The reader follows steps. Each method for a command returns whether it understood it."""

    def __init__(self, helper: Makefile | None) -> None:
        self.helper = helper
        self.recipe = Recipe()
        self.is_installing = False
        self.folders = {"."}
        self.made: set[tuple[RecipeLine | None, str, str]] = set()
        self.own_makefiles: dict[str, RecipeLine] = {}
        self.doubtful: list[RecipeLine] = []
        """Steps that are unknown only if a chart is packaged after them."""

    def follow(self, goal: str, make: _Make, *, is_prerequisite: bool = False) -> bool:
        """Read the steps that make `goal`, after those of its prerequisites."""
        if not is_known(goal) or make.depth > _DEEPEST_GOAL:
            return False
        job = make.makefile.job(goal)
        if job is None:
            return is_prerequisite  # It is a file.
        if job.is_catch_all and is_prerequisite and (names_file(goal) or make.call is None):
            return True
        if job.is_catch_all and not self.may_be_chart(make.folder, goal):
            return False
        if (make.call, make.folder, goal) in self.made:
            return True
        self.made.add((make.call, make.folder, goal))
        make = replace(make, depth=make.depth + 1)
        followed = [self.follow(one, make, is_prerequisite=True) for one in job.prerequisites]
        if not all(followed) and make.call is None:
            self.recipe.unknown += job.steps[:1]
        makefile = make.makefile.given(job.variables)
        for step in job.steps:
            guarded = _IF_GOAL_EXISTS.fullmatch(step.text)
            self.read(step, makefile.expand(guarded[1] if guarded else step.text), make)
        return all(followed)

    def may_be_chart(self, folder: str, goal: str) -> bool:
        path = posixpath.normpath(posixpath.join(folder, goal))
        return path in self.folders or not _NO_FOLDER.fullmatch(goal)

    def read(self, step: RecipeLine, text: str, make: _Make) -> None:
        """Read `step`, whose expanded form is `text`."""
        if match := _IF_CHART_HAS_MAKEFILE.fullmatch(text):
            self.own_makefiles[posixpath.normpath(f"{make.folder}/{match[1]}")] = step
            return
        if line := read_line(as_plain_command(text)):
            shell = _Shell(step, make, make.folder, not step.conditional and not line.branches)
            understood = [self.run(command, shell) for command in line.commands]
            if all(understood):
                return
        if self.is_installing and not _MAY_REPACK.search(text):
            self.doubtful.append(step)
        else:
            self.recipe.unknown.append(step)

    def run(self, command: Command, shell: _Shell) -> bool:
        if command.output is not None and not self.redirect(command, command.output, shell):
            return False
        if not command.words:
            return True
        program, *arguments = as_plain_copy(command.words)
        paths = []
        for word in arguments:
            if not word.startswith("-"):
                paths += expand_braces(word)
        if program == "cd" and paths:
            shell.folder = shell.path(paths[0])
            return True
        if program == "mkdir":
            for path in paths:
                self.add_folder(shell.path(path))
            return True
        if program == "dh_auto_build" and self.helper:
            return not arguments and self.make([], shell)
        if changes_no_file(command.words):
            return True
        if program in ("touch", "tee"):
            return self.edit(paths, shell)
        if program == "tar" and len(arguments) > 1 and re.fullmatch(r"-?\w*c\w*", arguments[0]):
            return self.edit(arguments[1:2], shell, keeps=False)
        if program in ("cp", "mv", "rm") and paths and _are_packed(program, paths):
            # chartquilt brings the packed charts and wheels together by itself.
            return self.edit(paths if program == "rm" else paths[-1:], shell)
        if program == "sed" or (program == "find" and "sed" in arguments):
            return self.sed(command.words, shell)
        if not shell.is_certain:
            return False
        if program == "make":
            return self.make(arguments, shell)
        if program == "helm" and arguments[:1] == ["package"]:
            return self.package(arguments[1:], shell, shell.make.call)
        if not all(is_known(shell.path(path)) for path in paths):
            return False
        if program == "rm":
            return self.remove(paths, shell, is_forced=any(map(_FORCE.fullmatch, arguments)))
        if program in ("cp", "mv") and len(paths) > 1:
            return self.move(program, arguments, paths, shell)
        return False

    def add_folder(self, path: str) -> None:
        while path.strip("/"):
            self.folders.add(path)
            path = posixpath.dirname(path)

    def redirect(self, command: Command, output: str, shell: _Shell) -> bool:
        """Record that `command` writes to the file `output`. Only cat of one file is a copy."""
        match command.words:
            case ["cat", file] if shell.is_certain:
                source, target = shell.path(file), shell.path(output)
                if is_known(source + target) and "*" not in source + target:
                    move = FileMove(shell.step, source, target, keeps=True, appends=command.appends)
                    self.recipe.moves.append(move)
                    return True
        return self.edit([output], shell, keeps=command.appends)

    def edit(self, files: Sequence[str], shell: _Shell, *, keeps: bool = True) -> bool:
        """Record a change to `files` that no setting can make. It matters if they reach a chart."""
        paths = [shell.path(file) for file in files]
        for path in paths:
            if is_known(path) and "*" not in posixpath.dirname(path):
                self.recipe.moves.append(FileMove(shell.step, path, path, keeps, edits=True))
            else:
                self.doubtful.append(shell.step)
        return not any(_APPLICATION_FILE.search(path) for path in paths)

    def remove(self, files: Sequence[str], shell: _Shell, *, is_forced: bool) -> bool:
        must_exist = not is_forced and not shell.step.may_fail
        for path in map(shell.path, files):
            if "*" in posixpath.dirname(path):
                self.doubtful.append(shell.step)
            else:
                self.recipe.moves.append(FileMove(shell.step, path, None, must_exist=must_exist))
        return True

    def move(self, program: str, arguments: list[str], paths: list[str], shell: _Shell) -> bool:
        *sources, target = paths
        if "*" in target or any(_OTHER_COPY.fullmatch(word) for word in arguments):
            return False
        is_folder = target.endswith("/") or shell.path(target) in self.folders or len(sources) > 1
        # install -D makes the folders above its target, which therefore is the file.
        is_file = names_file(target) or any(re.fullmatch(r"-[a-z]*D\w*", one) for one in arguments)
        for given in sources:
            source, exceptions = as_glob(given)
            name = posixpath.basename(source.rstrip("/"))
            new = shell.path(target)
            if is_folder or "*" in name or (names_file(name) and not is_file):
                new = shell.path(posixpath.join(target, name))
            if name != "Makefile":
                move = FileMove(shell.step, shell.path(source), new, keeps=program == "cp")
                self.recipe.moves.append(replace(move, exceptions=exceptions))
            if not names_file(new):
                self.folders.add(new)
        return True

    def sed(self, command: Sequence[str], shell: _Shell) -> bool:
        scripts, files = sed_arguments(command[command.index("sed") + 1 :])
        if not shell.is_certain and scripts and all(map(_CHART_VERSION_TOKEN.fullmatch, scripts)):
            return True  # This is the loop that gives each manifest the version of its chart.
        if command[0] == "find":
            if not shell.is_certain or not _HOLDS_TOKENS.search(" ".join(command)):
                return False
            return self.fill_tokens(scripts)
        if shell.is_certain and self.rename_chart(scripts, files, shell):
            return True
        filled = [file for file in files if _holds_tokens(shell.path(file))]
        if filled and shell.is_certain and self.fill_tokens(scripts):
            files = [file for file in files if file not in filled]
        return bool(scripts) and self.edit(files, shell)

    def rename_chart(self, scripts: list[str], files: list[str], shell: _Shell) -> bool:
        if len(scripts) != 1 or list(map(posixpath.basename, files)) != ["Chart.yaml"]:
            return False
        names = new_chart_name(scripts[0])
        if names is None:
            return False
        folder = posixpath.dirname(shell.path(files[0])) or "."
        self.recipe.new_names.append(NewChartName(shell.step, folder, *names))
        return True

    def fill_tokens(self, scripts: list[str]) -> bool:
        """Record the tokens that `scripts` of sed replace, and return whether that is all."""
        only_tokens = True
        for script in scripts:
            pairs = substitutions(script)
            if not pairs:
                only_tokens = False
            for token, value in pairs:
                if not _TOKEN.fullmatch(token):
                    only_tokens = False
                elif self.recipe.tokens.setdefault(token, value) != value or not is_known(value):
                    self.recipe.tokens[token] = None  # A token has one value in a project.
        return only_tokens

    def make(self, arguments: list[str], shell: _Shell) -> bool:
        folder, overrides, goals = shell.folder, dict(shell.make.overrides), []
        rest = iter(arguments)
        for word in rest:
            name, equals, value = word.partition("=")
            if word == "-C":
                folder = shell.path(next(rest, "."))
            elif word.startswith("-"):
                if not _QUIET_MAKE.fullmatch(word):
                    return False
            elif equals:
                overrides[name] = value
            else:
                goals.append(word)
        call = shell.make.call or shell.step
        if self.helper is None:
            # An archive's Makefile cannot be seen. It is taken to package each goal as usual.
            if not goals or not all(self.may_be_chart(folder, goal) for goal in goals):
                return False
            caller = shell.make.makefile.given(overrides)
            version = caller.expand(caller.variables.get("CHART_VERSION", ""))
            return self.package(["--version", version, *goals], replace(shell, folder=folder), call)
        if shell.make.call and folder != shell.make.folder:
            return False  # Another folder has another Makefile.
        self.recipe.unknown += self.helper.unread
        makefile = self.helper.called_by(shell.make.makefile).given(overrides)
        make = _Make(makefile, folder, overrides, call, shell.make.depth)
        followed = [self.follow(goal, make) for goal in goals or makefile.targets()[:1]]
        return bool(followed) and all(followed)

    def package(self, arguments: list[str], shell: _Shell, call: RecipeLine | None) -> bool:
        options: dict[str, str] = {}
        folders = []
        rest = iter(arguments)
        for word in rest:
            flag, equals, value = word.partition("=")
            if flag in (*_STAMPS, *_DESTINATIONS):
                options[flag] = value if equals else next(rest, "")
            elif not word.startswith("-"):
                folders.append(shell.path(word))
        self.recipe.unknown += self.doubtful
        self.doubtful = []
        stamps = {flag: options[flag] for flag in _STAMPS if options.get(flag)}
        known = {flag: value for flag, value in stamps.items() if is_known(value)}
        usable = [folder for folder in folders if is_known(folder) and "*" not in folder]
        for folder in usable:
            chart = Packaging(
                folder,
                len(self.recipe.moves),
                known.get("--version"),
                known.get("--app-version"),
                call,
                self.own_makefiles.get(folder),
            )
            self.recipe.charts.append(chart)
        # The archive may be written into another chart.
        self.edit([f"{options[flag]}/*.tgz" for flag in _DESTINATIONS if flag in options], shell)
        return bool(folders) and usable == folders and known == stamps


def _are_packed(program: str, paths: list[str]) -> bool:
    """Return whether all that cp, mv or rm takes is packed charts and wheels."""
    taken = paths if program == "rm" else paths[:-1]
    return all(path.endswith(_PACKED) for path in taken)


def _holds_tokens(path: str) -> bool:
    """Return whether chartquilt replaces tokens in the file `path`."""
    return bool(_HOLDS_TOKENS.search(path)) and "templates" not in path.split("/")
