"""Plain requests to the throw-away server, for a caller that reads refusals and warnings.

A thousand small requests make up a run, and `http.client` sends them at a fraction of the cost of
the client for real clusters.
"""

from __future__ import annotations

import http.client
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from chartquilt.kube.apis import Object
from chartquilt.server.client import Unreachable
from chartquilt.yaml.data import dig_map

JSON = "application/json"

_SECONDS = 120


@dataclass(frozen=True)
class Reply:
    """The server's answer to one request, whether it says yes or no."""

    code: int
    content: bytes
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.code < 300

    @property
    def body(self) -> Object:
        """Empty where the answer is not JSON."""
        try:
            return dig_map(msgspec.json.decode(self.content))
        except msgspec.DecodeError:
            return {}


class Connections:
    """As many connections to the server as there are requests at once, each used again."""

    def __init__(self, host: str, port: int, certificate: Path, token: str) -> None:
        self._address = host, port
        self._context = ssl.create_default_context(cafile=certificate)
        # The certificate is its own authority, which strict checking does not allow for.
        self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._token = token
        self._idle: list[http.client.HTTPSConnection] = []

    def send(
        self, method: str, path: str, body: Object | None = None, content_type: str = JSON
    ) -> Reply:
        content = None if body is None else msgspec.json.encode(body)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        connection = self._take()
        try:
            connection.request(method, path, content, headers)
            answer = connection.getresponse()
            reply = Reply(answer.status, answer.read(), (*answer.headers.get_all("Warning", ()),))
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Unreachable(f"the throw-away API server does not answer: {error}") from None
        self._idle.append(connection)
        return reply

    def close(self) -> None:
        for connection in self._idle:
            connection.close()

    def _take(self) -> http.client.HTTPSConnection:
        with suppress(IndexError):
            return self._idle.pop()
        return http.client.HTTPSConnection(*self._address, timeout=_SECONDS, context=self._context)
