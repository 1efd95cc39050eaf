"""A project with the least that a configuration needs, for tests of one stage."""

from textwrap import dedent

from chartquilt.project.project import load_project
from support.cli import write


def project_in(folder, settings="releases: {nova: {}}", files=None, *, app=""):
    """`settings` start at line 3. `app` holds further keys of that section, as in ``a: b``."""
    head = f"app: {{name: kit, version: 1.0-0, {app}}}\nsources: {{local: {{path: .}}}}\n"
    write(folder, {"chartquilt.yaml": head + dedent(settings).lstrip("\n"), **(files or {})})
    return load_project(str(folder))
