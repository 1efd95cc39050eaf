"""Take an archive's URL apart into what may be written to a file, and what may be a credential."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import urlsplit

# A token can go by any name, so only the parameters by which servers pick a file are kept.
_SELECTORS = frozenset(
    """a at download file filename format h id inline job name p path prefix raw ref ref_type rev
    sf sha tag v version""".split()  # noqa: SIM905
)


class Credentials(NamedTuple):
    """The parts of a URL that may be secret: ``user:password``, and entries of the query."""

    login: str
    parameters: tuple[str, ...]


def split(url: str) -> tuple[str, Credentials]:
    """Return `url` without its credentials, and those.

    ``https://me:pw@host/a.tgz?ref=v2&token=t`` leaves ``https://host/a.tgz?ref=v2``.
    """
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    kept, secret = [], []
    for parameter in filter(None, parts.query.split("&")):
        # Some servers divide a query at semicolons.
        if all(one.partition("=")[0].lower() in _SELECTORS for one in parameter.split(";")):
            kept.append(parameter)
        else:
            secret.append(parameter)
    plain = parts._replace(netloc=host, query="&".join(kept), fragment="").geturl()
    return plain, Credentials(login, tuple(secret))


def join(url: str, credentials: Credentials) -> str:
    """Return `url`, which has no credentials, with `credentials` put in."""
    parts = urlsplit(url)
    netloc = "@".join(filter(None, (credentials.login, parts.netloc)))
    query = "&".join(filter(None, (parts.query, *credentials.parameters)))
    return parts._replace(netloc=netloc, query=query).geturl()
