"""What a rebase says about a series that merged well."""

from chartquilt.series import rebase
from support.cli import chartquilt, write

MAP, VALUES = "web/templates/map.yaml", "web/values.yaml"


def thing(kind, name, condition="true"):
    body = f"apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n"
    return f"{{{{- if {condition} }}}}\n{body}{{{{- end }}}}\n"


def test_drift_leads_with_the_gravest(shop, make_shop, tmp_path):
    reads = "".join(f"  {key}: {{{{ .Values.{key} | quote }}}}\n" for key in ("port", "image"))
    files = shop.upstream | {
        VALUES: "image: app\nimages: x\nreplicas: 1\nport: 80\n",
        MAP: shop.upstream[MAP] + reads + "  n: {{ .Values.replicas | quote }}\n",
        "web/templates/account.yaml": thing("ServiceAccount", "web"),
        "web/templates/lab.yaml": thing("ConfigMap", "lab", ".Values.lab"),
        "web/templates/secret.yaml": thing("Secret", "a{{ randAlpha 5 | lower }}"),
        "web/templates/old.yaml": thing("Secret", "old"),
        "web/templates/dark.yaml": thing("Secret", "dark", "false"),
        "db/Chart.yaml": shop.upstream["web/Chart.yaml"].replace("web", "db"),
        "db/templates/a.yaml": thing("Service", "db"),
    }
    edits = {
        "0001-replicas.patch": {VALUES: ("replicas: 1", "replicas: 2")},
        "0002-data.patch": {MAP: ("a: '1'", "a: '2'")},
        "0003-dark.patch": {"web/templates/dark.yaml": ("dark", "darker")},
    }
    shop = make_shop(tmp_path / "other", edits, files)
    shop.configure("web: {}", "web: {values: web.yaml}\n  db: {}\nprofiles: {lab: {web: lab.yaml}}")
    write(shop.root, {"web.yaml": "port: 1\nimage: b\nlongDead: 1\n", "lab.yaml": "lab: true\n"})
    renamed = files[MAP].replace("s.port", "s.ports").replace("s.image", "s.images")
    new = {
        MAP: renamed.replace("s.replicas", "s.count"),
        VALUES: ("port:", "ports:"),
        "web/templates/account.yaml": None,
        "web/templates/lab.yaml": (".Values.lab", "and .Values.lab false"),
        "web/templates/old.yaml": ("old", "new"),
        "db/templates/a.yaml": '{{ fail "no" }}',
    }
    failing, *drift = shop.do(rebase.preview, shop.release(new)).drift
    assert failing.startswith("release db does not render")
    assert drift == [
        "1 ServiceAccount object is gone, and none is left: web/web",
        "1 ConfigMap object is gone: web/lab (profile lab)",
        "1 Secret object is renamed, and so made anew: web/old (now Secret/new)",
        f"0001-replicas.patch has lost its effect: no object depends on its changes to {VALUES}",
        "2 overrides of web have died: the chart no longer reads port (now ports?), image",
    ]


def test_release_that_asks_for_the_old_version_is_still_compared(shop, make_shop, tmp_path):
    account = "web/templates/account.yaml"
    files = shop.upstream | {account: thing("ServiceAccount", "web")}
    shop = make_shop(tmp_path / "other", {"0001-a.patch": {MAP: ("a: '1'", "a: '2'")}}, files)
    shop.configure("web: {}", "web: {spec: {chart: {spec: {version: 1.0.0}}}}")
    new = shop.release({account: None, "web/Chart.yaml": ("1.0.0", "2.0.0")})
    assert shop.do(rebase.preview, new).drift == (
        "1 release will not render until the manifests ask for chart version 2.0.0 "
        "in place of 1.0.0: web",
        "1 ServiceAccount object is gone, and none is left: web/web",
    )


def test_a_patch_that_loses_part_of_its_effect_is_named_with_the_fields(shop, make_shop, tmp_path):
    reads = "".join(f"  {key}: {{{{ .Values.{key} | quote }}}}\n" for key in ("image", "replicas"))
    conf = "  conf: |\n    port = {{ .Values.port }}\n    size = {{ .Values.size }}\n"
    values = "image: app\nreplicas: 1\nport: 80\nsize: 1\n"
    files = shop.upstream | {MAP: shop.upstream[MAP] + reads + conf, VALUES: values}
    ours = "image: ours\nreplicas: 2\nport: 81\nsize: 2\n"
    shop = make_shop(tmp_path / "other", {"0001-a.patch": {VALUES: (values, ours)}}, files)
    changed = files[MAP].replace(".Values.size", "5").replace(".Values.replicas", "5")
    # The patch no longer decides the image either, but upstream now gives the same.
    new = shop.release({MAP: changed.replace(".Values.image", '"ours"')})

    said = chartquilt(shop.root, "patch.rebase", "--to", new, "--dry-run", "--verbose")
    assert said.stdout.splitlines()[0] == (
        "drift: 0001-a.patch has lost a part of its effect: "
        "web ConfigMap/web data.replicas, web ConfigMap/web data.conf"
    )
    assert "$ " not in said.stderr
