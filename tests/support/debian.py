"""A made-up StarlingX application with a chart package, a plugin's and its own."""

import hashlib

from chartquilt.base.archive import write_archive
from chartquilt.project.project import load_project
from support.cli import write

DEBIAN = "helm-charts/lamp-helm/debian/all"
META = f"{DEBIAN}/meta_data.yaml"
CHANGELOG = f"{DEBIAN}/deb_folder/changelog"
RULES = f"{DEBIAN}/deb_folder/rules"
SERIES = f"{DEBIAN}/deb_folder/patches/series"
MANIFESTS = "stx-lamp/stx-lamp/fluxcd-manifests"
VERSIONS = """\
DEB = $(shell dpkg-parsechangelog -SVersion)
REVISION = $(shell echo $(DEB) | cut -f 4 -d '.')
CHART_VERSION = $(shell echo $(DEB) | sed 's/-/./' | cut -d '.' -f 1-3)+STX.$(REVISION)
RELEASE = $(shell grep SW_VERSION /etc/build.info | cut -d'"' -f2)
"""
CONFIG = f"""\
app:
  debian: stx-lamp/debian/all
  plugins:
  - debian: python3-k8sapp-lamp/debian/all
target: {{platform: "26.03"}}
sources:
  lamp-helm:
    debian: {DEBIAN}
"""


def archive(version):
    files = {
        "lamp/Chart.yaml": "apiVersion: v2\nname: lamp\nversion: 0.1.0\n",
        "lamp/values.yaml": "watts: 40\n",
        "lamp/templates/map.yaml": (
            f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: v{version}}}}}"
        ),
    }
    return write_archive((f"top/{path}", text.encode()) for path, text in files.items())


def url(version):
    return f"http://127.0.0.1:1/team/lamp/archive/v{version}.tgz"


def digest(version):
    return hashlib.sha256(archive(version)).hexdigest()


def pinned(version):
    """The files of the chart package that name the upstream `version`."""
    debian = "-".join(version.rsplit(".", 1))
    return {
        META: f"""
            debver: {debian}  # As upstream's.
            dl_path:
              name: helm-lamp-{version}.tgz
              url: "{url(version)}"
              sha256sum: {digest(version)}
            revision:
              stx_patch: 3
        """,
        CHANGELOG: f"lamp-helm ({debian}) unstable; urgency=low\n",
    }


def application(folder, config=CONFIG):
    """Write the application below `folder`, with a mirror beside it, and return its root."""
    write(folder, {f"mirror/lamp-{one}.tgz": archive(one) for one in ("2.5.0", "2.6.1")})
    steps = "override_dh_auto_build:\n\thelm package --version $(CHART_VERSION) lamp\n"
    patch = "--- a/lamp/values.yaml\n+++ b/lamp/values.yaml\n@@ -1 +1 @@\n-watts: 40\n+watts: 60\n"
    files = {
        "chartquilt.yaml": config,
        **pinned("2.5.0"),
        RULES: VERSIONS + steps,
        SERIES: "watts.patch\n",
        f"{DEBIAN}/deb_folder/patches/watts.patch": patch,
        "python3-k8sapp-lamp/debian/all/meta_data.yaml": "debver: 1.0-0\nsrc_path: k8sapp_lamp",
        "python3-k8sapp-lamp/debian/all/deb_folder/rules": (
            f"{VERSIONS}PBR_VERSION = $(RELEASE).$(REVISION)\n"
        ),
        "python3-k8sapp-lamp/k8sapp_lamp/setup.py": "",
        "stx-lamp/debian/all/meta_data.yaml": "debver: 1.0-0\nsrc_path: stx-lamp",
        "stx-lamp/debian/all/deb_folder/rules": (
            f"{VERSIONS}APP_NAME = lamp\nAPP_VERSION = $(RELEASE)-$(REVISION)\n"
        ),
        f"{MANIFESTS}/kustomization.yaml": "namespace: lamp\nresources: []\n",
    }
    return write(folder / "app", files)


def copied_config(version="2.5.0"):
    """A configuration with the settings of the packages written out."""
    return f"""\
# Ours.
app:
  name: lamp
  version: 26.03-0
  namespace: lamp
  plugins:
  - path: python3-k8sapp-lamp/k8sapp_lamp  # The plugin.
    version: 26.03.0

# What we ship.
sources:
  lamp-helm:
    archive: {url(version)}
    sha256: {digest(version)}
    patches: {SERIES}
    version: {version}+STX.3
    fuzz: 1  # Upstream moves.
    charts:
    # The only one.
    - lamp

manifests: {MANIFESTS}
"""


def source_of(root):
    return load_project(str(root)).config.sources["lamp-helm"]
