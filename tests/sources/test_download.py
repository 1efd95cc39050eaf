import gzip
import ssl
import subprocess
import threading

import pytest

from chartquilt.base import limits, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.sources.repository import HelmRepository
from chartquilt.tools import download as downloads
from chartquilt.tools.download import Tls, download, public
from support.programs import debian
from support.servers import LOGIN, PASSWORD, USER, answer, http_server


@pytest.mark.parametrize(
    "failure",
    [answer(503), answer(429), answer(200, b"cut", Content_Length=100), lambda handler: None],
    ids=["unavailable", "throttled", "cut short", "hung up"],
)
def test_a_passing_failure_is_tried_again(server, failure):
    server.script += [failure, failure, answer(200, b"whole")]
    assert download(server.url) == b"whole"


@pytest.mark.parametrize(("status", "attempts"), [(500, 3), (404, 1), (401, 1)])
def test_a_lasting_failure_is_reported_without_credentials(server, status, attempts):
    server.script += [answer(status)] * 5
    url = server.url.replace("//", f"//{USER}:{PASSWORD}@") + f"/a.tgz?token={PASSWORD}"
    with pytest.raises(ChartquiltError, match=f"{server.url}/a.tgz: HTTP {status}") as caught:
        download(url)
    assert PASSWORD not in str(caught.value)
    assert len(server.requests) == attempts


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(downloads, "SILENCE_SECONDS", 0.05)
    done = threading.Event()
    server.script += [lambda handler: done.wait()] * 3
    with pytest.raises(ChartquiltError, match="timed out"):
        download(server.url)
    done.set()


def test_credentials_follow_a_redirect_within_their_origin_alone(server, tmp_path):
    with http_server(tmp_path / "other") as other:
        server.script += [answer(302, Location="/next"), answer(307, Location=other.url)]
        other.script += [answer(200, b"there")]
        url = server.url.replace("//", f"//{USER}:{PASSWORD}@")
        assert download(url, headers={"X-Token": "t"}) == b"there"
    sent = [(h["Authorization"], h["X-Token"]) for _, h in server.requests + other.requests]
    assert sent == [(LOGIN, "t"), (LOGIN, "t"), (None, None)]


def test_a_query_is_sent_as_it_is(server):
    server.script += [answer(200)]
    download(f"{server.url}/a?from=https://me@git.example")
    assert server.requests[0][0] == "/a?from=https://me@git.example"


def test_a_redirect_leads_to_no_file_and_not_for_ever(server, tmp_path):
    server.script += [answer(302, Location=tmp_path.as_uri())] + [answer(302, Location="/")] * 10
    with pytest.raises(ChartquiltError, match="no valid http"):
        download(server.url)
    with pytest.raises(ChartquiltError, match="redirects more than"):
        download(server.url)


def test_an_archive_that_is_labelled_as_encoded_stays_packed(server):
    packed = gzip.compress(b"tar")
    server.script += [answer(200, packed, Content_Encoding="gzip")]
    assert download(server.url) == packed


def test_the_size_limit_holds_with_and_without_a_declared_length(server, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 10)
    server.script += [
        answer(200, bytes(11)),
        lambda handler: handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(11)),
    ]
    for _ in range(2):
        with pytest.raises(ChartquiltError, match="larger than the limit"):
            download(server.url)


def test_offline_does_not_connect(server):
    with settings.override(offline=True), pytest.raises(ChartquiltError, match="--offline"):
        download(server.url)
    assert not server.requests


def test_the_environments_proxy_is_used_with_its_login(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", f"//{USER}:{PASSWORD}@"))
    monkeypatch.setenv("no_proxy", "other.invalid")
    server.script += [answer(200, b"proxied")]
    assert download("http://charts.invalid/a.tgz") == b"proxied"
    ((path, headers),) = server.requests
    assert (path, headers["Proxy-Authorization"]) == ("http://charts.invalid/a.tgz", LOGIN)


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    command = [debian("openssl"), *request.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    with http_server(tmp_path, context) as server:
        url = f"{server.url}/cert.pem"
        with pytest.raises(ChartquiltError, match="certificate verify failed"):
            download(url)
        assert download(url, tls=Tls(ca_file=str(cert))) == cert.read_bytes()
        assert download(url, tls=Tls(verify=False)) == cert.read_bytes()
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        assert download(url) == cert.read_bytes()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:pw@git.example/a.git", "https://git.example/a.git"),
        ("https://token@git.example:8443/a", "https://git.example:8443/a"),
        ("https://me:p@w@git.example/a", "https://git.example/a"),
        ("https://me:p/w@git.example/a", "https://git.example/a"),
        ("https://git.example/a.tgz?private_token=x", "https://git.example/a.tgz"),
        ("https://git.example:8443/@scope/a.tgz", "https://git.example:8443/@scope/a.tgz"),
        ("git@git.example:a/b.git", "git@git.example:a/b.git"),
        ("dist/a@b?.tgz", "dist/a@b?.tgz"),
    ],
)
def test_a_shown_address_holds_no_secret(url, shown):
    assert public(url) == shown


@pytest.mark.parametrize(
    ("asked", "waits"),
    [("7", [7]), ("soon", [0]), ("Thu, 01 Jan 1970 00:00:00 GMT", [0]), ("40", [40, None])],
)
def test_retry_after_is_honoured_within_the_bound(server, monkeypatch, asked, waits):
    waited = []
    monkeypatch.setattr(downloads, "_wait", waited.append)
    server.script += [answer(429, Retry_After=asked)] * len(waits) + [answer(200, b"whole")]
    if waits[-1] is None:
        with pytest.raises(ChartquiltError, match="a wait of 40 s is beyond the limit of 60 s"):
            download(server.url)
    else:
        assert download(server.url) == b"whole"
    assert waited == [seconds for seconds in waits if seconds is not None]


def test_an_index_beyond_its_bound_is_refused(server, monkeypatch):
    monkeypatch.setattr(limits, "INDEX_BYTES", limits.MIB)
    server.script += [answer(200, b"entries: {}", Content_Length=limits.MIB + 1)]
    with pytest.raises(ChartquiltError, match=r"index\.yaml: .* the limit of 1 MiB"):
        HelmRepository(server.url)
