"""A Helm repository over HTTP, with the credentials that `helm repo add` stored for it."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from chartquilt.base import limits, semver
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.sources.pulled import Absent, Pulled
from chartquilt.sources.registry import Registry
from chartquilt.tools import download
from chartquilt.tools.download import Tls, public
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_list, dig_map, dig_text


class HelmRepository:
    """This reads a Helm repository's index, and downloads its charts.

    `address` is a URL, or ``@name`` or ``alias:name`` for one that Helm knows.

    `helm` is the major version that pulls a chart which the index lists at an oci:// address.
    """

    def __init__(self, address: str, helm: int = 4) -> None:
        self._helm = helm
        self._entry = _helms_entry(address)
        self._url = address if "://" in address else dig_text(self._entry, "url")
        label = public(self._locate("index.yaml"))
        data = self._get(self._locate("index.yaml"), limits.INDEX_BYTES)
        index = yamlread.load(data, label, scalars.as_typed)
        if not isinstance(index, dict) or "entries" not in index:
            raise ChartquiltError(f"{label} is no Helm repository index", next="check the address")
        self._charts = dig_map(index, "entries")

    def pull(self, chart: str, constraint: str) -> Pulled:
        """Return the version that is spelled as `constraint`, else the highest that meets it."""
        shown = public(self._url)
        offers = {
            dig_text(entry, "version"): entry
            for entry in reversed(dig_list(self._charts, chart))
            if dig_text(entry, "urls", 0)
        }
        if not offers:
            near = did_you_mean(chart, set(self._charts) - {chart})
            raise Absent(f"{shown} has no chart {chart!r}{near}")
        version = semver.best(offers, constraint)
        if not version:
            raise Absent(
                f"{shown} has no version of {chart} that meets {constraint}",
                details=[f"it has {', '.join(list(offers)[::-1][:10])}"],
            )
        url = self._locate(dig_text(offers[version], "urls", 0))
        listed = dig_text(offers[version], "digest").removeprefix("sha256:").lower()
        data = self._pull_oci(url, version) if url.startswith("oci://") else self._get(url)
        return Pulled(public(url), version, data, listed)

    def _pull_oci(self, url: str, version: str) -> bytes:
        """Return the chart at ``oci://HOST/PATH/NAME[:TAG][@DIGEST]``.

        The index's login is not sent.
        """
        folder, _, last = url.rpartition("/")
        name, _, tag = last.partition("@")[0].partition(":")
        # A tag spells the + of a version as _.
        return Registry(folder, self._helm).pull(name, tag.replace("_", "+") or version).data

    def _locate(self, reference: str) -> str:
        """Return an index's address made absolute. As in Helm, a relative one keeps the query."""
        folder, _, query = self._url.partition("?")
        try:
            url = urljoin(folder.rstrip("/") + "/", reference)
            return f"{url}?{query}" if query and not urlsplit(reference).netloc else url
        except ValueError:
            raise ChartquiltError(f"{public(folder)} leads to no valid address") from None

    def _get(self, url: str, limit: int | None = None) -> bytes:
        entry = self._entry
        login = download.login_of(self._url)
        if not login and (user := dig_text(entry, "username")):
            login = download.basic_auth(user, dig_text(entry, "password"))
        trusted = download.same_origin(url, self._url) or _is_set(entry, "pass_credentials_all")
        tls = Tls(
            ca_file=dig_text(entry, "caFile") or None,
            cert_file=dig_text(entry, "certFile") or None,
            key_file=dig_text(entry, "keyFile") or None,
            verify=not _is_set(entry, "insecure_skip_tls_verify"),
        )
        headers = {"Authorization": login} if login and trusted else None
        try:
            return download.download(url, headers=headers, tls=tls, limit=limit)
        except download.Unauthorized as error:
            error.next = f"helm repo add NAME {public(self._url)} --username USER --force-update"
            raise


def _is_set(entry: Any, switch: str) -> bool:
    return dig_text(entry, switch) == "true"


def _helms_entry(address: str) -> Any:
    file = _helms_file()
    known = yamlread.load(file.read_bytes(), str(file), scalars.as_typed) if file.is_file() else {}
    name = address.removeprefix("@").removeprefix("alias:")
    for entry in dig_list(known, "repositories"):
        if name != address and dig_text(entry, "name") == name:
            return entry
        if dig_text(entry, "url").rstrip("/") == address.rstrip("/"):
            return entry
    if name != address:
        raise ChartquiltError(
            f"Helm knows no repository called {name!r}", next=f"helm repo add {name} URL"
        )
    if not address.lower().startswith(("http://", "https://")):
        raise ChartquiltError(
            f"{public(address)} is no chart repository",
            next="give an http://, https:// or oci:// address",
        )
    return None


def _helms_file() -> Path:
    if named := os.environ.get("HELM_REPOSITORY_CONFIG"):
        return Path(named)
    usual = "~/Library/Preferences" if sys.platform == "darwin" else "~/.config"
    base = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser(usual))
    return Path(os.environ.get("HELM_CONFIG_HOME") or base / "helm") / "repositories.yaml"
