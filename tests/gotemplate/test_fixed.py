"""The stand-ins for varying functions, under the real Helm 3 and 4."""

import re

import pytest

from chartquilt.gotemplate import rewrite
from support import apps

DIGEST = "[0-9a-f]{64}"
CERT = f"-----BEGIN CERTIFICATE-----\n{DIGEST}\n-----END CERTIFICATE-----\n"
CA = '(genCA "ca" 1)'
KEY = '(genPrivateKey "rsa")'

# No real function gives these results, so a fall back to the real ones fails every row.
CASES = {
    "randAlphaNum 5": "x0x0x",
    "randAlpha 3": "xxx",
    "randAscii 2": "xZ",
    "randNumeric 4": "1111",
    "randBytes 3": "YmJi",
    "randAlpha 0": "",
    "randInt 10 21 | add1": "16",
    "4 | randAlpha | upper": "XXXX",
    "randAlpha (randInt 2 5)": "xxx",
    'printf "%s-%s" (randAlpha 1) (randNumeric (len "ab") | lower)': "x-11",
    'print "randAlpha 2 | now"': r"randAlpha 2 \| now",
    ".Values.now": "value",
    "default uuidv4 .Values.none": "00000000-0000-4000-8000-000000000000",
    'now | date "2006"': "2000",
    'dateInZone "2006-01-02" now "UTC"': "2000-01-01",
    "now.Unix": "946684800",
    "(now).Year": "2000",
    'ago (toDate "2006" "1990")': "0s",
    'shuffle "abcdefgh"': "abcdefgh",
    'keys .Values.map | join ""': "abcdefgh",
    ".Values.map | keys | first": "a",
    'values .Values.map | join ""': "12345678",
    'htpasswd "user" (randAlpha 4)': f"user:htpasswd-{DIGEST}",
    '"word" | bcrypt': f"bcrypt-{DIGEST}",
    'encryptAES "key" "text"': f"encryptAES-{DIGEST}",
    KEY: f"genPrivateKey-{DIGEST}",
    f"{CA}.Cert": CERT,
    f"{CA}.Key": CERT.replace("CERTIFICATE", "RSA PRIVATE KEY"),
    f'(genCAWithKey "ca" 1 {KEY}).Cert': CERT,
    '(genSelfSignedCert "a" nil (list "b") 1).Cert': CERT,
    f'(genSelfSignedCertWithKey "a" nil nil 1 {KEY}).Cert': CERT,
    f'(genSignedCert "a" nil nil 1 {CA}).Cert': CERT,
    f'({CA} | genSignedCert "b" nil nil 1).Cert': CERT,
    f'(genSignedCertWithKey "a" nil nil 1 {CA} {KEY}).Cert': CERT,
    f"(buildCustomCert ({CA}.Cert | b64enc) ({CA}.Key | b64enc)).Cert": CERT,
    "tpl .Values.text .": "x0 111 2000 00000000-0000-4000-8000-000000000000 now",
    'tpl (.Files.Get "file.txt") . | upper': "XX",
    'include "sub.name" .': "xxx",
}
VALUES = {
    "now": "value",
    "map": dict(zip("hgfedcba", "87654321", strict=True)),
    "text": '{{ randAlphaNum 2 }} {{ 3 | randNumeric }} {{ (now | date "2006") }} {{uuidv4}} now',
}


@pytest.fixture(scope="module", params=[3, 4])
def results(request, tmp_path_factory):
    lines = [f"  k{n}: {{{{ {call} | toString | toJson }}}}\n" for n, call in enumerate(CASES)]
    chart = {
        "values.yaml": VALUES,
        "file.txt": "{{ randAlpha 2 }}",
        "templates/c.yaml": "kind: ConfigMap\napiVersion: v1\nmetadata: {name: c}\ndata:\n"
        + "".join(lines),
        "charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\ntype: library\n",
        "charts/sub/templates/_a.tpl": '{{ define "sub.name" }}{{- randAlpha\n 3 -}}{{ end }}',
    }
    folder = tmp_path_factory.mktemp("fixed")
    apps.project(folder, {"web": chart}, target={"helm": request.param})
    (rendered,) = apps.rendered(folder, fixed=True).renders
    assert rendered.error is None
    data = rendered.resources[0].body["data"]
    return {call: data[f"k{n}"] for n, call in enumerate(CASES)}


@pytest.mark.parametrize("call", CASES)
def test_a_varying_function_has_a_fixed_result(results, call):
    assert re.fullmatch(CASES[call], results[call])


def test_other_arguments_give_another_certificate(results):
    made = [result for call, result in results.items() if CASES[call] == CERT]
    assert len(set(made)) == len(made) - 1  # The custom certificate is the authority's own.


def test_the_real_functions_take_over_where_a_stand_in_fails(tmp_path):
    guard = (
        '{{ if not (contains "BEGIN" (genPrivateKey "ed25519")) }}{{ fail "no key" }}{{ end }}\n'
    )
    chart = {"templates/c.yaml": guard + "kind: ConfigMap\napiVersion: v1\nmetadata: {name: c}\n"}
    (rendered,) = apps.rendered(apps.project(tmp_path, {"web": chart}), fixed=True).renders
    assert [resource.label for resource in rendered.resources] == ["ConfigMap/c"]


@pytest.mark.parametrize(
    ("text", "varies"),
    [(b"{{ x | f (now) }}", True), (b"{{ .Values.now }} now", False), (b"{{ $keys }}", False)],
)
def test_only_a_call_may_vary(text, varies):
    assert rewrite.may_vary(text) is varies
