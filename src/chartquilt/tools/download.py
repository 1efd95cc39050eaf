"""Downloads over HTTP and HTTPS, with time-outs, retries, progress and a size limit."""

from __future__ import annotations

import base64
import ipaddress
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

from chartquilt import __version__
from chartquilt.base import limits, progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.tools import proxies

if TYPE_CHECKING:
    import urllib3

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
    """`url` fit for a message or a file: without its login and query, where secrets travel."""
    return _LOGIN.sub("", url).partition("?")[0] if "://" in url else url


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def same_origin(one: str, other: str) -> bool:
    """Whether two URLs have the same scheme, host and port."""
    return _origin(one) == _origin(other)


def basic_auth(user: str, password: str) -> str:
    """The value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def login_of(url: str) -> str | None:
    """The Authorization header that a ``user:password@`` in `url` stands for."""
    _origin(url)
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
    """The bytes at `url`. `headers` and a login in `url` go to its own origin alone.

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


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    """The seconds that the header asks for, as a number or a date; 0 if it is missing or wrong."""
    import urllib3

    try:
        return urllib3.Retry().get_retry_after(response) or 0
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0


def _failed(url: str, why: str, next: str = "check the address and the network") -> ChartquiltError:
    return ChartquiltError(f"cannot download {public(url)}: {why}", next=next)


def _origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or (80, 443)[parts.scheme == "https"]
    except ValueError:
        pass
    raise _failed(url, "it is no valid http:// or https:// address", "correct the address")


def _follow(url: str, headers: Mapping[str, str], tls: Tls, limit: int) -> bytes:
    from urllib3 import exceptions

    place = url
    for _ in range(_REDIRECTS):
        sent = headers if same_origin(url, place) else {}
        try:
            with _pool(place, tls) as pool, _get(pool, place, sent) as response:
                if not (location := response.get_redirect_location()):
                    return _body(response, url, limit)
                place = urljoin(place, location)
        except exceptions.SSLError as error:
            raise _failed(url, str(error), "name the server's CA in SSL_CERT_FILE") from None
        except ValueError:
            raise _failed(url, "an address, a proxy or a header is not valid") from None
        except exceptions.HTTPError as error:
            raise _Temporary(_cause(error)) from None
    raise _failed(url, f"it redirects more than {_REDIRECTS} times")


def _cause(error: Exception) -> str:
    # urllib3's own words can quote the query.
    from urllib3 import exceptions

    if isinstance(error, exceptions.ProxyError):
        return "the proxy does not let us through"
    if isinstance(error.__cause__, OSError) and error.__cause__.strerror:
        return error.__cause__.strerror
    if isinstance(error, exceptions.TimeoutError):
        return f"timed out after {SILENCE_SECONDS:g} s without an answer"
    return "the connection broke"


def _pool(url: str, tls: Tls) -> urllib3.PoolManager:
    from urllib.request import getproxies_environment

    import urllib3

    options: dict[str, Any] = {
        "ca_certs": tls.ca_file,
        "cert_file": tls.cert_file,
        "key_file": tls.key_file,
        "cert_reqs": "CERT_REQUIRED" if tls.verify else "CERT_NONE",
    }
    if not tls.verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    scheme, host, port = _origin(url)
    proxy = getproxies_environment().get(scheme)
    if not proxy or is_loopback(host) or proxies.is_exempt(host, port):
        return urllib3.PoolManager(**options)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = login_of(proxy)
    headers = {"Proxy-Authorization": login} if login else None
    return urllib3.ProxyManager(public(proxy), proxy_headers=headers, **options)


def _get(
    pool: urllib3.PoolManager, url: str, headers: Mapping[str, str]
) -> urllib3.BaseHTTPResponse:
    parts = urlsplit(url)
    return pool.request(
        "GET",
        parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(),
        headers={"User-Agent": f"chartquilt/{__version__}", **headers},
        timeout=SILENCE_SECONDS,
        retries=False,
        redirect=False,
        preload_content=False,
        # Some servers label a .tar.gz as gzip-encoded, and its digest is that of the packed bytes.
        decode_content=False,
    )


def _body(response: urllib3.BaseHTTPResponse, url: str, limit: int) -> bytes:
    answer = f"HTTP {response.status} {response.reason or ''}".strip()
    if response.status in _TEMPORARY_STATUSES:
        raise _Temporary(answer, _retry_after(response))
    if response.status in (401, 403):
        raise Unauthorized(f"cannot download {public(url)}: {answer}", next="check the credentials")
    if response.status != 200:
        raise _failed(url, answer, "check the address")
    total = response.length_remaining
    body = bytearray()
    deadline = time.monotonic() + TOTAL_SECONDS
    with progress.bar(public(url).rpartition("/")[2], total) as advance:
        while max(total or 0, len(body)) <= limit:
            if not (chunk := response.read1(limits.MIB)):
                return bytes(body)
            body += chunk
            settings.check_interrupted()
            advance(len(chunk))
            if time.monotonic() > deadline:
                raise _failed(url, f"it takes longer than the limit of {TOTAL_SECONDS:g} s")
    raise _failed(
        url, f"it is larger than the limit of {limits.in_mib(limit)}", "check the address"
    )
