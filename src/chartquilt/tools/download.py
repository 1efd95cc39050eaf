"""Downloads over HTTP and HTTPS, with time-outs, retries, progress and a size limit."""

from __future__ import annotations

import base64
import ipaddress
import os
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from chartquilt import __version__
from chartquilt.base import limits, progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.tools import proxies

if TYPE_CHECKING:
    import httpx2

SILENCE_SECONDS = 20.0
TOTAL_SECONDS = 1800.0
PAUSES = (0.5, 1.0, 2.0)
"""The seconds to wait before each further attempt."""

_REDIRECTS = 10
_TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@|(?<=://)[^/\s:@]*:(?!\d*/)\S*@")


@dataclass(frozen=True)
class Tls:
    """How to trust a server, and how to prove who we are. The default trusts as the system does."""

    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify: bool = True


class Unauthorized(ChartquiltError):
    """The server wants credentials, or other ones."""


class _Temporary(Exception):
    """A failure that is worth another attempt. `wait` is the server's Retry-After."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


def public(url: str) -> str:
    """Return `url` fit for a message or a file: without its login and query,
    where secrets travel.
    """
    return _LOGIN.sub("", url).partition("?")[0] if "://" in url else url


def is_loopback(host: str) -> bool:
    """Return whether `host` is ``localhost`` or a loopback address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def same_origin(one: str, other: str) -> bool:
    """Return whether two URLs have the same scheme, host and port."""
    return _origin(one) == _origin(other)


def basic_auth(user: str, password: str) -> str:
    """Return the value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def login_of(url: str) -> str | None:
    """Return the Authorization header that a ``user:password@`` in `url` stands for."""
    _origin(url)  # This raises an error for a malformed address.
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return basic_auth(unquote(parts.username), unquote(parts.password or ""))


def download(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    tls: Tls | None = None,
    limit: int | None = None,
) -> bytes:
    """Return the bytes at `url`. `headers` and a login in `url` go to its own origin alone.

    `limit` is the most bytes to accept; by default, those of an archive.
    """
    if settings.current().offline:
        raise ChartquiltError(
            f"--offline forbids the download of {public(url)}", next="run once without --offline"
        )
    own = dict(headers or {})
    if login := login_of(url):
        own["Authorization"] = login
    progress.detail(f"downloading {public(url)}")
    pauses, patience = list(PAUSES), limits.RETRY_AFTER_SECONDS
    while True:
        try:
            return _follow(url, own, tls or Tls(), limit or limits.ARCHIVE_BYTES)
        except _Temporary as failure:
            if not pauses:
                raise _failed(url, f"{failure} ({len(PAUSES) + 1} attempts)") from None
            if (patience := patience - failure.wait) < 0:
                most = f"the limit of {limits.RETRY_AFTER_SECONDS:g} s in all"
                why = f"{failure}, and a wait of {failure.wait:.0f} s is beyond {most}"
                raise _failed(url, why, "try again later") from None
            pause = max(pauses.pop(0), failure.wait)
            report = progress.say if failure.wait else progress.detail
            report(f"trying {public(url)} again in {pause:.1f} s: {failure}")
            _wait(pause)


def _wait(seconds: float) -> None:
    settings.current().run.stopped.wait(seconds)
    settings.check_interrupted()


def _retry_after(header: str) -> float:
    """Return the seconds that the header asks for, as a number or a date; 0 if it is neither."""
    if header.strip().isdecimal():
        return float(header)
    try:
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return 0


def _failed(url: str, why: str, next: str = "check the address and the network") -> ChartquiltError:
    return ChartquiltError(f"cannot download {public(url)}: {why}", next=next)


def _origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            default_port = 443 if parts.scheme == "https" else 80
            return parts.scheme, parts.hostname, parts.port or default_port
    except ValueError:
        pass
    raise _failed(url, "it is no valid http:// or https:// address", "correct the address")


def _follow(url: str, headers: Mapping[str, str], tls: Tls, limit: int) -> bytes:
    import httpx2  # It takes a tenth of a second to load, and most runs download nothing.

    place = url
    for _ in range(_REDIRECTS):
        sent = {"User-Agent": f"chartquilt/{__version__}", "Accept-Encoding": "identity"}
        if same_origin(url, place):
            sent |= headers
        parts = urlsplit(place)
        without_login = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        try:
            with (
                httpx2.Client(
                    verify=_tls_context(tls), proxy=_proxy_for(place), trust_env=False
                ) as client,
                client.stream("GET", without_login, headers=sent, timeout=SILENCE_SECONDS) as reply,
            ):
                if not reply.has_redirect_location:
                    return _body(reply, url, limit)
                place = urljoin(place, reply.headers["Location"])
        except httpx2.ProxyError:
            raise _Temporary("the proxy does not let us through") from None
        except httpx2.TimeoutException:
            raise _Temporary(f"timed out after {SILENCE_SECONDS:g} s without an answer") from None
        except (ValueError, httpx2.InvalidURL, httpx2.LocalProtocolError):
            raise _failed(url, "an address, a proxy or a header is not valid") from None
        except httpx2.ConnectError as error:
            if "[SSL" in str(error):
                raise _failed(url, str(error), "name the server's CA in SSL_CERT_FILE") from None
            raise _Temporary(str(error).rpartition("] ")[2]) from None
        except httpx2.HTTPError:
            raise _Temporary("the connection broke") from None
        except OSError as error:
            raise _failed(url, f"a certificate or key cannot be read: {error}") from None
    raise _failed(url, f"it redirects more than {_REDIRECTS} times")


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=tls.ca_file)
    if tls.cert_file:
        context.load_cert_chain(tls.cert_file, tls.key_file)
    if not tls.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _proxy_for(url: str) -> str | None:
    """Return the environment's proxy for `url`. Like Helm, we reach loopback without one."""
    scheme, host, port = _origin(url)
    proxy = os.environ.get(f"{scheme}_proxy") or os.environ.get(f"{scheme.upper()}_PROXY")
    if not proxy or is_loopback(host) or proxies.is_exempt(host, port):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _body(response: httpx2.Response, url: str, limit: int) -> bytes:
    status = response.status_code
    answer = f"HTTP {status} {response.reason_phrase}".strip()
    if status in _TEMPORARY_STATUSES:
        raise _Temporary(answer, _retry_after(response.headers.get("Retry-After", "")))
    if status in (401, 403):
        raise Unauthorized(f"cannot download {public(url)}: {answer}", next="check the credentials")
    if status != 200:
        raise _failed(url, answer, "check the address")
    total = int(response.headers.get("Content-Length", 0)) or None
    # Some servers label a .tar.gz as gzip-encoded, and its digest is that of the packed bytes.
    chunks = response.iter_raw()
    body = bytearray()
    deadline = time.monotonic() + TOTAL_SECONDS
    with progress.bar(public(url).rpartition("/")[2], total) as advance:
        while max(total or 0, len(body)) <= limit:
            if not (chunk := next(chunks, b"")):
                return bytes(body)
            body += chunk
            settings.check_interrupted()
            advance(len(chunk))
            if time.monotonic() > deadline:
                raise _failed(url, f"it takes longer than the limit of {TOTAL_SECONDS:g} s")
    raise _failed(
        url, f"it is larger than the limit of {limits.in_mib(limit)}", "check the address"
    )
