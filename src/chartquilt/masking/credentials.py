"""What a credential looks like, in a name, in a value and in a line of text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

HIDDEN = "(masked)"
CONFIG_FILE = re.compile(r"(?i)\.(conf|cfg|cnf|ini|ya?ml|json|toml|xml|properties|sh|py|env)$")
GROUPS = ("passwords", "credentials", "tokens")
"""Every value in a map of such a name is a credential."""

_REFERENCES = ("secretKeyRef", "configMapKeyRef", "secretRef", "items")
_HARMLESS_WORDS = re.compile(
    r"(user|host|db)?name|user|region|domain|host|port|type|interface|namespace|database|project"
    r"|tenant|scheme|protocol|version|url|uri|endpoint"
)
# Only a short path of plain words is surely no token, as a webhook's is.
_PLAIN_URL = re.compile(r"[a-z][a-z0-9+]*://[\w.-]+(:\d+)?(/([a-z_-]{1,16}|v[\d.]{1,5})){0,2}/?")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"passw(or)?ds?|passphrase|htpasswd|pgpass")
# A name that ends so holds a credential.
_LAST_WORDS = re.compile(
    r"pass|pwd?|psk|salt|pepper|cookie|credentials?|creds|\w*secret|\w*token|authorization"
    r"|(api|access|secret|private|auth|master|license)key|(require|root|admin|db|bind|key|store)p(ass|w)"
    r"|masterauth|dockerconfigjson|dockercfg"
)
# A name that ends so says something about a credential, and holds none.
_ABOUT = re.compile(
    r"file|path|dir|name|ref|length|regexp?|description|policy|ttl|days|age|count|attempts"
    r"|algorithm|rounds|enabled?|required|type|url|uri|timeout|expiration|authentication|plugin"
)
# Before "key", these words show that it is a map's key or a public one.
_PLAIN_KEYS = re.compile(
    r"selector|topology|public|pub|label|routing|values|cache|sort|partition|primary|foreign"
    r"|annotation|taint|group|existing|password"
)
# Values that are constants, empty, or only the start of a block.
_NO_SECRET = re.compile(r"(?i)true|false|null|none|yes|no|~|\{\}|\[\]|[|>][-+\d]*|[\[{(]|")
# A variable of a shell, of Python's formats or of a template.
_VARIABLE = re.compile(
    r"\$\{[A-Za-z_]\w*\}|\$\(?[A-Z_][A-Z_]+\)?|\$\([a-z]+( .*)?|%\(\w+\)s|%s|\{\{[^\"`]*\}\}"
)
_FILE = re.compile(r"(/[a-z0-9_.-]+){2,}/?")

_LONGEST_BARE_VALUE = 200
"""So much of a bare value decides, or a long line of settings would take quadratic time."""
_BARE = re.compile(r"""[^\s"']*""")
_QUOTED = r"""(?:\\"(?:(?!\\").)*\\"|"(?:\\.|[^"\\])*"|'[^']*')"""
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,100}+)"
# password = value, as a whole line
_OWN_LINE = re.compile(
    rf"""^[\s#;>-]*(?:(?:export|set|local|readonly) )?["']?{_NAME}["']?\s*(?:=>|[:=](?!//))"""
    r"[ \t]*(?P<value>.*\S|)"
)
# requirepass value
_SPACED = re.compile(rf"^\s*{_NAME}[ \t]+(?P<value>{_QUOTED}|[^\s=:]\S*);?\s*$")
# ... password=value ..., anywhere in a line
_WITHIN = re.compile(
    rf"""{_NAME}(?:\\?["'])?\]?\s*(?:=>|:=|[:=](?!//))[ \t]*"""
    rf"""(?=(?P<value>{_QUOTED}|\{{\{{.*?\}}\}}|\[[^\]]*\]|[^\s"']{{1,{_LONGEST_BARE_VALUE}}}))"""
)
# --password value
_FLAG = re.compile(
    rf"""(?<![\w-])--(?P<name>[\w.-]+)["',]*[ \t]+(?P<value>{_QUOTED}|[^\s"'\\-]\S*)"""
)
# Python's package.auth_token:factory
_ENTRY_POINT = re.compile(r"[a-z_]+(\.[a-z_]+)+:[a-z_]+\s*$")
# <password>value</password>
_ELEMENT = re.compile(r"<(?P<name>[\w.:-]{1,100}+)[^<>]*>(?P<value>[^<]+)<")
# {name: PASSWORD, value: value}
_PAIR = re.compile(
    rf"""\b(?:name|key)["']?\s*[:=]\s*["']?(?P<name>[\w.-]+)["']?[,\s]+["']?value["']?\s*[:=]\s*"""
    rf"(?P<value>{_QUOTED}|[^\s,}}]+)"
)
# What needs no name to be a credential. Each alternative has one named group, which is hidden.
_BY_FORM = re.compile(
    r"://[^\s:/@]*:(?P<url>(?!\d+[/,])(?:\{\{[^{}]*\}\}|[^\s,{]|\{(?!\{[^{}]*\}\})){1,2000})@"
    r"|://[^\s:/@]*:(?P<comma>(?!\d+[/,])[^\s@]+)@"
    r"|(?<=,)[\w.%-]+:(?P<host>[^\s,]{1,200})@"
    r"|(?<![\w.%-])[\w.%-]+:(?P<dsn>\S{1,200})@(?:tcp|unix)\("
    r"|://(?P<user>[\w-]{20,})@"
    r"|\b(?:Bearer|Basic) +(?P<header>(?=\S*[\d=A-Z])[\w.~+/=-]{8,})"
    rf"|(?i:identified (?:with \w+ )?by +|\bpassword(?: +|\())(?P<sql>'[^']*')"
    rf"|(?i:identified by) +(?P<sql_quoted>{_QUOTED})"
    r"""|\bcurl\b.* (?:-u|--user) +["']?[^\s:]+:(?P<curl>[^\s"']+)"""
    r"|(?P<token>\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_)[\w-]{10,}|\bAKIA[A-Z0-9]{16}"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\bLS0tLS1CRUdJTi[\w+/=]+|\$(?:2[aby]|apr1|[156y])\$[\w./$]{16,})"
    r"|PRIVATE KEY(?: BLOCK)?-----(?P<pem>[^-]{16}.*?)(?=-----END|$)"
)
_FORMS_IN_PROSE = ("url", "comma", "dsn", "user", "header", "token", "pem")
# YAML takes an unquoted password that starts with * or !! for an alias or a tag. Its parsers then
# quote it, and nothing in their message tells it from any other text.
_IN_YAML_ERROR = re.compile(
    r"(?<=anchor ')[^']+(?=')|(?<=cannot decode !!str `)[^`]+|(?<=cannot unmarshal !!str `)[^`]+"
)
_ASSIGNED = re.compile(rf"""{_NAME}(?:\\?"\s*:\s*(?=\\?")|=)(?=(?P<value>{_QUOTED}|[^\s"'&,;]+))""")
# What stands before a password that a well-known program takes by a short flag or by place.
_LEADS = (
    r"\b(?:mysql\w*|mariadb[\w-]*|sshpass|mongo\w*|rabbitmqadmin)\b.* -p *",
    r"\b(?:docker|podman|skopeo|helm registry) login\b.* -p *",
    r"\b(?:redis|valkey)-cli\b.* -a +",
    r"\bldap[a-z]+\b.* -w *",
    r"\b(?:ipmitool|sqlcmd)\b.* -P *",
    r"\brabbitmqctl\b.* (?:add_user|change_password|authenticate_user) +\S+ +",
    r"""\becho +(?=.*\| *chpasswd)["']?[\w.-]+:""",
    r"^\s*(?:machine|default|login)\b.* password +",
    r"^\s*user +\S+ +(?:insecure-)?password +",
    r"^\s*user +\S+ +(?:on|off)\b.* >",
    r"^\s*stats +auth +[^\s:]+:",
)
_BY_PLACE = re.compile(rf"""(?:{"|".join(_LEADS)})(?P<value>{_QUOTED}|\S*[^\s"'])""")
# A quick test: a line without any of these matches none of the patterns above.
_MAY_HOLD = re.compile(
    r"(?i)pass|pw|psk|salt|pepper|cookie|cred|secret|token|auth|key|@|bearer|basic|identified"
    r"|mysql|mariadb|curl|gh._|github_|glpat|xox|sk_live|AKIA|eyJ|LS0t|\$|docker"
    r"|mongo|rabbitmq|login|-cli|ldap|ipmi|sqlcmd|user "
)


