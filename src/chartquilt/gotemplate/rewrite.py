"""Changes to the copy of a chart that is rendered. The bundled chart is never touched.

Each keeps a template's line numbers.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from importlib import resources

from chartquilt.base.tree import File, Tree
from chartquilt.gotemplate.lexer import command_end, is_template, rewrite

_Edit = tuple[re.Pattern[str], Callable[[list[str]], None]]
"""What an action must hold to be changed, and the change to its tokens."""

HIDDEN_HOOK = "helm.sh/hidden-hook"

_CONSTANTS = {
    "now": '(toDate "2006-01-02" "2000-01-01")',
    "uuidv4": '(print "00000000-0000-4000-8000-000000000000")',
}
_RANDOM_TEXT = ("randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes")
_CERTIFICATES = ("genCA", "genSelfSignedCert", "genSignedCert")
# Each call becomes: list "name" ARGUMENTS | include "chartquilt.<helper>" | <conversion>.
_CALLS = {
    **dict.fromkeys(_RANDOM_TEXT, 'random"'),
    **dict.fromkeys(("htpasswd", "bcrypt", "encryptAES", "genPrivateKey"), 'derived"'),
    **dict.fromkeys(_CERTIFICATES, 'certificate" | fromJson'),
    **dict.fromkeys([f"{name}WithKey" for name in _CERTIFICATES], 'certificate" | fromJson'),
    "buildCustomCert": 'custom" | fromJson',
    "values": 'values" | fromJsonArray',
    "randInt": 'number" | int',
    "ago": 'ago"',
}
_RENAMED = {"shuffle": "toString"}
_VARYING = "|".join([*_CONSTANTS, *_CALLS, *_RENAMED, "keys"])
_VARYING_FOR_TPL = re.compile(
    rf"\{{\{{[^}}]*\b({'|'.join([*_CONSTANTS, *_RANDOM_TEXT])})\b".encode()
)
_VARYING_CALL = re.compile(rf"\{{\{{[^}}]{{0,2000}}?(?<![\w.$])({_VARYING})\b".encode())
_API_VERSIONS = re.compile(r"(\$\w*)?((?:\.(?!Values\b)\w+)*?\.APIVersions)\b(.*)")


def may_vary(text: bytes) -> bool:
    """Return whether a template, or a value that reaches ``tpl``, names a varying function."""
    return _VARYING_CALL.search(text) is not None


def fix_functions(files: Tree, values: bytes) -> Tree:
    """Give the functions that use chance, the clock or the order of a map a fixed result.

    The result still depends on every argument, so a real change stays visible.
    """
    texts = [values, *(file.data for path, file in files.items() if not is_template(path))]
    fixed = _rewritten(files, _fixing(any(_VARYING_FOR_TPL.search(text) for text in texts)))
    if fixed is files:
        return files
    return fixed.changed({"templates/_chartquilt.tpl": _fixed_helpers()})


@cache
def _fixed_helpers() -> File:
    return File(resources.files(__package__).joinpath("fixed.tpl").read_bytes())


@cache
def _fixing(through_tpl: bool) -> _Edit:
    calls = _CALLS | ({"tpl": 'tpl"'} if through_tpl else {})

    def change(tokens: list[str]) -> None:
        written = list(tokens)
        for index, token in enumerate(written):
            name, dot, method = token.partition(".")
            if name in _CONSTANTS:
                tokens[index] = tokens[index].replace(token, _CONSTANTS[name] + dot + method, 1)
            elif token in _RENAMED:
                tokens[index] = tokens[index].replace(token, _RENAMED[token], 1)
            elif token in calls:
                tokens[index] = tokens[index].replace(token, f'list "{token}"', 1)
                tokens[command_end(written, index)] += f' | include "chartquilt.{calls[token]} '
            elif token == "keys":
                tokens[command_end(written, index)] += " | sortAlpha "

    words = _VARYING + ("|tpl" if "tpl" in calls else "")
    return re.compile(rf"(?<![\w.$])({words})\b"), change


def limit_apis(files: Tree, count: int) -> Tree:
    """Let templates see only the last `count` APIs: those that ``--api-versions`` appends.

    ``helm template`` always starts the list with every API that Kubernetes ever had.
    """
    return _rewritten(files, _limiting(count))


@cache
def _limiting(count: int) -> _Edit:
    def change(tokens: list[str]) -> None:
        for index, token in enumerate(tokens):
            if match := _API_VERSIONS.fullmatch(token):
                apis = (match[1] or "") + match[2]
                tokens[index] = f"(slice {apis} (sub (len {apis}) {count})){match[3]}"

    return re.compile(r"\.APIVersions\b"), change


def give_apis(files: Tree, apis: Iterable[str]) -> Tree:
    """Let ``.Capabilities.APIVersions`` hold just `apis`, where Helm has no flag for that."""
    listed = json.dumps(json.dumps(dict.fromkeys(apis, True)))
    return _with_helper(files, _GIVING_APIS, "apis", f"{{{{{listed}}}}}")


def _ask_for_apis(tokens: list[str]) -> None:
    apis, written = '(include "chartquilt.apis" 0 | fromJson)', list(tokens)
    for index, token in enumerate(written):
        if token[0] in ".$)" and token.endswith(".Has") and ".Values." not in token:
            # Only the list of APIs has such a method, however the template came by the list.
            start, depth = index, int(token[0] == ")")
            while depth and start:
                start -= 1
                depth += {"(": -1, ")": 1}.get(written[start][0], 0)
            tokens[start : index + 1] = [f"hasKey {apis}", *[""] * (index - start)]
        elif (match := _API_VERSIONS.fullmatch(token)) and not match[3]:
            tokens[index] = f"(keys {apis} | sortAlpha)"


def find_by_kind(files: Tree, objects: Mapping[str, object]) -> Tree:
    """Let ``lookup`` find the one of `objects` that has the kind it asks for, under any name."""
    found = f"index (fromJson {json.dumps(json.dumps(objects))}) (index . 1)"
    real = "lookup (index . 0) (index . 1) (index . 2) (index . 3)"
    return _with_helper(files, _FINDING, "found", f"{{{{{found} | default ({real}) | toJson}}}}")


def _ask_for_object(tokens: list[str]) -> None:
    for index in [index for index, token in enumerate(tokens) if token == "lookup"]:
        tokens[index] = "list"
        tokens[command_end(tokens, index)] += ' | include "chartquilt.found" | fromJson '


_GIVING_APIS: _Edit = re.compile(r"\.APIVersions\b|\.Has\b"), _ask_for_apis
_FINDING: _Edit = re.compile(r"\blookup\b"), _ask_for_object


def _with_helper(files: Tree, edit: _Edit, name: str, body: str) -> Tree:
    changed = _rewritten(files, edit)
    helper = File(f'{{{{define "chartquilt.{name}"}}}}{body}{{{{end}}}}'.encode())
    return files if changed is files else changed.changed({f"templates/_cq-{name}.tpl": helper})


def run_first(files: Tree, actions: str) -> Tree:
    """Return `files` with a template that runs before all others. Helm starts with the deepest."""
    depth = max((path.count("/") for path in files if is_template(path)), default=0)
    return files.changed({f"templates/{'z/' * (depth + 1)}first.txt": File(actions.encode())})


def release_state(upgrade: bool) -> str:
    """Return actions that make ``.Release`` that of a first install, or of an upgrade."""
    state = {"IsUpgrade": upgrade, "IsInstall": not upgrade, "Revision": 2 if upgrade else 1}
    return "".join(f'{{{{$_ := set .Release "{k}" {str(v).lower()}}}}}' for k, v in state.items())


def hide_hooks(text: bytes) -> bytes:
    """Rename the hook annotation, so that Helm prints the objects that it would drop."""
    return re.sub(rb"helm\.sh/hook(?![\w-])", HIDDEN_HOOK.encode(), text)


def _rewritten(files: Tree, edit: _Edit) -> Tree:
    changed = {
        path: File(data)
        for path, file in files.items()
        if is_template(path) and (data := _edited(file.data, edit)) != file.data
    }
    return files.changed(changed) if changed else files


# A library's templates come again in every chart, and at every state of a series.
@lru_cache(maxsize=4096)
def _edited(data: bytes, edit: _Edit) -> bytes:
    text = data.decode("latin-1")
    return rewrite(text, *edit).encode("latin-1") if edit[0].search(text) else data
