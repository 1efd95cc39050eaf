"""Which hosts ``no_proxy`` exempts, by the rules of Go's ``httpproxy`` package, as in Helm."""

from __future__ import annotations

import ipaddress
import os
import re


def is_exempt(host: str, port: int) -> bool:
    """Return whether the environment says to reach `host` without a proxy.

    ``example.org`` stands for that host and those below it; ``.example.org`` and ``*.example.org``
    only for those below it. An entry may be an IP address or a CIDR range, and may have a port.
    """
    entries = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
    return any(_matches(entry.strip(), host.lower(), port) for entry in entries.lower().split(","))


def _matches(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(\[.+\]|[^:]+):([0-9]+)", entry):
        if with_port[2] != str(port):
            return False
        entry = with_port[1]
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if entry.startswith((".", "*.")):
            return host.endswith(entry.removeprefix("*"))
        return bool(entry) and (host == entry or host.endswith(f".{entry}"))
    try:
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False