@lru_cache(maxsize=4096)
def _words(name: str) -> list[str]:
    """Split a name into its words: ``dbAdmin_password`` gives db, admin and password."""
    return [word.lower() for word in _WORD.findall(name)] or [""]


def names_password(name: str) -> bool:
    """Return whether `name` is that of a password, unlike ``password_file``."""
    words = _words(name)
    return any(map(_PASSWORD.fullmatch, words)) and not _ABOUT.fullmatch(words[-1])


def is_credential(name: str, value: str) -> bool:
    """Return whether `value` is a credential, where it stands under `name`."""
    value = value.strip().rstrip(",;").strip("\"'")
    if _NO_SECRET.fullmatch(value) or _VARIABLE.fullmatch(value):
        return False
    *before, last = words = _words(name)
    if names_password(name) or re.search(r"(?i)\B(?<!^no)passw(or)?d$", name):
        return True
    if name.lower() == "tokens":
        return True
    if _FILE.fullmatch(value) or "existing" in before:
        return False
    if last in ("key", "keys"):
        return not _PLAIN_KEYS.fullmatch(before[-1]) if before else looks_random(value)
    if last in ("auth", "keyring") or {"secret", "token", "key"} & set(before):
        if _LAST_WORDS.fullmatch(last) or last in ("value", "data", "base"):
            return True
        return looks_random(value) and not _ABOUT.fullmatch(last)
    return _LAST_WORDS.fullmatch(words[-1]) is not None


