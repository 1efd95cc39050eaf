import pytest
import yaml

from chartquilt.base.errors import UsageError
from chartquilt.project.project import load_project
from chartquilt.starlingx.adopt.refresh import refresh
from support import debian
from support.cli import write

REFRESHED = f"""\
# Ours.
app:
  debian: stx-lamp/debian/all
  plugins:
  - debian: python3-k8sapp-lamp/debian/all
    # The plugin.

target: {{platform: "26.03"}}

# What we ship.
sources:
  lamp-helm:
    debian: {debian.DEBIAN}
    fuzz: 1  # Upstream moves.
    # The only one.

"""


def refreshed(root):
    return refresh(load_project(str(root)))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_copies_become_keys_and_the_rest_stays(tmp_path, newline):
    root = debian.application(tmp_path, debian.copied_config().replace("\n", newline).encode())
    result = refreshed(write(root, debian.pinned("2.6.1")))
    assert result.data.decode() == REFRESHED.replace("\n", newline)
    assert "sources.lamp-helm.sha256 was out of date, and follows the package" in result.notes
    assert refreshed(write(root, {"chartquilt.yaml": result.data})).data == result.data


def test_a_file_in_brackets_gives_the_same_settings(tmp_path):
    flow = yaml.safe_dump(yaml.safe_load(debian.copied_config()), default_flow_style=True)
    result = refreshed(debian.application(tmp_path, flow))
    assert yaml.safe_load(result.data) == yaml.safe_load(REFRESHED)


def test_a_version_of_the_users_own_stays_and_is_named(tmp_path):
    root = debian.application(tmp_path, debian.copied_config().replace("2.5.0+STX.3", "9.0.0"))
    result = refreshed(root)
    assert yaml.safe_load(result.data)["sources"]["lamp-helm"]["version"] == "9.0.0"
    assert "sources.lamp-helm.version stays, and wins over the package's" in result.notes


def test_a_copy_that_an_alias_uses_is_refused(tmp_path):
    config = debian.copied_config().replace("name: lamp", "name: &n lamp") + "tokens: {A: *n}\n"
    with pytest.raises(UsageError, match="anchor"):
        refreshed(debian.application(tmp_path, config))


def test_a_project_without_packages_is_refused(tmp_path):
    write(tmp_path, {"chartquilt.yaml": "{output: charts, sources: {a: {path: a}}}"})
    with pytest.raises(UsageError, match="no Debian package"):
        refreshed(tmp_path)
