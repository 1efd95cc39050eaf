import pytest

from chartquilt.tools.proxies import is_exempt


@pytest.mark.parametrize(
    ("entries", "exempt", "proxied"),
    [
        ("example.org", ["example.org", "a.example.org"], ["myexample.org"]),
        ("*.example.org", ["a.b.example.org"], ["example.org"]),
        ("other.example, .Example.org", ["a.example.org"], ["example.org"]),
        ("a.example:443,b.example:80", ["a.example"], ["b.example"]),
        ("192.0.2.0/25", ["192.0.2.7"], ["192.0.2.200", "example.org", "2001:db8::1"]),
        ("192.0.2.1,2.7", ["192.0.2.1"], ["192.0.2.7"]),
        ("2001:db8::/64,[2001:db8:1::1]:443", ["2001:db8::5", "2001:db8:1::1"], ["2001:db8:2::1"]),
        ("a.example,*", ["example.org", "192.0.2.7"], []),
        (",", [], ["example.org", "example.org.", "192.0.2.7"]),
    ],
)
def test_no_proxy_is_read_as_helm_reads_it(monkeypatch, entries, exempt, proxied):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("no_proxy", entries)
    assert [host for host in (*exempt, *proxied) if is_exempt(host, 443)] == exempt