def is_credential_at(names: tuple[str, ...], value: str) -> bool:
    """Return whether `value` is a credential, where it stands below the keys `names`."""
    if names[-1:] == ("value",) and len(names) > 1:
        names = names[:-1]
    if not names or (len(names) > 1 and names[-2] in _REFERENCES):
        return False
    if "\n" in value.strip() and CONFIG_FILE.search(names[-1]):
        return False
    grouped = len(names) > 1 and names[-2].lower() in GROUPS
    return is_credential("password" if grouped else names[-1], value)


def named_credentials(
    data: object, names: tuple[str, ...] = ()
) -> Iterator[tuple[str, str | float]]:
    """Yield the key and value of each one-line text or number in `data` that is a credential."""
    if isinstance(data, dict):
        label = data.get("name")
        grouped = bool(names) and names[-1].lower() in GROUPS
        for key, item in data.items():
            if key == "value" and isinstance(label, str):
                yield from named_credentials(item, (*names[-1:], label, key))
            elif isinstance(item, dict | list) or grouped or _may_name_credential(key):
                yield from named_credentials(item, (*names[-1:], str(key)))
    elif isinstance(data, list):
        for item in data:
            yield from named_credentials(item, names)
    elif isinstance(data, str | int | float) and not isinstance(data, bool):
        text = str(data).strip()
        if "\n" not in text and is_credential_at(names, text):
            yield names[-1], text if isinstance(data, str) else data


@lru_cache(maxsize=16384)
def _may_name_credential(key: object) -> bool:
    return key == "value" or _MAY_HOLD.search(str(key)) is not None


def is_harmless(key: str, value: str) -> bool:
    """Whether a Secret's key plainly holds no credential, as OS_AUTH_URL or OS_REGION_NAME."""
    value, words = value.strip(), _words(key)
    if not _HARMLESS_WORDS.fullmatch(words[-1]) or is_credential(key, value):
        return False
    if "://" in value:
        is_webhook = {"webhook", "hook", "secret", "token"} & set(words)
        return _PLAIN_URL.fullmatch(value) is not None and not is_webhook
    is_word = re.fullmatch(r"[\w.-]{1,253}(:\d+)?", value) is not None
    return is_word and not any(map(looks_random, value.split("."))) and not value.endswith("=")


def is_secret_word(key: str, value: str) -> bool:
    """Whether a Secret's value is one word that should be hidden wherever else it shows."""
    word = value.strip()
    is_about = _HARMLESS_WORDS.fullmatch(_words(key)[-1])
    return bool(word) and not re.search(r"\s|://", word) and not is_about


def looks_random(value: str) -> bool:
    """Whether `value` mixes letters and digits as no word, name or number does."""
    if not re.fullmatch(r"[\w+/=-]{12,}", value) or _FILE.fullmatch(value):
        return False
    if re.match(r"([a-z][a-z0-9]+-){2}[a-z0-9-]+$", value) and re.search(r"[g-z]{2}", value):
        return False  # An object's name, which may end in a hash.
    turns = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value))
    return turns >= 3 or value.endswith("=") or len(re.findall(r"[a-z][A-Z]", value)) >= 5


# Scripts and settings come again in object after object, a line or two apart.
@lru_cache(maxsize=16384)
def mask_line(line: str) -> str:
    """Return a line of a file or script, with each credential hidden."""
    line = _without_yaml_quotes(line)
    return hide_spans(line, _credential_spans(line)) if _MAY_HOLD.search(line) else line


def mask_sentence(line: str) -> str:
    """Mask a line of prose, where only its form or ``password="..."`` gives a credential away."""
    line = _without_yaml_quotes(line)
    if not _MAY_HOLD.search(line):
        return line
    spans = [
        match.span("value")
        for match in _ASSIGNED.finditer(line)
        if names_password(match["name"]) and is_credential(match["name"], match["value"])
    ]
    for match in _BY_FORM.finditer(line):
        group = match.lastgroup or ""
        if group in _FORMS_IN_PROSE and not _VARIABLE.fullmatch(match[group]):
            spans.append(match.span(group))
    return hide_spans(line, spans)


def _without_yaml_quotes(line: str) -> str:
    """Hide what a YAML parser's error quotes from its input."""
    return _IN_YAML_ERROR.sub(HIDDEN, line) if "anchor '" in line or "!!str `" in line else line


def hide_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Return `text` with `HIDDEN` for each span. Spans that overlap are hidden as one."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join(parts) + text[done:]


def mask_words(words: list[str]) -> list[str]:
    """Mask the words of a command where their order gives a password away: ``redis-cli -a x``."""
    line, masked, start = " ".join(words), [], 0
    hits = [m.start("value") for m in _BY_PLACE.finditer(line) if not _VARIABLE.match(m["value"])]
    for word in words:
        whole = not re.search(r"\s", word)
        cut = next((hit - start for hit in hits if start <= hit < start + len(word)), None)
        masked.append(word[:cut] + HIDDEN if cut == 0 or (cut and whole) else word)
        start += len(word) + 1
    return masked


def _credential_spans(line: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each credential in a line of a file."""
    for pattern in (_OWN_LINE, _SPACED, _WITHIN, _FLAG, _ELEMENT, _PAIR):
        for match in pattern.finditer(line):
            # In user:password@host the name is a user's, whatever it sounds like.
            in_url = pattern is _WITHIN and line.endswith("//", 0, match.start())
            entry_point = pattern is _WITHIN and _ENTRY_POINT.match(line, match.start())
            if not (in_url or entry_point) and is_credential(match["name"], match["value"]):
                start, end = match.span("value")
                rest = _BARE.match(line, end) if end - start == _LONGEST_BARE_VALUE else None
                yield start, rest.end() if rest else end
    # A command may be written as a list: [redis-cli, -a, ...].
    listed = re.sub(r"""[][,"']""", " ", line) if "[" in line and "," in line else ""
    for match in (*_BY_FORM.finditer(line), *_BY_PLACE.finditer(line), *_BY_PLACE.finditer(listed)):
        group = match.lastgroup or ""
        if not _VARIABLE.fullmatch(match[group].strip("\"'")):
            yield match.span(group)
